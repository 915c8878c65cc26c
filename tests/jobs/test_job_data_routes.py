"""Rosters, actions, revisions and pacing through the commands, the API and a browser."""

import io
import json

import pytest
from django.core.management import call_command

from core.access import apikeys
from core.tabular import table_writer
from jobs.models import Job
from jobs.publishing import saving, step_defaults
from jobs.spec import document
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import check_in_job, load

pytestmark = pytest.mark.django_db

PAUSE = {"name": "Pause", "steps": [{"wait": 1}]}


def command(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), "--json", stdout=output, stderr=io.StringIO())
    return json.loads(output.getvalue())


def test_the_commands(tmp_path):
    name = load(check_in_job()).name
    (table := tmp_path / "in.csv").write_text("账号,备注\n007,=1+1\n", encoding="utf-16")
    (file := tmp_path / "job.yaml").write_text(document.write(check_in_job(description="New")), encoding="utf-8")
    (action := tmp_path / "action.json").write_text(json.dumps(PAUSE))

    assert command("roster", "import", name, table, "--preview")["added"] == 1
    assert command("roster", "show", name) == []
    command("roster", "import", name, table)
    command("roster", "export", name, tmp_path / "out.xlsx")
    assert command("roster", "import", name, tmp_path / "out.xlsx", "--replace")["unchanged"] == 1
    assert command("roster", "show", name) == [{"identity": "007", "name": "", "phone": "", "备注": "=1+1"}]
    command("worklist", "add", "Posts", "1", "2")
    command("worklist", "remove", "Posts", "1")
    assert command("worklist", "list") == [{"name": "Posts", "size": 1}]

    command("revision", "draft", name, file)
    assert "+description: New" in command("revision", "diff", name)["diff"]
    assert command("revision", "publish", name)["revision"] == 2
    command("revision", "rollback", name, 1)
    assert [row["published"] for row in command("revision", "list", name)] == [False, False, True]
    assert command("pacing", name, "--phones-at-once", 2)["phones_at_once"] == 2
    command("action", "load", action)
    assert command("action", "dump", "Pause") == PAUSE
    assert command("defaults", "set", "click_el", "timeout=20") == {"republished": [name]}
    assert command("defaults", "list") == [{"step": "click_el", "option": "timeout", "value": 20}]


def test_the_api(client):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {apikeys.create('writer', ['write'])[1]}"
    job = f"jobs/{load(check_in_job()).pk}"

    def send(method, path, body=None, status=200):
        data = body if isinstance(body, bytes) else json.dumps(body) if body else ""
        response = client.generic(method, f"/api/{path}", data, "application/json")
        assert response.status_code == status, response.content
        return response.content and response.json()

    assert send("POST", f"{job}/roster", {"rows": ["a", {"identity": "b", "city": "Wuhan"}]})["added"] == 2
    assert send("POST", f"{job}/roster/import", table_writer.xlsx(["账号"], [["c"]]))["added"] == 1
    send("POST", f"{job}/roster/remove", {"keys": ["a"]})
    assert [(r["key"], r["values"]) for r in send("GET", f"{job}/roster")["items"]] == [
        ("b", {"city": "Wuhan"}),
        ("c", {}),
    ]
    posts = f"lists/{send('POST', 'lists', {'name': 'Posts'})['id']}"
    send("POST", f"{posts}/rows", {"rows": ["1"]})
    assert send("GET", "lists")["items"][0]["size"] == 1
    send("DELETE", posts, status=204)

    assert send("POST", "actions", PAUSE)["action"]["definition"] == PAUSE
    assert send("PUT", "step-defaults", {"step_type": "click_el", "options": {"timeout": 20}})["republished"]
    assert "+description: New" in send("PUT", f"{job}/draft", check_in_job(description="New"))["diff"]
    assert send("PUT", f"{job}/pacing", {"gap": "5m"})["gap"] == "5m"
    send("POST", f"{job}/draft/publish", status=422)
    send("POST", f"{job}/draft/publish?overwrite=true")
    assert send("POST", f"{job}/revisions/1/roll-back")["job"]["revision"] == 5


@pytest.mark.django_db(transaction=True)
def test_the_pages(live_server, admin_user, page):
    job = load(check_in_job(roster=["10001"]))
    log_in(page, live_server.url, "password")
    page.on("dialog", lambda dialog: dialog.accept())

    def press(name, role="button"):
        with page.expect_navigation():
            page.locator("#content").get_by_role(role, name=name, exact=True).first.click()

    def look(name):
        screenshot(page, name)
        assert_accessible(page)

    page.goto(f"{live_server.url}{job.get_absolute_url()}")
    press("Roster", "link")
    press("Import a file", "link")
    content = table_writer.xlsx(["账号", "昵称", "城市"], [["007", "张三", "<b>武汉</b>"], [12, "李四", ""]])
    page.set_input_files("[name=import_file]", {"name": "a.xlsx", "mimeType": "application/zip", "buffer": content})
    press("Preview")
    look("roster-preview")
    assert saving.dump(job, whole=True)["roster"] == ["10001"]
    press("Import")
    look("roster")
    page.goto(f"{page.url}paste/?key=007")
    page.fill("[name=text]", page.input_value("[name=text]").replace("张三", "王五"))
    press("Save")
    press("Remove")
    assert saving.dump(job, whole=True)["roster"][0] == {"identity": "007", "name": "王五", "城市": "<b>武汉</b>"}

    press("Pacing", "link")
    page.fill("[name=phones_at_once]", "3")
    press("Save")
    look("pacing")
    press("Revisions", "link")
    press("Start a draft", "link")
    page.fill("[name=text]", page.input_value("[name=text]").replace("早上好", "晚上好"))
    press("Save as draft")
    look("draft")
    press("Publish")
    look("history")
    assert "晚上好" in Job.objects.get().published.source
    press("Roll back")
    assert ("早上好" in Job.objects.get().published.source, Job.objects.get().spec.pacing.phones_at_once) == (True, 3)

    page.goto(f"{live_server.url}/admin/jobs/action/add/?example")
    with page.expect_navigation():
        press("Save")
    page.goto(f"{live_server.url}/admin/jobs/action/")
    look("actions")
    assert page.get_by_role("link", name="Switch account").is_visible()
    page.goto(f"{live_server.url}/admin/jobs/stepdefault/")
    page.get_by_text("click_el", exact=True).click()
    page.fill("details[open] [name=timeout]", "20")
    press("Save")
    look("defaults")
    assert step_defaults.stored() == {"click_el": {"timeout": 20}}
    page.goto(f"{live_server.url}/admin/jobs/sheet/")
    look("sheets")
