import json

import pytest

from assistant.agent import screen_listing
from assistant.authoring import repair, selector_repair
from core.phrases import UserError
from jobs.models import Action, Draft, Job
from jobs.publishing import actions, revisions
from jobs.spec import document
from monitor.models import Task
from tests.assistant.scripted import call, number_of
from tests.support.fleet import CHECK_IN, visit

TAP = {"click_el": {"id": "checkin"}}


def changed(proposal):
    return [line.replace(" ", "") for line in proposal.diff.splitlines()[2:] if line[0] in "+-"]


def test_the_nearest_match_becomes_a_draft_with_a_diff_and_no_model(fleet, admin_client):
    fleet.add()
    run = fleet.run_steps({"once": {"steps": [{"click_el": {"id": "check_in_btn", "commit": True, "timeout": 0}}]}})

    page = admin_client.post(f"/admin/assistant/conversation/repair/{run.pk}/", follow=True)

    lines = [line.replace(" ", "") for tone, line in page.context["diff"][2:] if line[0] in "+-"]
    assert lines == ["-id:check_in_btn", "+id:checkin"]
    assert Job.objects.get().published.number == 1
    with pytest.raises(UserError, match="has a draft already"):
        repair.propose(run)
    assert fleet.run(revisions.publish(run.job).job)[0].status == "success"


def test_a_selector_keeps_its_variable(fleet):
    fleet.add("10001", "10012")
    row = {"click_el": {"id": "account_rows", "text": "${who}", "timeout": 0}}
    run = fleet.run_steps({"click_el": {"id": "switch_account"}}, row, parameters={"who": "10012"})

    repair.propose(run)

    mended = json.loads(Draft.objects.get().source)["steps"][2]["click_el"]

    assert (mended["id"], mended["text"]) == ("account_row", "${who}")


def test_an_account_that_is_not_in_the_list_is_not_repaired_into_another(fleet):
    fleet.add("10001", "10012")
    row = {"click_el": {"id": "account_row", "text": "${who}", "timeout": 0}}
    run = fleet.run_steps({"click_el": {"id": "switch_account"}}, row, parameters={"who": "10099"})

    with pytest.raises(UserError, match="not what changed"):
        repair.propose(run)


def test_a_loop_is_mended_to_all_its_rows(fleet):
    fleet.add("10001", "10012")
    loop = {"for_each": {"el": {"id": "account_rows"}, "timeout": 0, "steps": [{"wait": 0}]}}

    proposal = repair.propose(fleet.run_steps({"click_el": {"id": "switch_account"}}, loop))

    assert changed(proposal) == ["-id:account_rows", "+id:account_row"]


def test_with_no_near_match_the_model_is_asked(console, fleet, admin_client):
    run = fleet.run_steps({"click_el": {"text": "签到", "timeout": 0}})
    with pytest.raises(selector_repair.NoNearMatch):
        repair.propose(run)

    def choose(request):
        return call("repair_run", run_id=run.pk, element=number_of("#checkin", request["messages"][-1]["content"]))

    console.model.script = [call("read_run", run_id=run.pk), choose]
    page = admin_client.post(f"/admin/assistant/conversation/repair/{run.pk}/", follow=True)
    console.conversation = page.context["conversation"]
    console.settle()

    assert json.loads(Draft.objects.get().source)["steps"][1]["click_el"]["id"] == "checkin"
    assert fleet.actions == {}
    link = console.conversation.turns.exclude(link="").get().link
    assert f'href="{link}"' in admin_client.get(page.request["PATH_INFO"]).text
    assert f'href="/admin/jobs/job/{run.job_id}/draft/"' in admin_client.get(link).text


