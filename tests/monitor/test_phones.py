from datetime import timedelta
from xml.sax.saxutils import quoteattr

import pytest
from django.conf import settings

from assistant.authoring import repair
from core import clock
from jobs.spec.errors import InvalidJob
from monitor import demo, scheduler, task_editing
from monitor.models import Snapshot, TaskRun
from notify.models import Notice
from tests.monitor.conftest import SAMPLES, add_task, events, needs_samples
from tests.support.fleet import load
from tests.support.waiting import wait_until

FEED = (settings.BASE_DIR / "fixtures/jobs/read-feed.yaml").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _lists_that_have_nothing_to_load(monkeypatch):
    monkeypatch.setattr("jobs.steps.scrolling.LOADING_SECONDS", 0.01)


def finished(task):
    run = task_editing.run_now(task)
    wait_until(lambda: scheduler.tick() or not task.runs.unfinished().exists(), "the monitor run", every=0.05)
    return TaskRun.objects.get(pk=run.pk)


def task_for(*steps, platform="demo", **options):
    return add_task(platform, source="job", job=load({"name": "Read", "steps": list(steps)}), **options)


def screen(*rows):
    """Each row is a mapping of ids to texts."""
    node = (
        '<node class="android.widget.TextView" package="app" resource-id="app:id/{}" text={} bounds="[{},{}][{},{}]">'
    )
    xml = ""
    for number, row in enumerate(rows):
        top = 200 + number * 200
        xml += node.format("row", '""', 0, top, 1000, top + 200)
        for place, (name, text) in enumerate(row.items()):
            xml += node.format(name, quoteattr(text), place * 200, top, place * 200 + 200, top + 200) + "</node>"
        xml += "</node>"
    return f'<hierarchy rotation="0">{node.format("all", quoteattr(""), 0, 0, 1080, 1920)}{xml}</node></hierarchy>'


def test_a_post_keeps_its_key_when_a_new_one_pushes_it_down_the_list(fleet):
    phone = fleet.add()
    del phone.app.posts[9:]
    phone.app.posts[2].title = "咖啡 🌱"
    task = add_task("demo", source="job", job=load(FEED))

    first = finished(task)
    phone.app.posts[1].likes = "900"
    phone.app.posts.insert(0, type(phone.app.posts[0])("Fresh", "2025-07-01", "1"))
    second = finished(task)

    assert (first.status, first.is_baseline, first.posts, second.posts, second.new_posts) == ("success", True, 9, 10, 1)
    assert list(task.posts.newest_first().values_list("title", "raw_liked")) == [
        (post.title, post.likes) for post in phone.app.posts
    ]
    assert events(task) == [
        ("new_note", "New post by Demo app (simulated): Fresh"),
        ("metric_delta", "“Post 2”: Likes 356 → 900"),
    ]
    assert task.creators.get().snapshots.values_list("fans", "liked", "following").first() == (15_000, 53_000, 128)


def test_a_count_that_a_phone_no_longer_finds_fails_the_step_with_its_screen(fleet, admin_client):
    phones = [fleet.add(), fleet.add()]
    read = {"title": {"id": "name"}, "liked": {"id": "likes"}, "saved": {"id": "saves"}}
    task = task_for({"read_posts": {"row": {"id": "row"}, "key": "title", "read": read}}, notify_changes=True)

    def round_of(*rows):
        for phone, row in zip(phones, rows, strict=True):
            phone.show(screen({"name": "A", "saves": "1", **row}))
        return finished(task)

    round_of({"likes": "100"}, {"likes": "100"}), round_of({"likes": "300"}, {"likes": "300"})
    assert [raw for _moment, raw in task.posts.get().recent_likes] == ["100", "300"]
    blind = round_of({"likes": "300"}, {"tv_likes": "300"})

    failed = task.job.runs.get(status="failed")
    assert (blind.status, task.posts.get().liked, bool(failed.hierarchy)) == ("partial", 300, True)
    assert "Likes: id=likes gives no count." in str(failed.reason).replace('"', "")
    assert Notice.objects.filter(event="counts_unreadable").count() == 1
    assert failed.get_absolute_url() in admin_client.get(task.get_absolute_url()).content.decode()
    mended = repair.work_out(failed, None)
    assert (mended.old, mended.new) == ({"id": "likes"}, {"id": "tv_likes"})


def test_a_first_run_that_finds_no_count_at_all_is_no_success(fleet):
    fleet.add().show(screen({"name": "A"}))
    read = {"title": {"id": "name"}, "liked": {"id": "likes"}}
    task = task_for({"read_posts": {"row": {"id": "row"}, "key": "title", "read": read}})

    assert (finished(task).status, events(task)[0][0]) == ("partial", "counts_unreadable")


def test_a_real_run_carries_on_the_history_of_the_demo(fleet):
    fleet.add()
    task = demo.install()

    run = finished(task)

    assert (run.status, run.posts, run.new_posts) == ("success", demo.POSTS, 0)
    assert Snapshot.objects.filter(post__title="Post 2").count() == demo.DAYS + 1
    assert {kind for kind, _ in events(task)} == {"new_note", "metric_delta", "new_comment_posted"}
    assert "simulated" in task.name
    assert demo.install() == task


