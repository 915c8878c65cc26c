"""What the editor's script gets from the server."""

import json
import re
from pathlib import Path
from typing import Literal

import pytest
from django.contrib.auth.models import Group, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from pydantic import Field

from editor.forms import action_page, recipes, schema
from editor.forms.labels import LABELS
from editor.forms.script_texts import WORDS
from jobs.models import Action, Draft, Job
from jobs.publishing import actions, bundles, revisions, step_defaults
from jobs.spec import document
from jobs.spec.errors import InvalidJob
from jobs.spec.job import JobSpec
from jobs.spec.pacing import Pacing
from jobs.spec.schedule import Schedule, UntilDone
from jobs.steps import base
from jobs.steps.watchers import WatcherRule
from tests.support.fleet import check_in_job, load
from tests.support.history import History

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

ADD = "/admin/jobs/job/add/"


def send(client, url, work, verb="save", **fields):
    content = json.dumps(work).encode() if isinstance(work, dict) else work
    return client.post(url, {"file": SimpleUploadedFile("work", content), "verb": verb, **fields}).json()


def page_of(job):
    return f"/admin/jobs/job/{job.pk}/change/"


def opened(client, url):
    return client.get(url).context["setup"]


def fields_of(shape):
    return {field["key"]: field for field in shape["fields"]}


def test_a_step_type_of_another_app_gets_a_form(monkeypatch):
    monkeypatch.setattr(base, "step_types", dict(base.step_types))
    monkeypatch.setattr(schema, "step_types", base.step_types)

    class Brew(base.ElementStep):
        type_name, title = "brew", "Brew tea"
        leaf: Literal["green", "black"] = Field(title="Kind of leaf")
        cup_sizes: list[int] = []
        sweet: bool = False

    fields = fields_of(schema.describe(JobSpec, {})["types"]["brew"])

    assert [(fields[key]["label"], fields[key]["kind"]) for key in ("leaf", "cup_sizes", "sweet", "timeout")] == [
        ("Kind of leaf", "choice"),
        ("Cup sizes", "list"),
        ("Sweet", "switch"),
        ("Time limit", "duration"),
    ]
    assert (fields["id"]["group"], fields["leaf"]["common"], fields["timeout"]["common"]) == ("selector", True, False)


def test_every_key_of_a_job_has_a_label_to_translate():
    steps = [step for step in base.step_types.values() if step.__module__.startswith("jobs.")]
    shapes = [JobSpec, actions.ActionSpec, Schedule, UntilDone, Pacing, WatcherRule, *steps]
    untitled = {
        (shape, info.alias or name) for shape in shapes for name, info in shape.model_fields.items() if not info.title
    }

    assert {key for shape, key in untitled if not {key, f"{shape.__name__}.{key}"} & LABELS.keys()} == set()


def test_the_scripts_say_only_words_that_reach_the_catalogue():
    scripts = "".join(path.read_text(encoding="utf-8") for path in Path("editor/static/editor/forms").glob("*.js"))

    assert set(re.findall(r'say\("(\w+)"', scripts)) <= WORDS.keys()
    assert [word for word in WORDS if f'"{word}"' not in scripts] == []


def test_forms_show_the_defaults_of_the_site(admin_client):
    step_defaults.set_for("open_app", {"restart": True})

    assert fields_of(opened(admin_client, ADD)["types"]["open_app"])["restart"]["default"] is True


def test_a_refused_job_has_each_fault_with_its_line_and_step(admin_client):
    reply = send(admin_client, ADD, b"name: Mine\nsteps:\n  - clik_el: {id: a}\n  - wait: soon\n")

    assert [(fault["line"], fault["step"]) for fault in reply["faults"]] == [(3, "1"), (4, "2")]
    assert not Job.objects.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_file_is_read_in_any_usual_encoding(admin_client, encoding):
    text = document.write(check_in_job(name="每日签到"))

    reply = send(admin_client, ADD, text.encode(encoding), "read")

    assert (reply["text"], reply["data"]["name"]) == (text, "每日签到")


def test_a_parameter_with_no_default_still_has_none_after_the_yaml_tab(admin_client):
    url = "/admin/jobs/action/add/"

    text = send(admin_client, url, action_page.EXAMPLE, "write")["text"]

    assert send(admin_client, url, text.encode(), "read")["data"] == action_page.EXAMPLE


