"""The inspector in Chromium. Nothing is found by its English text, so that the story runs in both languages."""

import importlib.util

import pytest
from django.conf import settings
from django.urls import reverse
from playwright.sync_api import expect

from devices.models import Device
from devices.screen.selectors import Selector
from jobs.models import Job, Run
from tests.devices.test_screen import SAMPLES, needs_samples
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.editor import LONG, Editor, bounds_of
from tests.support.fleet import check_in_job
from tests.support.waiting import wait_until


@pytest.fixture
def inspector(fleet, strict_page, live_server, admin_user):
    log_in(strict_page, live_server.url, "password")
    yield Editor(strict_page, live_server.url)
    strict_page.goto("about:blank")  # Or its updates would reach a database that is being emptied.


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_the_first_ten_minutes(fleet, inspector, language):
    page, questions = inspector.page, []
    page.context.add_cookies([{"name": settings.LANGUAGE_COOKIE_NAME, "value": language, "url": inspector.url}])
    page.on("dialog", lambda question: (questions.append(question.type), question.accept()))
    first, _, outdated = (fleet.world.add_phone(f"sim-{n}", accounts=[f"1000{n}"]) for n in (1, 2, 3))
    outdated.app.hidden.add("checkin")

    def look(name):
        screenshot(page, f"story-{name}-{language}")
        assert_accessible(page)

    def follow(name):
        inspector.open("index")
        page.locator(f"main a[href='{reverse(f'admin:{name}')}']").first.click()

    # Add the phones.
    follow("devices_device_add")
    expect(page.locator("html")).to_have_attribute("lang", language)
    for phone in fleet.world.phones:
        page.fill("[name=address]", phone.serial)
        page.press("[name=address]", "Enter")
        expect(page.locator("#result_list")).to_contain_text(phone.serial, timeout=LONG)
        inspector.open("devices_device_add")
    wait_until(lambda: not Device.objects.filter(self_tested_at=None).exists(), "the self-tests")
    first.open("home")

    # Build the job by pointing and recording.
    follow("jobs_job_add")
    page.locator("#editor-name").get_by_role("textbox").fill("每日签到")
    inspector.press("read")
    inspector.press("openApp")
    inspector.mode("record")
    inspector.click(first, "note")
    page.fill("#inspector-typing input", "早上好")
    page.press("#inspector-typing input", "Enter")
    inspector.settle()
    page.click("#inspector [data-key=back]")
    inspector.settle()
    look("recording")
    inspector.mode("pick")
    page.click("[data-command=add]")
    page.locator("#editor-palette").get_by_role("combobox").fill("once")
    page.keyboard.press("Enter")
    inspector.click(first, "account_id")
    inspector.use_as("identity")
    page.click("[data-add=wait_el]")
    inspector.click(first, "checkin")
    expect(page.locator("#inspector-count")).to_have_attribute("data-count", "1")
    page.click("[data-add=click_el]")

    # Choose the commit step, and try it.
    inspector.row("5.2").locator("[data-does=commit]").click()
    block = [{"wait_el": {"id": "account_id"}}, {"click_el": {"id": "checkin", "commit": True}}]
    assert inspector.steps == [
        {"open_app": {"package": "com.example.demo", "restart": True}},
        {"click_el": {"id": "note"}},
        {"input_text": {"id": "note", "value": "早上好"}},
        {"press_key": {"key": "back"}},
        {"once": {"identity": {"id": "account_id", "pattern": r"\d+"}, "steps": block}},
    ]
    inspector.mode("record")
    inspector.click(first, "checkin")
    inspector.mode("pick")
    assert not fleet.actions
    inspector.press("tryStep")
    expect(inspector.row("5.2").locator(".ed-remark.ac-good")).to_be_visible()
    assert (questions, fleet.actions) == (["confirm"], {"10001": 1})
    inspector.click(first, "status")
    look("editor")

    # Run it on the fleet. The account that was tried does not act again.
    page.click("[data-save=save]")
    page.locator("button[formaction$='/run/']").click()
    expect(page.locator("#lines .ac-badge.ac-good")).to_have_count(2, timeout=LONG)
    expect(page.locator("#lines .ac-badge.ac-bad")).to_have_count(1, timeout=LONG)
    fleet.settle(Job.objects.get())
    assert fleet.actions == {"10001": 1, "10002": 1}
    page.reload()
    look("board")

    # Understand the failure, and mend the step without the phone.
    page.locator("#lines tr:has(.ac-bad) a[href*='/run/']").click()
    expect(page.locator("#run .ac-note.ac-bad")).to_contain_text("id=checkin")
    expect(page.locator(".run-screen img")).to_be_visible()
    look("failure")
    outdated.unplug()
    page.click("[data-does=mend]")
    expect(inspector.row("5.2")).to_have_attribute("aria-selected", "true")
    inspector.settle()
    inspector.click(outdated, "status")
    look("mending")
    inspector.use_as("")
    page.click("[data-save=save]")
    page.wait_for_url("**/board/")
    commit = Job.objects.get().spec.blocks[0].commit_step
    assert (Selector.__str__(commit), commit.commit) == ("id=status", True)
    assert Run.objects.count() == 3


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
