"""The tutorial in Chromium. Nothing is found by its English text, so that SCREENSHOTS_LANGUAGE can change it."""

import os

from django.conf import settings
from django.urls import reverse
from playwright.sync_api import expect

from devices.discovery import candidates
from devices.models import Device
from jobs.models import Job
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.editor import LONG, Editor
from tests.support.waiting import wait_until

LANGUAGE = os.environ.get("SCREENSHOTS_LANGUAGE", "en")


def test_the_first_ten_minutes(fleet, strict_page, live_server, admin_user):
    page, editor = strict_page, Editor(strict_page, live_server.url)
    log_in(page, live_server.url, "password")
    page.context.add_cookies([{"name": settings.LANGUAGE_COOKIE_NAME, "value": LANGUAGE, "url": live_server.url}])
    fleet.world.add_phone("sim-1", accounts=["10001", "10002"])
    understood = page.locator("[data-understood]")

    def look(name):
        screenshot(page, f"story-{name}-{LANGUAGE}")

    def follow(name):
        editor.open("index")
        page.locator(f"main a[href='{reverse(f'admin:{name}')}']").first.click()

    def press(verb, stage):
        page.click(f"[data-do={verb}]")
        editor.settle()
        expect(page.locator("[data-stage]")).to_have_attribute("data-stage", stage)

    follow("devices_candidate_changelist")
    expect(page.locator("#found .ac-empty")).to_be_visible()
    candidates.scan()
    page.click("#found button[formaction$='/accept/']")
    wait_until(lambda: Device.objects.exclude(self_tested_at=None).exists(), "the self-test")

    follow("jobs_job_wizard")
    editor.settle()
    page.select_option("[name=app]", "com.example.demo")
    look("app")
    press("next", "current")
    editor.point_at(id="account_id")
    expect(understood).to_contain_text("10001")
    look("current")
    press("next", "way")
    editor.point_at(id="switch_account")
    look("way")
    press("next", "row")
    editor.point_at(text="10002")
    expect(understood).to_contain_text("10001, 10002")
    look("row")

    press("next", "chore")
    editor.point_at(id="note")
    page.keyboard.type("早上好")
    page.keyboard.press("Enter")
    editor.settle()
    editor.point_at(id="checkin")
    page.fill("[name=name]", "签到")
    page.reload()
    editor.settle()
    expect(page.locator("[name=name]")).to_have_value("签到")
    look("chore")
    assert_accessible(page)
    press("next", "sign")
    editor.point_at(id="status")
    expect(understood).to_contain_text("Not checked in yet")
    look("sign")
    press("back", "chore")
    press("next", "sign")
    press("next", "more")
    press("value", "value")
    editor.point_at(id="points")
    page.fill("[name=name]", "积分")
    look("value")
    press("next", "more")
    look("more")
    press("next", "finish")
    page.fill("[name=name]", "每日签到")
    look("finish")
    page.click("[data-do=save]")

    # The editor opens it. In the first run, the account that showed the chore does not act again.
    expect(page.locator("#editor-verdict.ac-good")).to_be_visible(timeout=LONG)
    look("editor")
    assert fleet.actions == {"10001": 1}
    page.click("[data-does=board]")
    page.locator("button[formaction*='/run/']").click()
    fleet.settle(job := Job.objects.get())
    assert (job.runs.get().status, fleet.actions) == ("success", {"10001": 1, "10002": 1})
    assert [checkin.note for checkin in fleet.world.checkins] == ["早上好"] * 2
    page.reload()
    look("board")
    page.goto("about:blank")  # Or its updates would reach a database that is being emptied.