def test_checking_saves_nothing_and_warnings_are_shown_either_way(admin_client):
    job = check_in_job(schedule={"at": "2020-01-01 09:00"})

    reply = send(admin_client, ADD, job, "check")

    assert "This time has passed" in reply["warnings"][0]["reason"]
    assert (reply["commits"], Job.objects.count()) == (["3.1.6"], 0)
    assert "This time has passed" in admin_client.get(send(admin_client, ADD, job)["go"]).text


def test_run_times_and_phones_are_shown_while_the_steps_have_errors(admin_client):
    phone = History().phone

    reply = send(admin_client, ADD, {"schedule": {"daily": "09:00"}, "target": {"devices": [str(phone)]}}, "check")

    assert [time[-5:] for time in reply["times"]] == ["09:00"] * 5
    assert reply["phones"] == {"count": 1, "names": [str(phone)]}
    assert reply["faults"]


@pytest.mark.parametrize(("key", "names"), [("copy", {"Daily check-in", "New"}), ("daily-check-in", {"New"})])
def test_adding_a_copy_or_a_known_key_asks_first(admin_client, key, names):
    load(check_in_job())
    new = check_in_job(name="New", key=key)

    question = send(admin_client, ADD, new)["question"]
    assert Job.objects.get().name == "Daily check-in"

    send(admin_client, ADD, new, **question["fields"])
    assert set(Job.objects.values_list("name", flat=True)) == names


def test_agreeing_to_replace_one_save_does_not_replace_a_later_one(admin_client):
    url = page_of(load(check_in_job()))
    began, mine = opened(admin_client, url)["base"], check_in_job(name="Mine")
    load(check_in_job(name="Theirs"))
    first = send(admin_client, url, mine, **began)["question"]
    load(check_in_job(name="Later"))

    second = send(admin_client, url, mine, **began | first["fields"])["question"]
    assert Job.objects.get().name == "Later"

    send(admin_client, url, mine, **began | second["fields"])
    assert Job.objects.get().name == "Mine"


def test_a_draft_does_not_run_until_it_is_published(admin_client):
    url = page_of(load(check_in_job()))

    send(admin_client, url, check_in_job(name="Drafted"), "draft", **opened(admin_client, url)["base"])
    draft = opened(admin_client, f"{url}?draft")
    assert (draft["data"]["name"], Job.objects.get().name) == ("Drafted", "Daily check-in")

    send(admin_client, url, draft["data"], **draft["base"])
    assert (Job.objects.get().name, Draft.objects.count()) == ("Drafted", 0)


def test_the_draft_of_somebody_else_is_replaced_only_on_request(admin_client):
    job = load(check_in_job())
    url, mine = page_of(job), check_in_job(name="Mine")
    began = opened(admin_client, url)["base"]
    revisions.save_draft(job, document.from_data(check_in_job(name="Theirs")))

    question = send(admin_client, url, mine, "draft", **began)["question"]
    assert "Theirs" in Draft.objects.get().source

    send(admin_client, url, mine, "draft", **began | question["fields"])
    assert "Mine" in Draft.objects.get().source


def test_two_people_cannot_overwrite_each_others_action(admin_client):
    def pause(seconds):
        return {"name": "Pause", "steps": [{"wait": seconds}]}

    url = send(admin_client, "/admin/jobs/action/add/", pause(1))["go"]
    began = opened(admin_client, url)["base"]
    actions.save(document.from_data(pause(2)))

    question = send(admin_client, url, pause(3), **began)["question"]
    assert Action.objects.get().definition == pause(2)

    send(admin_client, url, pause(3), **question["fields"])
    assert Action.objects.get().definition == pause(3)


def test_a_reader_gets_the_yaml_and_cannot_save(client):
    url = page_of(load(check_in_job()))
    reader = User.objects.create(username="reader", is_staff=True)
    reader.groups.add(Group.objects.get(name="Read-only"))
    client.force_login(reader)

    assert "name: Daily check-in" in send(client, url, check_in_job(), "write")["text"]
    assert [client.post(url, {"verb": verb}).status_code for verb in ("save", "draft", "")] == [403] * 3


def test_the_failed_step_of_a_run_is_found_after_steps_were_added_before_it(admin_client):
    past = History()
    run = past.run("failed")
    past.job.runs.update(failed_step="3.1.4")
    load(check_in_job(steps=[{"wait": 1}, *check_in_job()["steps"]]))

    assert opened(admin_client, f"{page_of(past.job)}?run={run.pk}")["failure"]["path"] == "4.1.4"


