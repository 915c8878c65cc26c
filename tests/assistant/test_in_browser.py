from assistant.authoring import recipes, repair
from jobs.models import Job
from tests.assistant.scripted import CHECK_IN, OPEN, SUBMIT, call
from tests.support.browser import assert_accessible, log_in, screenshot


def test_a_person_asks_approves_and_publishes_in_the_editor(strict_page, live_server, console, fleet):
    page, link = strict_page, call("perform", type="open_link", settings={"url": "demo://home"})
    console.model.script = [OPEN, link, CHECK_IN, SUBMIT, "The draft is ready."]
    log_in(page, live_server.url, "password")
    page.goto(f"{live_server.url}/admin/assistant/conversation/")
    page.fill("[name=text]", "每天签到 <b>once</b>")
    screenshot(page, "assistant-start")
    page.get_by_role("button", name="Start").click()

    page.get_by_role("button", name="Refuse").wait_for()
    assert_accessible(page)
    screenshot(page, "assistant-approval")
    page.get_by_role("button", name="Refuse").click()
    page.get_by_text("The draft is ready.").wait_for()
    page.get_by_text("10001 acted while exploring").wait_for()
    screenshot(page, "assistant-draft")
    page.get_by_role("link", name="Review and publish").click()
    page.fill("#editor-name input", "Renamed")
    screenshot(page, "assistant-editor")
    with page.expect_navigation():
        page.locator("[data-save=save]").click()

    fleet.run(Job.objects.get(name="Renamed"))
    assert fleet.actions == {"10001": 1}
    recipes.review()
    page.goto(f"{live_server.url}/admin/assistant/recipe/")
    assert_accessible(page)
    screenshot(page, "assistant-recipes")

    run = fleet.run_steps({"click_el": {"id": "btn_open_feed", "timeout": 0}})
    page.goto(live_server.url + repair.propose(run).link)
    assert page.locator(".repair-screen rect").is_visible()
    assert_accessible(page)
    screenshot(page, "assistant-repair")
