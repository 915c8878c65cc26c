import pytest
from django.contrib.auth.models import Group, User
from django.core.files.uploadedfile import SimpleUploadedFile

from core.access import apikeys
from core.tabular import table_reader, table_writer
from monitor import demo, task_editing
from monitor.models import Tag, Task
from tests.monitor.conftest import add_task, at, comment, post, push
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import load

pytestmark = pytest.mark.database

ROOT = "/admin/monitor/task/"
FORM = {"name": "Shop", "platform": "dy", "mode": "post", "enabled": "on", "source": "collector", "window_size": 5}
FORM |= {"comment_limit": 0, "timeout": 60, "repeat": "weekly", "days": ["mon", "thu"], "times": "9:30"}
VIDEO = "7600000000000001002"


def text(client, url):
    response = client.get(url, follow=True)
    assert response.status_code == 200
    return response.content.decode()


def test_the_form_saves_a_schedule_and_each_target_once(admin_client):
    pasted = f"{VIDEO}\n\n看看 https://www.douyin.com/video/{VIDEO}?from=x"

    admin_client.post(f"{ROOT}add/", FORM | {"pasted": pasted})

    task = Task.objects.get()
    assert task.schedule == {"weekly": {"days": ["mon", "thu"], "at": "09:30"}}
    assert task.targets.values_list("key", "raw").get() == (VIDEO, pasted.splitlines()[-1])
    assert 'value="09:30"' in text(admin_client, f"{ROOT}{task.pk}/change/")


def test_a_bad_target_is_named_by_its_line_and_what_was_typed_stays(admin_client):
    pasted = f"{VIDEO}\nhello"

    for url in (f"{ROOT}add/", f"{ROOT}{add_task('dy', mode='post').pk}/add_targets/"):
        page = admin_client.post(url, FORM | {"pasted": pasted}).content.decode()

        assert "Line 2: “hello” is no link or id of dy." in page
        assert pasted in page


def test_whoever_may_not_run_jobs_cannot_give_a_task_one(client, db):
    user = User.objects.create_user("watcher", is_staff=True)
    user.groups.add(Group.objects.get(name="Monitor"))
    client.force_login(user)

    page = client.post(f"{ROOT}add/", FORM | {"source": "job", "job": load({"name": "J", "steps": [{"wait": 1}]}).pk})

    assert "jobs.run_job" in page.content.decode()
    assert not Task.objects.exists()


@pytest.mark.parametrize("in_memory", [10**6, 0])
def test_an_upload_is_ingested(admin_client, task, settings, in_memory):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = in_memory
    files = {"a.jsonl": b'{"note_id": "a"}\n{', "b.csv": b"note_id\nb", "c.json": b'[{"note_id": "c"}]'}

    response = admin_client.post(
        f"{ROOT}{task.pk}/upload/", {"files": [SimpleUploadedFile(*file) for file in files.items()]}, follow=True
    )

    assert task.posts.count() == 3
    assert "Line 2 of a.jsonl was skipped" in response.content.decode()


def test_the_window_limits_what_is_shown_and_nothing_else(admin_client, db):
    task = add_task(window_size=2)
    push(task, *(post(str(n), None, published_at=str(at(n))) for n in range(3)))

    page = text(admin_client, task.get_absolute_url())

    assert [f"Title {n}" in page for n in range(3)] == [False, True, True]
    assert "<b>—</b>" in page
    assert "Title 0" in text(admin_client, task.creators.get().get_absolute_url())


def test_text_from_a_file_stays_text_in_pages_and_exports(admin_client, task):
    push(task, post("first", 1))
    push(task, post(VIDEO, "1.2万", title="=1+<b>x", url="javascript:x"), comment("c", VIDEO, content="<b>x"))
    stored = task.posts.get(key=VIDEO)

    for url in (
        task.get_absolute_url(),
        stored.get_absolute_url(),
        "/admin/monitor/event/",
        f"{ROOT}{task.pk}/report/",
    ):
        page = text(admin_client, url)
        assert "&lt;b&gt;x" in page
        assert "<b>x" not in page
        assert "javascript:x" not in page
    for table, kind in [("posts", "xlsx"), ("posts", "csv"), ("snapshots", "csv")]:
        saved = admin_client.get(f"{ROOT}{task.pk}/export/?table={table}&as={kind}").getvalue()
        row = list(table_reader.read(saved, [table_reader.Column("post_id", is_id=True)]))[1]
        assert [row[name] for name in ("post_id", "Title", "Likes", "Saves")] == [VIDEO, "=1+<b>x", "12000", ""]


def test_comments_and_creators_are_exported(admin_client, task):
    push(task, post("a", 1), comment("c", "a", content="Hi"), {"creator_id": "u", "creator_name": "Ann", "fans": "1万"})

    def exported(table, *names):
        content = admin_client.get(f"{ROOT}{task.pk}/export/?table={table}").getvalue()
        return [[row[name] for name in names] for row in table_reader.read(content, [table_reader.Column(names[0])])]

    assert exported("comments", "Post id", "Comment id", "In reply to", "Content") == [["a", "c", "", "Hi"]]
    assert exported("creators", "Creator", "Fans", "Fans as shown") == [["Ann", "10000", "1万"]]