TAP = {"click_el": {"id": "a"}}
IN_THE_FORM_S_WORDS = {
    "Add at least one step inside.": {"once": {"steps": []}},
    "“Sign that it is not done” needs “Sign that it is done” beside it.": {
        "once": {"not_done": {"id": "a"}, "steps": [TAP]}
    },
    "“Commit step” guards nothing here: put the step inside “Once per account”.": {
        "click_el": {"id": "a", "commit": True}
    },
    "Add a “Wait for an element” for it.": {"once": {"identity": "${date}", "steps": [TAP]}},
    "“not_done” is no length of time.": {"wait": "not_done"},
}


@pytest.mark.parametrize("text", IN_THE_FORM_S_WORDS)
def test_a_fault_names_fields_as_the_form_does(admin_client, text):
    reply = send(admin_client, ADD, {"name": "A", "steps": [IN_THE_FORM_S_WORDS[text]]}, "check")

    (remark,) = reply.get("faults") or reply["warnings"]
    assert text in remark["labelled"]


def test_a_job_from_the_forms_is_not_told_of_lines(admin_client):
    assert send(admin_client, ADD, {"name": "Bad", "steps": [{"click_el": {}}]})["faults"][0]["line"] is None


@pytest.mark.parametrize("name", recipes.TITLES)
def test_a_recipe_opens_in_the_editor(admin_client, name):
    assert opened(admin_client, f"{ADD}?recipe={name}")["data"]["steps"]
    assert sorted(recipes.FILES.values()) == sorted(recipes.FIXTURES.glob("recipes/*"))


def test_a_duplicate_is_saved_only_once_it_repeats_nobody(admin_client):
    job = load(check_in_job(schedule={"daily": "09:00"}, roster=["10001"]))
    setup = opened(admin_client, f"{ADD}?copy_of={job.pk}")
    copy = setup["data"]

    assert (copy["name"], copy.keys() & {"key", "schedule"}) == (f"{job.name} (copy 1)", set())
    assert "act twice" in send(admin_client, ADD, copy, allow_copy="on", **setup["base"])["problem"]
    assert send(admin_client, ADD, copy | {"roster": ["10001", "10002"]}, **setup["base"])["question"]
    assert send(admin_client, ADD, copy | {"roster": ["10002"]}, **setup["base"])["go"]


@pytest.fixture
def bundle(admin_client):
    """The download of a job whose action calls another, from a site that has since lost all three."""
    actions.save(document.from_data({"name": "Z inner", "steps": [{"wait": 1}]}))
    actions.save(document.from_data({"name": "A outer", "steps": [{"call": "Z inner"}]}))
    with transaction.atomic():
        job = load({"name": "早安", "steps": [{"call": "A outer"}]})
        content = admin_client.get(f"/admin/jobs/job/{job.pk}/download/").content
        transaction.set_rollback(True)
    Action.objects.all().delete()
    return content


def test_a_download_opens_elsewhere_and_asks_before_it_adds_its_actions(admin_client, bundle):
    assert "Z inner, A outer" in send(admin_client, ADD, bundle, "read")["question"]["text"]
    assert not Action.objects.exists()

    data = send(admin_client, ADD, bundle, "read", add_actions="on")["data"]

    assert send(admin_client, ADD, data)["go"]
    assert Job.objects.get().actions.count() == 2


def test_a_download_is_loaded_whole_or_not_at_all_and_changes_no_action(bundle):
    assert bundles.check(document.read(bundle.decode())).spec.name == "早安"
    actions.save(document.from_data({"name": "A outer", "steps": [{"wait": 2}]}))

    with pytest.raises(InvalidJob, match="another action named “A outer”"):
        bundles.save(document.read(bundle.decode()))
    assert Action.objects.count() == 1

    Action.objects.all().delete()
    assert [bundles.save(document.read(bundle.decode())).changed for _ in range(2)] == [True, False]


def test_a_refused_rename_of_an_action_is_an_error_of_its_name(admin_client):
    action = actions.save(document.from_data({"name": "Old", "steps": [{"wait": 1}]})).action
    load({"name": "Caller", "steps": [{"call": "Old"}]})

    for verb in ("check", "save"):
        reply = send(admin_client, action.get_absolute_url(), action.definition | {"name": "New"}, verb, version=1)
        assert [fault["location"] for fault in reply["faults"]] == [["name"]]
