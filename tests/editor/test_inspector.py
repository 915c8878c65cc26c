"""The inspector in Chromium. Nothing is found by its English text, so that the story runs in both languages."""

import importlib.util

import pytest
from playwright.sync_api import expect

from devices.models import Device
from tests.devices.test_screen import SAMPLES, needs_samples
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.editor import Editor, bounds_of
from tests.support.fleet import check_in_job
from tests.support.waiting import wait_until


@pytest.fixture
def inspector(fleet, strict_page, live_server, admin_user):
    log_in(strict_page, live_server.url, "password")
    yield Editor(strict_page, live_server.url)
    strict_page.goto("about:blank")  # Or its updates would reach a database that is being emptied.


@needs_samples
def test_a_click_on_a_landscape_screen_picks_and_taps_what_is_there(fleet, inspector):
    phone, page = fleet.add(), inspector.page
    phone.show((SAMPLES / "tablet_landscape_widgets_korean.xml").read_text(encoding="utf-8"))
    nodes = [node for root in phone.display.windows().stack for node in root.walk() if node.text]
    rightmost = max(nodes, key=lambda node: node.bounds.center)
    inspector.open("jobs_job_add")
    inspector.press("read")

    page.mouse.click(*inspector.spot(phone, *rightmost.bounds.center))
    inspector.settle()
    expect(page.locator("#inspector-attributes")).to_contain_text(rightmost.text)
    screenshot(page, "inspector-landscape")
    page.click("[data-add=click_el]")
    inspector.press("tryStep")

    assert phone.display.size[0] > phone.display.size[1]
    assert [event.points[0] for event in phone.events if event.kind == "tap"] == [rightmost.bounds.center]


@pytest.mark.skipif(not importlib.util.find_spec("cv2"), reason="the extra “picture” is not installed")
def test_a_swipe_is_recorded_and_a_cropped_picture_finds_its_button(fleet, inspector):
    phone, page = fleet.add(), inspector.page
    phone.open("home")
    left, top, right, bottom = bounds_of(phone, "open_feed")
    inspector.open("jobs_job_add")
    inspector.press("read")

    inspector.mode("crop")
    inspector.drag(phone, (left, top), (right, bottom))
    page.click("[data-add=click_el]")
    inspector.press("tryStep")
    inspector.mode("record")
    inspector.drag(phone, (500, 1500), (500, 700))

    tap, swipe = inspector.steps
    assert tap["click_el"]["image"].startswith("data:image/")
    assert swipe["swipe"].keys() == {"from", "to", "duration"}
    assert [event.name for event in phone.events if event.kind == "tap"] == ["open_feed"]
    assert phone.events[-1].kind == "swipe"


def test_a_try_asks_for_a_missing_variable_and_a_refused_question_sends_nothing(fleet, inspector):
    phone, page = fleet.add(), inspector.page
    phone.open("accounts")
    page.emulate_media(color_scheme="dark")
    inspector.open("jobs_job_change", fleet.load(check_in_job()).pk)
    page.once("dialog", lambda question: question.dismiss())

    inspector.row("3.1.3").click()
    inspector.press("tryOnward")
    page.fill("#inspector-variables [name=account]", "10001")
    inspector.press("tryOnward")
    assert not Device.objects.reserved().exists()
    inspector.press("tryStep")
    inspector.click(phone, "checkin")
    page.fill("#inspector-selector", "class: Button")
    expect(page.locator("#inspector-boxes .in-match").nth(2)).to_be_attached()
    page.fill("#inspector-selector", "clas: Button")
    expect(page.locator("#inspector-count")).to_contain_text("“class”")
    for summary in page.locator("#inspector-view summary").all():
        summary.click()
    screenshot(page, "inspector-dark")
    assert_accessible(page)

    assert [event.name for event in phone.events if event.kind == "tap"] == ["account_row"]
    inspector.press("giveBack")
    wait_until(lambda: not Device.objects.reserved().exists(), "the release")


def test_a_recorded_check_in_counts_as_done_once_it_is_the_commit_step(fleet, inspector):
    phone, page = fleet.add(), inspector.page
    phone.open("home")
    inspector.open("jobs_job_add")
    inspector.press("read")
    inspector.mode("record")
    inspector.click(phone, "checkin")

    page.locator("#editor-name").get_by_role("textbox").fill("Recorded")
    block = {"once": {"identity": {"id": "account_id"}, "steps": inspector.steps}}
    page.evaluate("block => jobEditor.replaceSelected(block)", block)
    page.click("[data-save=save]")

    expect(page.locator("#lines tr:has(.ac-good) th")).to_have_text("ID: 10001")
    assert fleet.actions == {"10001": 1}
