"""Building and mending jobs by pointing, in Chromium, judged by what the simulated phones recorded."""

import os

import pytest
from django.conf import settings
from playwright.sync_api import expect

from jobs.models import Action, Job
from jobs.publishing import actions
from jobs.spec import document
from simulator.screen.demo_app import DemoApp
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.editor import Editor, Refused
from tests.support.fleet import OPEN, check_in_job

LANGUAGE = os.environ.get("SCREENSHOTS_LANGUAGE", "en")
TAP = {"click_el": {"id": "checkin"}}


@pytest.fixture
def editor(fleet, strict_page, live_server, admin_user):
    log_in(strict_page, live_server.url, "password")
    strict_page.context.add_cookies(
        [{"name": settings.LANGUAGE_COOKIE_NAME, "value": LANGUAGE, "url": live_server.url}]
    )
    yield Editor(strict_page, live_server.url)
    strict_page.goto("about:blank")  # Or its updates would reach a database that is being emptied.


@pytest.fixture
def update_app(monkeypatch):
    """`update_app(old_id="new_id")` renames elements of the demo app, on every phone."""
    renamed, draw = {}, DemoApp.window

    def window(app):
        root = draw(app)
        for node in root.walk():
            package, mark, name = node.resource_id.rpartition(":id/")
            node.resource_id = package + mark + renamed.get(name, name)
        return root

    monkeypatch.setattr(DemoApp, "window", window)
    return renamed.update


def look(editor, name):
    screenshot(editor.page, f"pointing-{name}-{LANGUAGE}")


def test_a_mended_identity_keeps_its_pattern_and_nobody_acts_twice(fleet, editor, update_app):
    fleet.add("10001")
    block = {"identity": {"id": "account_id", "pattern": r"\d+"}, "steps": [TAP]}
    job = fleet.load({"name": "Check in", "steps": [OPEN, {"once": block}]})
    fleet.run(job)
    update_app(account_id="account_no")
    (run,) = fleet.run(job)

    assert editor.mend(run.pk) == "2"
    editor.point_at(id="status")
    with pytest.raises(Refused, match="Checked in today"):
        editor.use_as("identity")
    editor.point_at(id="account_no")
    assert "10001" in editor.use_as("identity")
    assert editor.publish()
    look(editor, "identity")
    assert Job.objects.get().published.number == 1
    assert editor.answer("yes") is None

    job = Job.objects.get()
    assert job.spec.blocks[0].identity[0].to_data() == {"id": "account_no", "pattern": r"\d+"}
    assert (fleet.run(job)[0].status, fleet.actions) == ("success", {"10001": 1})


def test_a_pattern_that_is_added_carries_over_and_its_roll_back_is_asked_about(fleet, editor):
    fleet.add("10001")
    block = {"identity": {"id": "account_id"}, "steps": [TAP]}
    job = fleet.load({"name": "Check in", "steps": [OPEN, {"once": block}]})
    fleet.run(job)

    editor.edit(job.pk)
    editor.replace_step("2", {"once": block | {"identity": {"id": "account_id", "pattern": r"\d+"}}})
    assert editor.publish() is None
    fleet.run(Job.objects.get())
    assert editor.roll_back(job.pk, 1)
    assert editor.answer("yes") is None
    fleet.run(job := Job.objects.get())

    assert (job.published.number, fleet.actions) == (3, {"10001": 1})


def test_a_loop_is_mended_to_all_its_rows_and_its_tap_keeps_the_variable(fleet, editor, update_app):
    fleet.add("10001", "10002")
    job = fleet.load(check_in_job())
    update_app(account_row="member")

    for slot in ("el", ""):
        (run,) = fleet.run(Job.objects.get())
        editor.mend(run.pk)
        editor.point_at(text="10001")
        editor.use_as(slot)
        look(editor, f"loop-{slot}")
        assert editor.publish() is None

    fleet.run(job := Job.objects.get())
    assert fleet.actions == {"10001": 1, "10002": 1}
    assert "id=member text=${account}" in [place.step.subject() for place in job.spec.nodes]