@pytest.mark.parametrize(
    ("inner", "lines"),
    [
        ({"steps": [{"group": {"steps": [{"click_el": {"id": "check_in_btn", "timeout": 0}}]}}]}, "check_in_btn"),
        ({"preconditions": [{"id": "note"}, {"id": "check_in"}], "steps": [TAP]}, "check_in"),
    ],
)
def test_a_step_of_an_action_is_mended_in_that_actions_editor(fleet, admin_client, inner, lines):
    fleet.add()
    actions.save(document.from_data({"name": "Inner", "preconditions": [{"id": "note"}]} | inner))
    actions.save(document.from_data({"name": "Outer", "steps": [{"call": "Inner"}]}))
    run = fleet.run_steps({"call": "Outer"})

    proposal = repair.propose(run)

    assert [line.lstrip("+-") for line in changed(proposal)] == [f"id:{lines}", "id:checkin"]
    assert (proposal.owner.name, Action.objects.get(name="Inner").version, Draft.objects.count()) == ("Inner", 1, 0)
    actions.save(document.from_data(admin_client.get(proposal.link).context["setup"]["data"]))
    assert fleet.run(Job.objects.get())[0].status == "success"


@pytest.mark.parametrize("spelling", ["once", "if_el"])
def test_verify_is_mended_by_the_same_words_and_keeps_them(fleet, monkeypatch, spelling):
    monkeypatch.setattr("jobs.runner.block_runner.EARLY_VERIFY_SECONDS", 0)
    fleet.add()
    block = {"verify": {"id": "banner", "text": "Checked in today!"}, "timeout": 0}
    inner = {"steps": [TAP]} if spelling == "once" else {"dedup": "phone", "else": [TAP, "mark_done"]}

    repair.propose(fleet.run_steps({spelling: block | inner}))

    mended = json.loads(Draft.objects.get().source)["steps"][1][spelling]["verify"]
    assert mended == {"id": "status", "text": "Checked in today"}


@pytest.mark.parametrize(
    ("more", "words"), [({}, "clearly like"), ({"not_done": {"text": "Not checked in yet"}}, "right")]
)
def test_verify_is_never_mended_into_its_opposite(fleet, more, words):
    fleet.add()
    block = {"verify": {"text": "Checked in yet"}, "timeout": 0, "steps": [{"click_el": {"id": "note"}}]}
    run = fleet.run_steps({"once": block | more})

    with pytest.raises(UserError, match=words):
        repair.propose(run)


def test_an_identity_is_mended_without_naming_this_runs_account(fleet):
    fleet.add()
    run = fleet.run_steps({"once": {"identity": {"id": "account_no", "pattern": r"\d+"}, "timeout": 0, "steps": [TAP]}})

    assert changed(repair.propose(run)) == ["--id:account_no", "+-id:account_id"]


def repaired(fleet, *steps, **settings):
    run = fleet.run_steps(*steps, **settings)
    repair.propose(run)
    return run, json.loads(Draft.objects.get().source)["steps"][1:]


@pytest.mark.parametrize(
    "outdated",
    [
        {"open": [{"click_el": {"id": "btn_switch_account"}}]},
        {"el": {"id": "accountRowItem"}},
        {"current": {"id": "tv_account", "pattern": r"\d+"}},
    ],
    ids=min,
)
def test_each_selector_of_a_visit_is_repaired(fleet, monkeypatch, outdated):
    monkeypatch.setattr("jobs.runner.navigation.TRANSITION_SECONDS", 0.05)
    fleet.add("10001", "10012")

    run, (mended,) = repaired(fleet, visit(CHECK_IN, **outdated))

    assert mended == visit(CHECK_IN)
    assert fleet.run(revisions.publish(run.job).job)[0].status == "success"
    assert fleet.actions == {"10001": 1, "10012": 1}


def test_every_use_of_a_selector_is_repaired_at_once(fleet):
    def steps(row):
        tap = {"click_el": {"id": row, "text": "${item}"}}
        inside = {"wait_gone": {"text": "Busy", "inside": {"id": row}}, "when": {"not_visible": {"id": row}}}
        loop = {"for_each": {"el": {"id": row}, "timeout": 0, "steps": [tap, inside]}}
        return [{"click_el": {"id": "switch_account"}}, loop, {"wait_el": {"id": "other_row"}}]

    fleet.add("10001", "10012")

    mended = json.dumps(repaired(fleet, *steps("account_rows"))[1])

    assert [mended.count(f'"{name}"') for name in ("account_rows", "account_row", "other_row")] == [0, 4, 1]


