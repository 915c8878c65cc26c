"""The operator's pages in Chromium, over simulated phones."""

import pytest
from playwright.sync_api import expect

from devices.models import Device
from jobs.models import Job
from jobs.progress import statistics
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import check_in_job, load
from tests.support.history import History

TAP_ONLY = "Only that the phone took the tap"
LONG = 30_000
LOOKS = {"light": ("light", 1360), "dark": ("dark", 1360), "phone": ("light", 390)}


@pytest.fixture
def panel(strict_page, live_server, admin_user):
    log_in(strict_page, live_server.url, "password")
    yield strict_page
    strict_page.goto("about:blank")  # Or its updates would reach a database that is being emptied.


def look_at(page, url, name, looks):
    for look in looks:
        scheme, width = LOOKS[look]
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 850})
        page.goto(url)
        expect(page.locator("main, #changelist")).to_be_visible(timeout=LONG)
        screenshot(page, f"{name}-{look}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert_accessible(page)
    page.set_viewport_size({"width": 1360, "height": 850})


def test_from_an_empty_installation_to_a_board_that_fills_by_itself(fleet, panel, live_server):
    look_at(panel, panel.url, "first-steps", ["light"])
    fleet.add("10001", "10002", name="Pixel")
    panel.get_by_role("link", name="Make a job").click()
    panel.wait_for_url("**/wizard/")  # Its own test goes through it.
    panel.goto(live_server.url + load(check_in_job()).get_absolute_url())
    panel.get_by_role("button", name="Run now").click()
    expect(panel.locator("#lines .ac-badge")).to_have_text(["Done", "Done"], timeout=LONG)

    forget = panel.get_by_role("row", name="10002").get_by_role("button", name="Forget")
    panel.once("dialog", lambda question: question.dismiss())
    forget.click()
    assert Job.objects.get().ledger.filter(state="done").count() == 2
    panel.once("dialog", lambda question: question.accept())
    forget.click()
    expect(panel.locator("#lines .ac-badge")).to_have_text(["Missing", "Done"], timeout=LONG)
    fleet.settle(Job.objects.get())
    panel.get_by_role("button", name="Run only what is missing").click()
    # The app showed it as done before this tap, so its sign proves nothing.
    expect(panel.locator("#lines .ac-badge")).to_have_text(["Done", "Done", TAP_ONLY], timeout=LONG)
    assert fleet.actions == {"10001": 1, "10002": 2}


def test_an_update_waits_while_text_is_selected(panel, live_server):
    past = History()
    past.meet("10001", "10002")
    past.run("queued")
    panel.goto(live_server.url + past.board)
    panel.get_by_role("rowheader", name="10001").select_text()

    past.act("10001")

    expect(panel.locator("#summary .ac-stat").first).to_have_text("1Done", timeout=LONG)
    assert panel.evaluate("getSelection().toString().trim()") == "10001"
    expect(panel.locator("#lines .ac-badge")).to_have_text(["Missing", "Missing"])
    panel.evaluate("getSelection().removeAllRanges()")
    expect(panel.locator("#lines .ac-badge")).to_have_text(["Missing", "Done", TAP_ONLY], timeout=LONG)


def test_a_row_holds_still_under_a_pressed_mouse_button(panel, live_server):
    past = History()
    past.meet("10001", "10002")
    past.run("queued")
    panel.goto(live_server.url + past.board)
    panel.get_by_role("button", name="Excuse").first.hover()
    panel.mouse.down()

    past.act("10001")  # Which makes 10002 the first row.
    expect(panel.locator("#summary .ac-stat").first).to_have_text("1Done", timeout=LONG)
    with panel.expect_navigation():
        panel.mouse.up()

    assert past.job.exemptions.get().identity == "10001"


def test_every_page_is_accessible_and_fits_a_phone(fleet, panel, live_server):
    past = History()
    fleet.add("10001", "10002", name="Redmi")
    Device.objects.filter(pk=past.phone.pk).update(enabled=False)
    for days_ago in range(5, 0, -1):
        past.act("10001", days_ago)
        past.run("failed", days_ago * 2)
    fleet.run(past.job)
    failed = fleet.run_steps({"group": {"steps": [{"click_el": {"id": "nothing_like_this"}}]}})
    doubt = past.act("10003", in_doubt=True)
    past.meet("10004")
    Device.objects.filter(pk=past.phone.pk).update(enabled=True, state="offline", battery_level=4, battery_alarm=2)
    statistics.tally_steps()
    job = f"/admin/jobs/job/{past.job.pk}"
    # Every look for the pages that are read on a phone, and one each for the rest, which have the same parts.
    pages = [
        ("dashboard", "/admin/", LOOKS),
        ("board", past.board, LOOKS),
        ("calendar", f"{job}/calendar/", ["dark", "phone"]),
        ("run", failed.get_absolute_url(), ["light", "phone"]),
        ("phones", f"{job}/phones/", ["light"]),
        ("jobs", "/admin/jobs/job/", ["light"]),
        ("runs", "/admin/jobs/run/", ["phone"]),
        ("steps", "/admin/jobs/steprecord/", ["dark"]),
        ("ledger", f"/admin/dedup/ledgerentry/?job={past.job.key}", ["light"]),
        ("entry", f"/admin/dedup/ledgerentry/{doubt.pk}/change/", ["phone"]),
    ]

    for name, path, looks in pages:
        look_at(panel, live_server.url + path, name, looks)


def test_a_long_reason_does_not_break_an_account_s_number(panel, live_server):
    past = History()
    past.meet("13800138000")
    panel.goto(live_server.url + past.job.get_absolute_url())

    lines = panel.evaluate("""() => {
        document.querySelector("#lines .ac-text").textContent = "无法连接手机。".repeat(40);
        const name = new Range();
        name.selectNode(document.querySelector("#lines tbody th").firstChild);
        return name.getClientRects().length;
    }""")

    assert lines == 1


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_the_runs_update_by_themselves_and_are_filtered_and_run_again(panel, live_server, settings, language):
    past, questions = History(), []
    past.run("failed")
    panel.context.add_cookies([{"name": settings.LANGUAGE_COOKIE_NAME, "value": language, "url": live_server.url}])
    panel.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    panel.goto(f"{live_server.url}/admin/jobs/run/")

    panel.click("#changelist a:has-text('filter_list')")
    panel.select_option("[name=status]", "failed")
    screenshot(panel, f"runs-filters-{language}")
    panel.click("#filter-form [type=submit]")
    panel.wait_for_url("**status=failed**")
    past.run("failed", device=Device.objects.create(serial="tablet"))
    past.run("success")
    expect(panel.locator("#rows tbody tr")).to_have_count(2, timeout=LONG)
    panel.check(".action-toggle")
    panel.select_option("select[name=action]", "run_selected_again")
    screenshot(panel, f"runs-ticked-{language}")
    with panel.expect_navigation():
        panel.click("button[name=index]")

    assert (len(questions), past.job.runs.filter(status="queued").count()) == (1, 2)


def test_a_busy_ledgers_totals_and_clear_button_follow_its_list(panel, live_server, monkeypatch):
    monkeypatch.setattr("dedup.admin.COUNTED_AT_ONCE", 1)
    past = History()
    past.act("a"), past.act("b"), past.act("c", in_doubt=True)

    panel.goto(f"{live_server.url}/admin/dedup/ledgerentry/?job={past.job.key}")
    expect(panel.locator("#totals b")).to_have_text(["2", "1", "1"], timeout=LONG)
    panel.once("dialog", lambda question: question.accept())
    panel.get_by_role("button", name="Clear this period").click()

    expect(panel.get_by_text("Entries forgotten: 3")).to_be_visible(timeout=LONG)