def test_inside_a_loop_a_row_and_an_account_s_label_are_proposed_with_its_variable(fleet, editor):
    fleet.add("10001", "10002").open("accounts")
    loop = {"for_each": {"el": {"id": "account_row"}, "as": "account", "steps": [{"wait": 0}]}}
    editor.edit(fleet.load({"name": "Loop", "steps": [loop]}).pk)
    editor.select("1.1")
    editor.press("read")

    editor.mode("record")
    editor.point_at(text="10002")
    editor.mode("pick")
    editor.point_at(text="ID: 10002")
    editor.page.click("[data-add=wait_el]")

    assert editor.steps[0]["for_each"]["steps"][1:] == [
        {"click_el": {"id": "account_row", "text": "${account}"}},
        {"wait_el": {"id": "account_id", "text": "ID: ${account}"}},
    ]


def test_a_step_and_a_precondition_of_an_action_are_mended_in_its_editor(fleet, editor, update_app):
    fleet.add()
    inner = {"preconditions": [{"id": "note"}], "steps": [{"wait": 0}, {"group": {"steps": [TAP]}}]}
    actions.save(document.from_data({"name": "Check in"} | inner))
    fleet.load({"name": "Daily", "steps": [OPEN, {"once": {"steps": [{"call": "Check in"}]}}]})
    update_app(note="remark", checkin="sign_up")

    for path, name, slot in [(None, "remark", "precondition"), ("2.1", "sign_up", "")]:
        (run,) = fleet.run(Job.objects.get())
        assert editor.mend(run.pk) == path
        editor.point_at(id=name)
        editor.use_as(slot)
        look(editor, f"action-{name}")
        assert editor.publish() is None

    assert Action.objects.get().preconditions == [{"id": "remark"}]
    assert (fleet.run(Job.objects.get())[0].status, fleet.actions) == ("success", {"10001": 1})


def test_after_recording_the_editor_asks_which_tap_happens_once_and_signs_go_by_their_text(fleet, editor):
    fleet.add("10001").open("home")
    editor.open("jobs_job_add")
    editor.page.locator("#editor-name").get_by_role("textbox").fill("Recorded")
    editor.press("read")
    editor.press("openApp")
    editor.mode("record")
    editor.point_at(id="title")
    editor.point_at(id="checkin")

    assert editor.publish()
    look(editor, "which-tap")
    assert_accessible(editor.page)
    assert not Job.objects.exists()
    editor.guard("3")
    look(editor, "guarded")
    editor.point_at(id="account_id")
    editor.use_as("identity")
    editor.point_at(id="status")
    editor.use_as("verify")
    with pytest.raises(Refused):
        editor.use_as("not_done")
    assert editor.publish() is None

    block = Job.objects.get().spec.blocks[0]
    assert (str(block.verify), block.identity[0].pattern) == ('text="Checked in today"', r"\d+")
    fleet.run(Job.objects.get())
    assert fleet.actions == {"10001": 1}


def test_a_recorded_job_that_is_saved_without_a_guard_says_so_beside_run(fleet, editor):
    fleet.add().open("home")
    editor.open("jobs_job_add")
    editor.page.locator("#editor-name").get_by_role("textbox").fill("Bare")
    editor.press("read")
    editor.mode("record")
    editor.point_at(id="checkin")

    assert editor.publish()
    assert editor.answer("unguarded") is None

    expect(editor.page.locator("#summary [data-unguarded]")).to_be_visible()
    look(editor, "unguarded-board")
    editor.open("jobs_job_changelist")
    expect(editor.page.locator("[data-unguarded]")).to_be_visible()
    look(editor, "unguarded-list")


def test_a_visit_s_way_rows_and_current_account_are_mended_by_pointing(fleet, editor, update_app):
    fleet.add("10001", "10002")
    visit = {"open": [{"click_el": {"id": "switch_account"}}], "el": {"id": "account_row"}}
    visit |= {"current": {"id": "account_id", "pattern": r"\d+"}, "steps": [{"once": {"steps": [TAP]}}]}
    fleet.load({"name": "Visit", "steps": [OPEN, {"for_each_account": visit}]})
    update_app(account_id="me", switch_account="change", account_row="member")

    for path, name, slot in [("2.1", "change", ""), ("2", "member", "el"), ("2", "me", "current")]:
        (run,) = fleet.run(Job.objects.get())
        assert editor.mend(run.pk) == path, str(run.reason)
        editor.point_at(id=name)
        editor.use_as(slot)
        look(editor, f"visit-{name}")
        assert not editor.publish() or not editor.answer("same_identity")

    assert (fleet.run(Job.objects.get())[0].status, fleet.actions) == ("success", {"10001": 1, "10002": 1})
