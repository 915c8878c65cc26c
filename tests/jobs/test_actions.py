import pytest

from core.access.actors import Actor, Forbidden, acting_as
from core.models import Route
from core.phrases import UserError
from jobs.models import Action, Job
from jobs.publishing import actions, revisions, saving, step_defaults
from jobs.scheduling import queueing
from jobs.spec import document
from tests.support.fleet import OPEN, load
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db

TAP = {"click_el": {"id": "checkin"}}
READ = {"read_el": {"id": "account_id", "pattern": "ID: (.+)", "as": "account"}}


def action(name, *steps, based_on=None, **settings):
    return actions.save(document.from_data({"name": name, "steps": list(steps), **settings}), based_on=based_on)


def job_of(*steps, **settings):
    return load({"name": "Job", "steps": list(steps), **settings})


def note(value):
    return {"input_text": {"id": "note", "value": value}}


def test_a_block_in_an_action_acts_once_through_edits_and_inlining(fleet):
    fleet.add("a")
    block = {"identity": "${who}", "steps": [note("${text}"), TAP]}
    action("Check in", {"once": block}, parameters={"who": None, "text": "default"})
    job = job_of(OPEN, READ, {"call": {"action": "Check in", "with": {"who": "${account}", "text": "I am ${account}"}}})
    assert [reading.variable for reading in job.spec.identity_readings] == ["account"]
    fleet.run(job)

    saved = action("Check in", {"once": block | {"name": "renamed"}}, parameters={"who": None, "text": ""})
    assert saved.republished == ["Job"]
    assert fleet.run(job)[0].status == "success"
    fleet.run(job_of(OPEN, READ, {"once": {"identity": "${account}", "steps": [TAP]}}))

    assert [(c.account, c.note) for c in fleet.world.checkins] == [("a", "I am a")]


def test_a_run_keeps_the_action_that_it_started_with(fleet):
    phone = fleet.add("a")
    action("Note", note("old"), TAP)
    job = job_of(OPEN, {"wait": 1}, {"call": "Note"})
    queueing.run_now(job)
    wait_until(job.runs.exclude(started_at=None).exists, f"{phone} to start", every=0.01)

    action("Note", note("new"), TAP)
    fleet.settle(job)
    fleet.run(job)

    assert [checkin.note for checkin in fleet.world.checkins] == ["old", "new"]
    assert "value: new" in revisions.diff(revisions.get_revision(job, 1), job.published)


def test_a_literal_argument_reaches_a_regex_as_text(fleet):
    fleet.add("abc")
    action("See", {"wait_el": {"text_matches": "ID: ${who}"}}, parameters={"who": None})

    ends = [fleet.run_steps({"call": {"action": "See", "with": {"who": who}}}).status for who in ("abc", "a.c")]

    assert ends == ["success", "failed"]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([TAP, {"press_key": "back"}], "Mark exactly one"),
        ([{"loop": {"times": 2, "steps": [TAP]}}], "can't be in a loop"),
        ([{"once": {"name": "x", "steps": [TAP]}}], "inside another"),
        ([{"wait": 1}], "nothing to do once"),
    ],
)
def test_an_edit_that_would_break_a_jobs_commit_is_refused_whole(steps, cause):
    action("Inner", TAP)
    action("Outer", {"call": "Inner"})
    job_of({"once": {"steps": [{"call": "Outer"}]}})

    with pytest.raises(UserError, match=f"(?s)would break “Job”.*{cause}"):
        action("Inner", *steps)

    assert (Action.objects.get_by_name("Inner").version, Job.objects.get().published.number) == (1, 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"action": "Nothing"}, "no action named"),
        ({"action": "A"}, "needs who"),
        ({"action": "A", "with": {"whom": "x"}}, "Did you mean “who”"),
        ({"action": "A", "with": {"who": "${nobody}"}}, "Unknown variable"),
        ({"action": "A", "with": {"who": "${account}"}}, "itself sets “account”"),
        ({"action": "A", "with": {"who": "x${secret.pin}"}}, "secret by itself"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(call, cause):
    action("A", READ, note("${who}"), parameters={"who": None})

    with pytest.raises(UserError, match=cause):
        job_of(READ, {"call": call})


def test_circles_and_explosions_are_refused():
    action("A", {"wait": 1})
    action("B", {"call": "A"})
    with pytest.raises(UserError, match="A → B → A"):
        action("A", {"call": "B"})

    action("C", *[{"call": "B"}] * 100)
    with pytest.raises(UserError, match="more than 10000 steps"):
        action("D", *[{"call": "C"}] * 100)


def test_an_action_in_use_stays_and_a_stale_editor_cannot_overwrite_it():
    inner = action("Inner", TAP).action
    outer = action("Outer", {"call": "Inner"}).action
    job_of({"call": "Outer"})
    assert action("Inner", TAP, icon="star", based_on=1).jobs == []
    with pytest.raises(saving.Stale):
        action("Inner", {"wait": 1}, based_on=1)
    with pytest.raises(UserError, match="used by Job, Outer"):
        actions.delete(inner)

    job_of(TAP)
    actions.delete(outer)
    actions.delete(inner)
    assert not Action.objects.exists()


def test_step_permissions_see_through_actions_and_parameters():
    def say(*before, default="hi"):
        return action("Say", *before, {"shell": "echo ${text}"}, parameters={"text": default})

    say()
    action("Harmless", {"wait": 1})
    job_of({"call": "Harmless"}, {"shell": "echo ${p}"}, parameters={"p": "1"})
    refused = [
        lambda: action("Harmless", {"shell": "reboot"}),
        lambda: action("Harmless", {"call": "Say"}),
        lambda: action("Harmless", {"read_el": {"id": "x", "as": "p"}}),
        lambda: say(default="other"),
        lambda: step_defaults.set_for("shell", {"timeout": 1}),
        lambda: load({"name": "Other", "steps": [{"call": "Say"}]}),
        lambda: job_of({"call": "Harmless"}, {"shell": "echo ${p}"}, parameters={"p": "2"}),
    ]

    with acting_as(Actor("editor", Route.PANEL, has_perm=lambda name: name != "jobs.use_shell")):
        for attempt in refused:
            with pytest.raises(Forbidden, match="use_shell"):
                attempt()
        assert say({"wait": 1}).changed
        assert action("Harmless", {"wait": 2}).republished == ["Job"]


def test_defaults_store_only_differences_and_stay_out_of_the_file():
    action("A", TAP)
    job = job_of(TAP, {"click_el": {"id": "x", "timeout": 1}}, {"call": "A"})
    file = saving.dump(job)

    step_defaults.set_for("click_el", {"timeout": "30s", "optional": "false", "probability": 1})

    job = Job.objects.get()
    assert step_defaults.stored() == {"click_el": {"timeout": 30}}
    assert [place.step.timeout for place in job.spec.nodes] == [30, 1, None, 30]
    assert revisions.get_revision(job, 1).spec.steps[0].timeout is None
    assert saving.dump(job) == file
    assert not saving.save(document.from_data(file)).changed


@pytest.mark.parametrize(
    ("values", "cause"),
    [({"optional": True}, "would break “Job”"), ({"commit": True}, "Unknown key"), ({"timeout": "soon"}, "no length")],
)
def test_a_default_that_is_wrong_or_unsafe_is_refused(values, cause):
    job_of({"once": {"steps": [TAP]}})

    with pytest.raises(UserError, match=cause):
        step_defaults.set_for("click_el", values)

    assert step_defaults.stored() == {}
