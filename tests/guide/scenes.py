"""Do the guide's tasks in the demo, and take its pictures on the way. A story's scenes follow on from one another."""

import io
from dataclasses import dataclass, field

from django.utils.translation import pgettext
from openpyxl import Workbook

from tests.guide.camera import translate
from tests.support.waiting import wait_until


@dataclass
class Story:
    """Scenes that share one fresh site."""

    scenes: list = field(default_factory=list)
    pictures: list = field(default_factory=list)

    def scene(self, *pictures):
        def register(function):
            self.scenes.append(function)
            self.pictures += pictures
            return function

        return register


first_day, working_day = Story(), Story()
STORIES = {"first-day": first_day, "working-day": working_day}


def wait_for_runs(demo):
    """Wait for the runs, but not for their retries."""
    unfinished = "SELECT 1 FROM jobs_run WHERE status = 'running' OR status = 'queued' AND attempt = 1"
    wait_until(lambda: not demo.site.sql(unfinished), "the runs to end", timeout=120, every=0.5)


def open_job(camera, name):
    camera.open("jobs_job_changelist")
    camera.content.get_by_role("link", name=name, exact=True).click()
    camera.page.wait_for_load_state()


def open_failed_run(camera, demo, phone):
    query = "SELECT run.id FROM jobs_run run JOIN devices_device phone ON phone.id = device_id"
    failed = demo.site.sql(f"{query} WHERE serial = %s AND status = 'failed' ORDER BY run.id", phone.serial)
    camera.open("jobs_run_change", failed[0][0])


def answer(camera, words):
    camera.press(words)
    camera.editor.settle()


@first_day.scene("password")
def choose_a_password(camera, demo):
    camera.page.context.clear_cookies()
    camera.page.goto(demo.site.json("reset-password", "--link")["link"])
    for name in ("new_password1", "new_password2"):
        camera.page.fill(f"[name={name}]", "only for the pictures")
    camera.take("password", camera.page.locator("h1"), camera.button("Save and log in"))
    camera.press("Save and log in")


@first_day.scene("first-steps", "found-phone")
def connect_a_phone(camera, demo):
    camera.take("first-steps", camera.content.locator("section").first)
    phone = demo.world.add_phone("sim-6", ["10026"])
    camera.open("devices_candidate_changelist")
    camera.take(
        "found-phone", camera.button("Found phones"), camera.page.locator("#found"), mark=camera.button("Accept")
    )
    camera.press("Accept")
    wait_until(lambda: demo.site.sql("SELECT 1 FROM devices_device WHERE serial = %s", phone.serial), "the phone")


@first_day.scene("wizard-account", "wizard", "wizard-save")
def show_the_wizard_a_chore(camera, demo):
    editor, wizard = camera.editor, camera.page.locator("#inspector")
    camera.open("jobs_job_changelist")
    answer(camera, "New job")
    camera.page.select_option("#inspector-phone", label=f"{pgettext('demo', 'Simulated')} 1")
    editor.settle()
    camera.page.select_option("[name=app]", "com.example.demo")
    answer(camera, "Open the app")
    editor.point_at(id="account_id")
    camera.take("wizard-account", wizard, mark=camera.page.locator("[data-understood]"), height=480)
    answer(camera, "wizard|Next")
    editor.point_at(id="switch_account")
    answer(camera, "This is the list")
    editor.point_at(text="10002")
    answer(camera, "wizard|Next")
    editor.point_at(id="checkin")
    camera.field("Name of the chore").fill(pgettext("demo", "check-in"))
    answer(camera, "wizard|Next")
    editor.point_at(id="status")
    camera.take_window("wizard")
    answer(camera, "wizard|Next")
    answer(camera, "That is all")
    camera.field("Name of the job").fill(pgettext("demo", "Morning round"))
    camera.take("wizard-save", camera.page.locator("#wizard-question"), mark=camera.button("Save the job"), height=760)
    camera.press("Save the job")
    camera.press("See its progress, and run it")