def test_an_export_that_is_too_long_for_excel_is_streamed_as_csv(admin_client, task, monkeypatch):
    push(task, post("a", 1), post("b", 2))
    monkeypatch.setattr(table_writer, "MAX_XLSX_ROWS", 1)

    response = admin_client.get(f"{ROOT}{task.pk}/export/?table=snapshots&as=xlsx")

    assert [line[:2] for line in b"".join(response.streaming_content).splitlines()[1:]] == [b"a,", b"b,"]


def test_comments_are_shown_in_their_threads(admin_client, task):
    parents = {"root": "", "other": "0", "reply": "root", "deeper": "reply", "orphan": "unseen"}
    push(task, post("a", 1), *(comment(key, "a", parent_id=parent) for key, parent in parents.items()))

    threads = admin_client.get(task.posts.get().get_absolute_url()).context["threads"]

    assert {first.key: [reply.key for reply in replies] for first, replies in threads} == {
        "root": ["reply", "deeper"],
        "other": [],
        "orphan": [],
    }


def test_posts_are_found_by_alias_and_by_tag(admin_client, task):
    push(task, post("a", 1), post("b", 1))
    tag, stored = Tag.objects.create(name="Rival"), task.posts.get(key="a")

    admin_client.post(f"{stored.get_absolute_url()}label/", {"alias": "Keep an eye", "tags": ["Rival"]})
    admin_client.post(f"{stored.get_absolute_url()}label/", {"alias": "Lost", "tags": ["Made up"]})

    for query in ("q=EYE", f"tag={tag.pk}"):
        assert [card.post for card in admin_client.get(f"{task.get_absolute_url()}?{query}").context["found"]] == [
            stored
        ]
    assert "Posts that lose the tag" in text(admin_client, f"/admin/monitor/tag/{tag.pk}/delete/")
    admin_client.post(f"/admin/monitor/tag/{tag.pk}/delete/", {"post": "yes"})
    admin_client.post(f"{ROOT}{task.pk}/delete/", {"post": "yes"})
    assert (Tag.objects.count(), Task.objects.count()) == (0, 0)


def test_marking_as_read_leaves_what_came_since(admin_client, task):
    push(task), push(task)

    admin_client.post(f"/admin/monitor/event/read/?up_to={task.events.earliest('pk').pk}")

    assert list(task.events.order_by("pk").values_list("is_read", flat=True)) == [True, False]


def test_the_changes_are_listed_and_marked_as_read_as_filtered(admin_client, task):
    push(task, post("a", 1)), push(task, post("a", 500, 1), post("b", 1))

    def listed(**filters):
        return [event.type for event in admin_client.get("/admin/monitor/event/", filters).context["cl"].result_list]

    assert listed(task=task.pk, type="new_note") == ["new_note"]
    admin_client.post("/admin/monitor/event/read/?type=new_note")
    assert listed(unread=1) == ["metric_delta"]


def test_records_can_be_pushed_and_read_back_through_the_api(client, db):
    options = {"content_type": "application/json", "HTTP_AUTHORIZATION": f"Bearer {apikeys.create('k', ['write'])[1]}"}
    task = client.post("/api/monitor/tasks", {"name": "T", "platform": "xhs"}, **options).json()
    url = f"/api/monitor/tasks/{task['id']}"

    client.post(f"{url}/records", {"records": [post("a", 1)]}, **options)
    run = client.post(f"{url}/records", {"records": [post("a", "1.2万", 1), comment("c", "a"), 5]}, **options).json()

    def items(path, *names):
        return [[item[name] for name in names] for item in client.get(path, **options).json()["items"]]

    assert (run["status"], run["faults"]) == (
        "partial",
        ["Record 3 was skipped: It is not an object with named fields."],
    )
    assert items(f"{url}/posts", "post_id", "liked", "saved") == [["a", 12_000, None]]
    assert items(f"{url}/snapshots?post_id=a", "raw_liked") == [["1"], ["1.2万"]]
    assert items(f"{url}/comments", "comment_id", "post_id") == [["c", "a"]]
    assert items("/api/monitor/events?unread=true", "type", "post_id") == [
        ["new_comment_seen", "a"],
        ["metric_delta", "a"],
    ]


def test_the_pages_work_in_a_browser(strict_page, live_server, admin_user):
    page, task = strict_page, demo.install()
    task_editing.add_targets(task, "demo")
    log_in(page, live_server.url, "password")
    urls = {name: f"{ROOT}{task.pk}/{name}/" for name in ("posts", "fastest", "report", "targets", "runs")}
    urls |= {
        "post": task.posts.get(title="Post 4").get_absolute_url(),
        "creator": task.creators.get().get_absolute_url(),
    }

    for name, url in {**urls, "tasks": ROOT, "changes": "/admin/monitor/event/"}.items():
        page.goto(live_server.url + url)
        screenshot(page, f"monitor-{name}")
        if name == "post":
            assert_accessible(page)

    page.goto(f"{live_server.url}{ROOT}{task.pk}/change/")
    page.select_option("[name=repeat]", "daily")
    page.fill("[name=times]", "08:00，20:00")
    screenshot(page, "monitor-form")
    page.click("[name=_save]")
    page.wait_for_url(f"**{task.get_absolute_url()}")
    assert Task.objects.get().schedule == {"daily": ["08:00", "20:00"]}