@pytest.mark.parametrize(
    ("step", "old", "new"),
    [
        ({"assert": {"any": [{"visible": {"id": "checkin_btn"}}], "timeout": 0}}, "checkin_btn", "checkin"),
        ({"assert": {"read": {"id": "tv_points"}, "contains": "1", "timeout": 0}}, "tv_points", "points"),
        ({"wait_el": {"id": "checkin", "below": {"id": "tv_status"}, "timeout": 0}}, "tv_status", "status"),
    ],
    ids=["condition", "reading in a condition", "inner selector"],
)
def test_a_selector_within_a_step_is_repaired(fleet, step, old, new):
    fleet.add()

    assert [line.lstrip("+-") for line in changed(repair.propose(fleet.run_steps(step)))] == [f"id:{old}", f"id:{new}"]


@pytest.mark.parametrize(("row", "title"), [("post_card", "post_title"), ("post", "tv_post_title")])
def test_the_monitors_rows_and_fields_are_repaired(fleet, row, title):
    fleet.add()
    Task.objects.create(name="Feed", platform="xhs", source="job")
    read = {"task": "Feed", "key": "title", "timeout": 0, "max_swipes": 1}

    _run, (_tap, mended) = repaired(
        fleet,
        {"click_el": {"id": "open_feed"}},
        {"read_posts": read | {"row": {"id": row}, "read": {"title": {"id": title}}}},
    )

    assert (mended["read_posts"]["row"], mended["read_posts"]["read"]) == (
        {"id": "post"},
        {"title": {"id": "post_title"}},
    )


@pytest.mark.parametrize("gone", ["open_friends", "open_me", "checkout", "uncheckin"])
def test_similar_letters_are_no_reason_to_guess(fleet, gone):
    fleet.add()

    with pytest.raises(selector_repair.NoNearMatch):
        repair.propose(fleet.run_steps({"click_el": {"id": gone, "timeout": 0}}))


def test_an_element_that_the_job_uses_for_something_else_is_neither_proposed_nor_accepted(fleet):
    fleet.add()
    run = fleet.run_steps({"click_el": {"id": "btn_open_feed", "timeout": 0}}, {"click_el": {"id": "open_feed"}})

    with pytest.raises(selector_repair.NoNearMatch):
        repair.propose(run)
    with pytest.raises(UserError, match="Step 3 already uses"):
        repair.propose(run, number_of("#open_feed", screen_listing.listing(repair.screen_of(run))))


def test_the_repair_is_shown_on_the_saved_screen(fleet, admin_client):
    fleet.add()
    run = fleet.run_steps({"click_el": {"id": "check_in_btn", "timeout": 0}}, {"wait_el": {"id": "check_in_btn"}})
    box = next(each.bounds for each in repair.screen_of(run).elements if each.short_id == "checkin")

    page = admin_client.get(repair.propose(run).link)

    assert f'<rect x="{box.left}" y="{box.top}" width="{box.width}" height="{box.height}"/>' in page.text
    assert ("check_in_btn" in str(page.context["old"]), "checkin" in str(page.context["new"])) == (True, True)
    assert "Steps that change: 2, 3." in page.text


def test_a_count_that_has_gone_blind_is_repaired(fleet):
    fleet.add()
    Task.objects.create(name="Feed", platform="xhs", source="job")
    fields = {"title": {"id": "post_title"}, "liked": {"id": "tv_post_likes"}}
    read = {"task": "Feed", "row": {"id": "post"}, "key": "title", "read": fields, "limit": 2, "timeout": 0}

    proposal = repair.propose(fleet.run_steps({"click_el": {"id": "open_feed"}}, {"read_posts": read}))

    assert changed(proposal) == ["-id:tv_post_likes", "+id:post_likes"]