@first_day.scene("first-run", "new-accounts")
def run_the_job(camera, demo):
    camera.press("Run now")
    wait_for_runs(demo)
    camera.page.reload()
    camera.take("first-run", camera.page.locator("main"), mark=camera.button("Run now"), height=560)
    camera.open("accounts_account_changelist")
    camera.press("New accounts on the phones")
    add_all = camera.content.locator("button[name=all]").first
    camera.take("new-accounts", camera.page.locator("main"), mark=add_all, height=330)
    add_all.click()
    camera.page.wait_for_load_state()


@first_day.scene("pop-up", "failed-run", "mend")
def fix_the_job(camera, demo):
    from simulator.adversary import Adversary

    covered, updated = demo.world.phones[3], demo.world.phones[5]
    covered.on_next_tap("switch_account", lambda _request: covered.popup(cancelable=False))
    update = Adversary(seed=0, rate=0, lie_rate=0, renamed={"checkin": "daily_checkin"})
    for phone in (covered, updated):
        update.take_over(phone)
    open_job(camera, pgettext("demo", "Morning round"))
    camera.press("Run only what is missing")
    wait_for_runs(demo)

    open_failed_run(camera, demo, covered)
    always = camera.content.locator("button[formaction*='button=']").first
    camera.take("pop-up", always.locator("xpath=ancestor::details"), mark=always)
    always.click()
    camera.page.wait_for_load_state()

    open_failed_run(camera, demo, updated)
    camera.take("failed-run", camera.page.locator("#run"), mark=camera.button("Mend the step"), height=700)
    camera.press("Mend the step")
    camera.page.locator("#inspector-view").wait_for()
    camera.editor.settle()
    camera.editor.point_at(id="daily_checkin")
    camera.take(
        "mend",
        camera.page.locator("[role=tablist]"),
        camera.page.locator("#editor-aside"),
        mark=camera.button("Use in the selected step"),
        height=700,
    )
    answer(camera, "Use in the selected step")
    assert camera.editor.publish() is None
    open_job(camera, pgettext("demo", "Morning round"))
    camera.press("Run only what is missing")
    wait_until(lambda: len({checkin.account for checkin in demo.world.checkins}) == 25, "everyone", timeout=180)
    assert len(demo.world.checkins) == 25


@first_day.scene("import")
def import_accounts(camera, demo):
    book, content = Workbook(), io.BytesIO()
    book.active.append([translate("Account"), translate("Name"), translate("Owner")])
    for number in (1, 2, 3):
        book.active.append([f"2000{number}", f"{pgettext('demo', 'Demo')} {number}", pgettext("demo", "Team A")])
    book.save(content)
    camera.open("accounts_accountlist_changelist")
    camera.field("Name of a new account list").fill(pgettext("demo", "Staff"))
    camera.press("Add")
    camera.press("Import a file")
    upload = {"name": "staff.xlsx", "mimeType": "application/octet-stream", "buffer": content.getvalue()}
    camera.page.set_input_files("[name=import_file]", upload)
    camera.press("Preview")
    camera.take("import", camera.page.locator("main"), mark=camera.button("Import"))
    camera.press("Import")


@working_day.scene("overview", "board", "inbox")
def see_who_is_done(camera, demo):
    from autocontrol.demo import farm
    from simulator import faults

    job, last = farm.load_examples(), demo.world.phones[-1]
    demo.world.phones[2].app.signed_out.add("10013")
    last.on_next(
        lambda request: request.is_tap and request.name == "collect" and last.app.account == last.app.accounts[-1],
        faults.DROP_LINK_AFTER,
    )
    camera.open("monitor_task_changelist")
    camera.content.get_by_role("link", name=pgettext("demo", "Demo feed (simulated)")).click()
    camera.press("Run now")
    open_job(camera, job.name)
    camera.press("Run now")
    wait_until(
        lambda: demo.site.sql("SELECT 1 FROM dedup_ledgerentry WHERE state = 'in_doubt'"), "a doubt", timeout=120
    )
    wait_for_runs(demo)

    # The demo's job has no start, so that it runs at once.
    camera.press("Edit")
    camera.press("Settings", camera.page.locator("[role=tablist]"))
    camera.field("Starts").select_option(label=translate("Daily"))
    camera.editor.publish()
    open_job(camera, job.name)
    camera.take_window("board")
    camera.open("index")
    camera.take_window("overview")
    camera.open("notify_inboxitem_changelist")
    camera.take("inbox", *camera.content.locator("article").all()[:2])


