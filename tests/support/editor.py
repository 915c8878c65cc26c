"""Drive the step editor and its inspector in Chromium. Nothing is found by its text, so it works in both languages.

editor = Editor(page, url)          # a page that is logged in
editor.mend(run_id)                 # the failed step, on the screen that the run saved
editor.point_at(id="account_no")
editor.use_as("identity")           # or "" for the step's element, "el" for a loop's rows, "verify", "not_done"
if question := editor.publish():
    editor.answer("yes")
"""

from django.urls import reverse
from playwright.sync_api import expect

LONG = 30_000


class Refused(AssertionError):
    """The editor would not do it, and says why."""


class Editor:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self, name, *arguments):
        self.page.goto(self.url + reverse(f"admin:{name}", args=arguments))

    def edit(self, job_id):
        self.open("jobs_job_change", job_id)
        self.page.wait_for_selector("[role=treeitem]")

    def mend(self, run_id):
        """Press “Mend the step” on a failed run's page. Returns the selected step's path, in its job or action."""
        self.open("jobs_run_change", run_id)
        self.page.click("[data-does=mend]")
        expect(self.page.locator("#inspector-view")).to_be_visible(timeout=LONG)
        self.settle()
        return self.page.evaluate("jobEditor.selected()?.path")

    def show_screen(self, device_id):
        self.page.select_option("#inspector-phone", str(device_id))
        self.settle()

    def select(self, path):
        self.page.evaluate("path => jobEditor.select(path)", path)

    def settle(self):
        expect(self.page.locator("#inspector")).to_have_attribute("aria-busy", "false", timeout=LONG)

    def press(self, does):
        self.page.click(f"#inspector [data-does={does}]")
        self.settle()

    def mode(self, name):
        self.page.check(f"[name=inspector-mode][value={name}]")
        self.settle()

    def point_at(self, **wanted):
        """Click the first element of the screen that is showing with this short `id`, `text` or `desc`."""
        shown = self._shown()
        for element in shown["elements"]:
            if wanted.items() <= (element["attributes"] | {"id": element["name"]}).items():
                left, top, right, bottom = element["box"]
                self.page.mouse.click(*self._spot(shown["size"], (left + right) / 2, (top + bottom) / 2))
                return self.settle()
        raise LookupError(f"The inspector's screen has no element with {wanted}.")

    def use_as(self, slot):
        """Press a “Use…” button, and return what the inspector then says. Raises `Refused`."""
        self.page.click(f"#inspector [data-slot='{slot}']")
        self.settle()
        status = self.page.locator("#inspector-status")
        if "ac-bad" in status.get_attribute("class"):
            raise Refused(status.inner_text())
        return status.inner_text()

    def replace_step(self, path, step):
        """Change a step as its form would."""
        self.select(path)
        self.page.evaluate("step => jobEditor.replaceSelected(step)", step)

    def publish(self):
        """Press Save or Publish. Returns the question that it asks, or None once it is saved. Raises `Refused`."""
        return self._submit("[data-save=save]")

    def answer(self, answer="yes"):
        """Answer the editor's or a roll-back's question: "yes", "same_identity", or a field such as "unguarded"."""
        return self._submit(f"[data-answer={answer}], button[name=answer][value={answer}]")

    def guard(self, path):
        """Answer “Which of these must happen only once?” with a step. The job is not saved yet."""
        self.page.click(f"#editor-notice [data-tap='{path}']")
        expect(self.page.locator("#editor-notice .ac-busy")).to_be_visible()
        self.settle()

    def roll_back(self, job_id, number):
        """Press “Roll back” at a revision. Returns the question that it asks, or None."""
        self.open("jobs_job_history", job_id)

        def accept(dialog):
            dialog.accept()

        self.page.on("dialog", accept)
        try:
            return self._submit(f"button[name=number][value='{number}']")
        finally:
            self.page.remove_listener("dialog", accept)

    def _submit(self, button):
        """Press a button, and wait for another page, a question or a refusal."""
        page = self.page
        page.evaluate("document.querySelectorAll('body, #editor-notice > *').forEach(old => old.dataset.old = '')")
        page.click(button)
        page.wait_for_selector("body:not([data-old]), #editor-notice > :not([data-old])", timeout=LONG)
        page.wait_for_load_state()
        if (refusal := page.locator("#editor-notice .ac-bad")).count():
            raise Refused("\n".join([refusal.inner_text(), *page.locator(".ed-remark.ac-bad").all_inner_texts()]))
        asked = page.locator("#editor-notice .ac-warn p, form:has(button[name=answer])")
        return asked.first.inner_text() if asked.count() else None

    def _shown(self):
        script = self.page.get_attribute("link[href*='inspector/']", "href").rpartition("/")[0] + "/screen.js"
        return self.page.evaluate("async url => ({...(await import(url)).shown, picture: null})", script)

    def _spot(self, size, x, y):
        screen = self.page.locator("#inspector-screen")
        screen.scroll_into_view_if_needed()
        box = screen.bounding_box()
        return box["x"] + box["width"] * x / size[0], box["y"] + box["height"] * y / size[1]

    def spot(self, phone, x, y):
        """Return where a pixel of a simulated phone is on the page."""
        return self._spot(phone.display.size, x, y)

    def click(self, phone, name):
        """Click where a simulated phone has the element with this id just now."""
        self.page.mouse.click(*self.spot(phone, *bounds_of(phone, name).center))
        self.settle()

    def drag(self, phone, start, end):
        self.page.mouse.move(*self.spot(phone, *start))
        self.page.mouse.down()
        self.page.mouse.move(*self.spot(phone, *end), steps=3)
        self.page.mouse.up()
        self.settle()

    def row(self, path):
        return self.page.locator(f"[role=treeitem][data-path='{path}']")

    @property
    def steps(self):
        return self.page.evaluate("jobEditor.data().steps")


def bounds_of(phone, name):
    nodes = (node for root in phone.display.windows().stack for node in root.walk())
    return next(node.bounds for node in nodes if node.resource_id.endswith(f":id/{name}"))