@needs_samples
@pytest.mark.parametrize(
    ("file", "read", "expected"),
    [
        (
            "douyin_profile.xml",
            {
                "creator_name": {"id": "c5m"},
                "fans": {"left_of": {"text": "粉丝"}},
                "liked": {"left_of": {"text": "获赞"}},
                "following": {"left_of": {"text": "关注"}},
                "works": {"text_contains": "作品"},
            },
            ("示例用户甲", 8, 0, 119, 0),
        ),
        (
            "bilibili_profile.xml",
            {
                "creator_name": {"id": "header_info_name"},
                "fans": {"id": "fans"},
                "liked": {"id": "likes"},
                "following": {"above": {"text": "关注"}},
            },
            ("sample-user", 1288, 4447, 75, None),
        ),
    ],
)
def test_a_real_profile_screen_gives_a_creator_snapshot(fleet, file, read, expected):
    fleet.add().show((SAMPLES / "hierarchies" / file).read_text(encoding="utf-8"))
    task = task_for({"read_profile": {"key": "creator_name", "read": read}})

    assert finished(task).status == "success"
    creator = task.creators.get()
    assert (creator.name, *creator.snapshots.values_list("fans", "liked", "following", "works").get()) == expected


def test_a_job_reads_each_target_with_its_comments_in_threads(fleet):
    rows = [{"likes": "1.5万"}, {"said": "A", "who": "x"}, {"said": "B", "who": "y", "indent": "↳"}]
    fleet.add().show(screen(*rows, {"said": "C", "who": "x"}, {"said": "D", "who": "x"}))
    comments = {"row": {"id": "row"}, "post": "${post}", "reply": {"id": "indent"}, "key": ["creator_name", "content"]}
    steps = [
        {"read_post": {"key": "url", "read": {"url": {"value": "${target_link}"}, "liked": {"id": "likes"}}}},
        {"read_comments": comments | {"read": {"content": {"id": "said"}, "creator_name": {"id": "who"}}}},
    ]
    task = task_for({"for_each_target": {"steps": steps}}, platform="dy", mode="post", comment_limit=3)
    task_editing.add_targets(task, "7600000000000001002\n7600000000000002003")
    task_editing.change_target(task.targets.last(), enabled=False, label="")

    assert finished(task).status == "success"
    assert task.posts.values_list("key", "liked").get() == ("7600000000000001002", 15_000)
    said = {comment.content: comment for comment in task.comments.filter(post_key="7600000000000001002")}
    assert {text: comment.parent_key for text, comment in said.items()} == {"A": "", "B": said["A"].key, "C": ""}


def test_a_job_that_runs_by_itself_names_its_task_and_a_vague_date_is_no_key(fleet):
    fleet.add().show(screen({"name": "Dated", "day": "2026-01-05"}, {"name": "Vague", "day": "3天前"}))
    task = add_task("demo")
    read = {"title": {"id": "name"}, "published_at": {"id": "day"}}
    step = {"read_posts": {"task": task.name, "row": {"id": "row"}, "key": list(read), "read": read}}

    fleet.run(load({"name": "Own", "steps": [step]}))
    scheduler.tick()

    run = task.runs.get()
    assert (run.trigger, run.status, task.posts.get().title) == ("job", "partial", "Dated")
    assert "no fixed date" in str(run.reason)


def test_a_screen_without_the_key_fails_the_run_with_the_phone_and_the_cause(fleet):
    fleet.add(name="Left")
    task = task_for({"read_post": {"key": "title", "read": {"title": {"id": "nothing"}}}})

    run = finished(task)

    assert (run.status, [kind for kind, _ in events(task)]) == ("failed", ["run_failed"])
    assert str(run.reason).startswith("Left: ")
    assert "title is not on the screen" in str(run.reason)


def test_a_job_that_takes_too_long_is_stopped(fleet):
    fleet.add()
    task = task_for({"wait": 600}, timeout=60)
    task_editing.run_now(task), scheduler.tick()

    task.runs.update(started_at=clock.now() - timedelta(seconds=61))
    scheduler.tick()

    fleet.settle(task.job)
    assert (task.runs.get().status, task.job.runs.get().status) == ("timeout", "stopped")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "key: This is required"),
        ({"key": "liked"}, "is not one of"),
        ({"key": "url"}, "must say where it is"),
        ({"key": "published_at"}, "needs one of"),
        ({"key": "title", "read": {"title": {"id": "a", "index": 0}}}, "can't have “index”"),
        ({"key": "title", "read": {"title": {"value": "same"}}}, "must be read from the row"),
    ],
)
def test_a_list_needs_a_stated_key_that_is_no_position(db, keys, cause):
    step = {"row": {"id": "row"}, "read": {"title": {"id": "a"}, "published_at": {"id": "b"}}} | keys

    with pytest.raises(InvalidJob, match=cause):
        load({"name": "Bad", "steps": [{"read_posts": step}]})