@working_day.scene("editor", "schedule", "calendar")
def edit_the_job(camera, demo):
    open_job(camera, pgettext("demo", "Morning round"))
    camera.press("Edit")
    camera.page.wait_for_selector("[role=treeitem]")
    answer(camera, "Show its screen")
    camera.editor.select("2.2.1")
    camera.editor.settle()
    camera.take_window("editor")
    camera.press("Settings", camera.page.locator("[role=tablist]"))
    camera.take(
        "schedule",
        camera.page.locator("#editor-settings .ac-card").filter(has=camera.field("Starts")).first,
        height=1000,
    )

    camera.open("jobs_calendar_changelist")
    camera.press("Workdays")
    camera.field("Public holidays").select_option("CN")
    camera.press("Save")
    camera.take(
        "calendar",
        camera.content.locator("form").filter(has=camera.page.locator("table")),
        mark=camera.button("Make them days off"),
        height=900,
    )


@working_day.scene("channel", "reports")
def add_a_channel(camera, demo):
    from tests.notify.stand_ins import WeCom

    robot = WeCom()
    camera.open("notify_channel_add")
    camera.page.fill("[name=name]", pgettext("demo", "Team A"))
    camera.page.fill("[name=url]", robot.url)
    camera.press("Save")
    camera.press("Send a test")
    robot.close()
    assert robot.texts
    camera.take("channel", camera.content.locator("table"), mark=camera.button("Send a test"))
    camera.open("jobs_dailysummary_changelist")
    camera.take("reports", camera.content.locator("form").first, camera.button("Add a daily summary"))
    with camera.page.expect_download():
        camera.button("The day's report").click()


@working_day.scene("app-status", "monitor")
def look_at_apps_and_posts(camera, demo):
    camera.open("library_slot_changelist")
    camera.take("app-status", camera.page.locator("#drift"))
    camera.open("monitor_task_changelist")
    camera.content.get_by_role("link", name=pgettext("demo", "Demo feed (simulated)")).click()
    camera.take("monitor", camera.page.locator("main"))


@working_day.scene("backup", "move-in")
def back_up(camera, demo):
    camera.open("backup_restore_changelist")
    camera.take("backup", camera.content.locator(".ac-grid").first, mark=camera.button("Back up", camera.content))
    camera.press("Move in")
    camera.take("move-in", camera.page.locator("main"), mark=camera.button("Preview"))


@working_day.scene("action-bar", "phone-wall")
def work_the_phones(camera, demo):
    camera.open("devices_device_changelist")
    camera.page.locator("[name=_selected_action]").first.check()
    camera.page.select_option("[name=action]", "move_to_wifi")
    camera.take("action-bar", camera.content, camera.button("Run"), mark=camera.button("Run"), height=435, window=620)
    camera.open("devices_device_wall")
    wait_until(lambda: camera.page.locator("[data-phone] img:visible").count() >= 4, "the phones' screens")
    camera.take("phone-wall", *camera.page.locator("[data-phone]").all())


@working_day.scene("assistant")
def write_to_the_assistant(camera, demo):
    from assistant import preferences

    # Nothing is sent: the page only needs a model to be named.
    preferences.BASE_URL.set("http://127.0.0.1:11434/v1")
    preferences.MODEL.set("demo")
    wait_until(lambda: camera.open("assistant_conversation_changelist") or camera.button("Start").count(), "the form")
    camera.take("assistant", camera.page.locator("main form").first, mark=camera.button("Start"))


@working_day.scene("start-and-sharing", "add-user")
def let_colleagues_in(camera, demo):
    camera.open("core_setting_changelist")
    camera.press("Start and sharing")
    camera.take("start-and-sharing", camera.page.locator("#autostart"), camera.page.locator("#sharing"))
    camera.open("auth_user_add")
    camera.take("add-user", camera.content.locator("fieldset").first, height=720)
