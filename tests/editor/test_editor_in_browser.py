"""The step editor in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from accounts.models import AccountList
from devices.models import Group
from editor.forms import action_page
from jobs.models import Action, Job
from jobs.publishing import actions, saving, step_defaults
from jobs.spec import document
from jobs.spec.job import JobSpec
from jobs.steps.base import step_types
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import EXAMPLE, check_in_job, load
from tests.support.history import History

LONG = 30_000


class Editor:
    def __init__(self, page, url):
        self.page, self.url, self.form = page, url, page.locator("#editor-step")

    def open(self, job=None, query="", path="job/add/"):
        self.page.goto(f"{self.url}/admin/jobs/{f'job/{job.pk}/change/' if job else path}{query}")
        self.page.wait_for_function("window.jobEditor")

    def data(self):
        return self.page.evaluate("jobEditor.data()")

    def row(self, path):
        return self.page.locator(f"[data-path='{path}']")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        expect(self.page.get_by_role("tabpanel", name=name)).to_be_visible(timeout=LONG)

    def add(self, title, fields=None):
        self.press("Add a step")
        self.page.keyboard.insert_text(title)
        self.page.keyboard.press("Enter")
        for label, value in (fields or {}).items():
            self.field(label).check() if value is True else self.field(label).fill(value)

    def field(self, label, within=None):
        return (self.form.locator(f"[data-field='{within}']") if within else self.form).get_by_label(label, exact=True)

    def save(self, button="Save"):
        with self.page.expect_navigation():
            self.press(button)

    def shows(self, locator, text):
        expect(locator).to_contain_text(text, timeout=LONG)

    def look(self, name):
        screenshot(self.page, f"editor-{name}")
        assert_accessible(self.page)


@pytest.fixture
def editor(strict_page, live_server, admin_user):
    log_in(strict_page, live_server.url, "password")
    strict_page.on("dialog", lambda dialog: dialog.accept())
    yield Editor(strict_page, live_server.url)
    strict_page.goto("about:blank")


def waits(*seconds):
    return [{"wait": {"seconds": one}} for one in seconds]


def test_the_example_job_is_built_without_yaml(editor):
    page = editor.page
    editor.open()
    page.get_by_label("Name", exact=True).fill("Daily check-in")
    start = {"App package": "com.example.demo", "Restart the app": True}
    editor.shows(page.get_by_role("tree"), "Add at least one step.")
    editor.add("open an app", start)
    editor.add("tap an el", {"Element ID": "switch_account"})
    editor.add("for each", {"Element": True, "Element ID": "account_row", "Variable name": "account"})
    editor.field("When one fails").select_option(label="Go on with the next")
    editor.add("once")
    editor.field("Account").select_option(label="A value or variable")
    editor.field("Value").click()
    editor.press("account")
    editor.field("Sign that it is done").check()
    editor.field("Text", "verify").fill("Checked in today")
    editor.field("Sign that it is not done").check()
    editor.field("Text", "not_done").fill("Not checked in yet")
    editor.add("open an app", start)
    editor.add("tap an el", {"Element ID": "switch_account"})
    editor.add("tap an el", {"Element ID": "account_row", "Text": "${account}"})
    editor.add("fill in", {"Element ID": "note", "Value": "早上好"})
    editor.add("tap an el", {"Element ID": "checkin"})

    editor.shows(editor.row("3.1"), "Mark exactly one")
    editor.row("3.1.5").get_by_role("button", name="Make this the commit step").click()
    editor.shows(editor.row("3.1"), "nothing before the commit step checks it")
    editor.row("3.1").click()
    editor.look("steps")
    editor.row("3.1.3").click()
    editor.add("wait for an el", {"Element ID": "account_id", "Text": "ID: ${account}"})

    editor.tab("Settings")
    page.get_by_label("Ledger key").fill("daily-check-in")
    page.get_by_label("Starts", exact=True).select_option(label="Daily")
    page.get_by_label("Try again until everyone is done").check()
    page.get_by_label("Until", exact=True).fill("22:00")
    page.get_by_role("group", name="Retry").get_by_label("Most attempts").fill("3")
    page.get_by_role("textbox", name="Roster").fill("007\n10012\n")
    expect(page.locator(".ed-outlook li")).to_have_count(5, timeout=LONG)
    editor.look("settings")
    editor.save()

    built, wanted = Job.objects.get(), JobSpec.model_validate(document.read(EXAMPLE.read_text("utf-8")).data)
    assert built.spec.to_data()["steps"] == wanted.to_data()["steps"]
    assert built.spec.schedule.model_dump() == wanted.schedule.model_dump()
    assert (built.spec.retry.max_attempts, saving.dump(built)["roster"]) == (3, ["007", "10012"])


def test_steps_are_moved_by_keyboard_and_by_dragging_and_it_is_all_undone(editor):
    editor.open(load({"name": "Waits", "steps": [*waits(1), {"group": {"steps": waits(2)}}, *waits(3)]}))
    before, keys = editor.data(), editor.page.keyboard

    editor.row("3").click()
    for key in ["Alt+ArrowRight", "Alt+ArrowUp", "d", "e", "ArrowDown", "Control+x", "Home", "Control+v"]:
        keys.press(key)
    disabled = {"wait": {"seconds": 3, "enabled": False}}
    assert editor.data()["steps"] == [*waits(1, 2), {"group": {"steps": [*waits(3), disabled]}}]

    editor.row("3").drag_to(editor.row("3.1"))  # Not into itself.
    editor.row("1").drag_to(editor.page.get_by_role("treeitem", name="At the end, in any case").first)
    editor.row("2.2").drag_to(editor.row("1"), target_position={"x": 80, "y": 3})
    after = editor.data()
    assert (after["steps"], after["finally"]) == ([disabled, *waits(2), {"group": {"steps": waits(3)}}], waits(1))

    for _ in range(8):
        keys.press("Control+z")
    assert editor.data() == before
    for _ in range(8):
        keys.press("Control+Shift+z")
    assert editor.data() == after


def test_the_yaml_tab_loses_nothing_and_text_stays_text(editor):
    awkward = ["007", "No", "23:00", "null", " a\nb ", "<img src=x>", "1e3", "😀"]
    steps = [{"input_text": {"id": text.strip(), "value": text}} for text in awkward]
    steps += [{"if": {"any": [{"text": ["a"]}, {"not": {"days": ["mon"]}}], "then": [{"wait": 1}]}}]
    job = load({"name": "007", "roster": [{"identity": "01", "city": "武汉"}], "steps": steps})
    before, text = saving.dump(job), editor.page.locator("#job-text")
    editor.open(job)
    for path in range(1, len(steps) + 1):
        editor.row(path).click()
    editor.tab("YAML")
    written = text.input_value()

    text.fill(written + "finally: [")
    editor.page.get_by_role("tab", name="Steps").click()
    editor.shows(editor.page.locator("#editor-text-faults"), "not valid YAML")
    expect(text).to_be_visible()
    text.fill(written + "finally: [{wiat: 2}]")
    editor.page.get_by_role("button", name="Did you mean").click()
    assert "wiat" in text.evaluate("t => t.value.slice(t.selectionStart, t.selectionEnd)")
    editor.look("yaml")
    editor.tab("Steps")
    editor.shows(editor.row(len(steps) + 1), "Did you mean")
    editor.row(len(steps) + 1).click()
    editor.press("Delete the step")
    editor.save("Publish")

    assert saving.dump(Job.objects.get()) == before


def test_the_loser_of_a_race_keeps_their_work_and_is_asked_before_leaving(editor):
    editor.open(load(check_in_job()))
    editor.page.get_by_label("Name", exact=True).fill("Mine")
    load(check_in_job(name="Theirs"))

    editor.press("Publish")

    editor.shows(editor.page.locator("#editor-notice"), "saved while you were editing")
    assert (Job.objects.get().name, editor.data()["name"]) == ("Theirs", "Mine")
    assert not editor.page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    editor.save("Replace it with mine")
    assert Job.objects.get().name == "Mine"


def test_an_uploaded_action_is_called_with_its_parameters(editor):
    editor.open(path="action/add/")
    file = {"name": "a.yaml", "mimeType": "text/yaml", "buffer": document.write(action_page.EXAMPLE).encode("utf-16")}
    editor.page.set_input_files("#editor-file", file)
    editor.shows(editor.row(3), "account_id")
    editor.tab("Settings")
    editor.look("action")
    editor.save()
    assert Action.objects.get().definition == action_page.EXAMPLE

    editor.open()
    editor.page.get_by_label("Name", exact=True).fill("Caller")
    editor.add("switch acc")
    editor.shows(editor.row(1), "needs account")
    editor.field("account").fill("007")
    editor.press("Add a step")
    editor.look("palette")
    editor.page.keyboard.press("Escape")
    editor.save()

    assert Job.objects.get().spec.steps[0].arguments == {"account": "007"}


def test_settings_conditions_and_clean_up_steps_go_into_a_draft(editor):
    step_defaults.set_for("open_app", {"restart": True})
    Group.objects.create(name="Shelf")
    page, job = editor.page, load({"name": "Plain", "steps": [{"wait": 1}]})
    editor.open(job)

    page.get_by_role("treeitem", name="Add a step (If the run fails)").click()
    page.get_by_role("option", name="Open an app").click()
    editor.field("App package").fill("a.b")
    expect(editor.field("Restart the app")).to_be_checked()
    editor.field("Restart the app").uncheck()
    editor.form.get_by_text("More options").click()
    editor.field("Only when").check()
    editor.press("Element shows")
    editor.field("Text").fill("Yes")
    editor.press("Add another value: Text")
    page.keyboard.insert_text("是")
    screenshot(page, "editor-condition")

    editor.tab("Settings")
    page.get_by_label("Runs on").select_option(label="Some groups or phones")
    page.get_by_label("Shelf").check()
    page.get_by_label("Starts", exact=True).select_option(label="Weekly")
    page.get_by_label("Thursday").check()
    page.get_by_label("Each account acts").select_option(label="Once in so many hours")
    editor.shows(page.get_by_role("group", name="Period"), "go together")
    page.get_by_role("group", name="Period").get_by_label("Hours", exact=True).fill("6")
    page.get_by_label("Phones at once").fill("2")
    for button, typed in [("Add: Parameters", "code\t007"), ("Add: Pop-up watchers", "Advert\tclose")]:
        editor.press(button)
        for text in typed.split("\t"):
            page.keyboard.insert_text(text)
            page.keyboard.press("Tab")
    page.set_viewport_size({"width": 390, "height": 850})
    editor.look("narrow")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    editor.press("Save as draft")
    editor.shows(page.locator("#editor-notice"), "The draft was saved")
    assert Job.objects.get().published.number == 1
    page.reload()
    editor.save("Publish")

    when = {"visible": {"text": ["Yes", "是"]}}
    assert saving.dump(Job.objects.get()) == saving.dump(job) | {
        "target": {"groups": ["Shelf"]},
        "schedule": {"weekly": {"days": ["mon", "thu"], "at": "09:00"}},
        "dedup": {"reset": "hours", "hours": 6},
        "pacing": {"phones_at_once": 2},
        "parameters": {"code": "007"},
        "watchers": [{"label": "Advert", "el": {"id": "close"}}],
        "on_failure": [{"open_app": {"package": "a.b", "restart": False, "when": when}}],
    }


def test_other_scripts_drive_the_editor(editor):
    past = History()
    run = past.run("failed")
    past.job.runs.update(failed_step="3.1.4")
    editor.page.emulate_media(color_scheme="dark")
    editor.open(past.job, f"?run={run.pk}")
    before, call = editor.data(), editor.page.evaluate
    assert call("[jobEditor.jobId, jobEditor.selected().path]") == [past.job.pk, "3.1.4"]

    call("document.addEventListener('job-editor:selection', ({detail}) => window.heard = detail)")
    call("jobEditor.addStep({press_key: 'back'})")
    assert call("heard") == {"path": "3.1.5", "step": {"press_key": {"key": "back"}}}
    call("jobEditor.replaceSelected({click_el: {text: 'OK'}}); jobEditor.mark('3.1.5', 'ok', '<b>Tapped</b>')")
    expect(editor.field("Text")).to_have_value("OK")
    editor.shows(editor.row("3.1.5"), "<b>Tapped</b>")
    editor.look("dark")
    call("jobEditor.select('3'); jobEditor.addStep({wait: 1})")
    assert call("heard.path") == "3.2"

    for _ in range(3):
        editor.press("Undo")
    assert editor.data() == before


def test_every_step_type_has_a_form_in_which_each_control_has_a_name(editor):
    actions.save(document.from_data(action_page.EXAMPLE))
    editor.open()
    unnamed = """(type) => {
        jobEditor.addStep({[type]: {}});
        const form = document.getElementById("editor-step");
        form.querySelectorAll("legend input").forEach((box) => box.click());
        const controls = [...form.querySelectorAll("input, select, textarea")];
        return controls.length ? controls.filter((one) => !one.labels.length && !one.ariaLabel).length : -1;
    }"""

    assert {name: editor.page.evaluate(unnamed, name) for name in step_types} == dict.fromkeys(step_types, 0)


def test_typing_in_a_job_of_300_steps_draws_one_row_again(editor):
    editor.open(load({"name": "Long", "steps": [{"click_el": {"id": f"button{n}"}} for n in range(300)]}))
    editor.row(150).click()
    editor.page.evaluate("""() => {
        window.drawn = new Set();
        const note = (changes) => changes.forEach(({target}) => drawn.add(target.closest("[data-path]").dataset.path));
        new MutationObserver(note).observe(document.getElementById("editor-tree"), {childList: true, subtree: true});
    }""")

    editor.field("Text").press_sequentially("Hello")

    assert editor.page.evaluate("[...drawn]") == ["150"]
    editor.press("Undo")
    assert "Hello" not in json.dumps(editor.data())


def test_a_visit_is_set_up_from_menus_and_a_save_loses_none_of_its_keys(editor):
    page = editor.page
    AccountList.objects.bulk_create([AccountList(name="Old"), AccountList(name="Staff")])
    load({"name": "First", "steps": waits(1)})
    tap = [{"click_el": {"id": "water"}}]
    chores = [{"once": {"name": "water", "steps": tap}}, {"record": {"name": "points", "id": "points"}}]
    chores += [{"notify": "Done"}]
    visit = {"open": [{"wait": 1}], "el": {"id": "row"}, "current": {"id": "me", "pattern": r"\d+"}, "steps": chores}
    editor.open(job := load({"name": "Visit", "accounts": "Old", "steps": [{"for_each_account": visit}]}))

    editor.row("1.2").click()
    editor.field("A period of its own").check()
    editor.field("Cooldown").fill("8h")
    editor.field("Times in a period").fill("3")
    editor.look("chore")
    editor.tab("Settings")
    page.get_by_role("combobox", name="Account list").select_option("Staff")
    page.get_by_label("Starts", exact=True).select_option(label="After another job")
    page.get_by_label("After another job", exact=True).select_option("First")
    page.get_by_label("Calendar", exact=True).select_option("Workdays")
    page.get_by_label("Not on these dates", exact=True).fill("2030-10-01..2030-10-07")
    page.get_by_label("Also on these dates", exact=True).fill("2030-10-12")
    page.locator("#editor-settings").get_by_label("The app's day begins at").fill("04:00")
    editor.look("visit-settings")
    editor.save("Publish")
    editor.open(job)
    editor.save("Publish")

    job = Job.objects.get(pk=job.pk)
    data = saving.dump(job)
    chores[0]["once"] |= {"dedup": {"cooldown": "8h"}, "times": 3}
    assert data["steps"] == [{"for_each_account": visit}]
    assert (job.published.number, data["accounts"], data["dedup"]) == (2, "Staff", {"starts_at": "04:00"})
    assert data["schedule"] == {
        "after": "First",
        "calendar": "Workdays",
        "except": ["2030-10-01..2030-10-07"],
        "also": ["2030-10-12"],
    }
