import json

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from core.phrases import Phrase, verbatim
from monitor import change_log, labels, task_editing
from monitor.ingest import reparsing, task_runs
from monitor.ingest.records import FIELDS, Reader, Record
from monitor.models import Alias, Creator, Post, Snapshot, Tag, Tagging
from monitor.preferences import CHANGE_AMOUNT, CHANGE_PERCENT
from notify import rendering
from notify.models import Channel, Notice
from tests.core.walk import undone
from tests.monitor.conftest import add_task, at, comment, events, post, push, write_lines

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]


def stored(task):
    posts = task.posts.order_by("key").values("key", "title", "liked", "first_seen_at", "observed_at", "trail")
    snapshots = Snapshot.objects.filter(post__task=task).values_list("post__key", "observed_at", "raw_liked")
    return list(posts), sorted(snapshots), sorted(task.comments.values_list("key", "liked", "first_seen_at"))


def test_three_rounds_give_exactly_the_expected_events_and_messages():
    task = add_task(name="Watch", notify_new_posts=True)

    baseline = push(task, post("a", "100"), post("b", "1.2万"), post("c", "10万+"), comment("old", "a"))
    assert (baseline.status, baseline.is_baseline, events(task), Notice.objects.count()) == ("success", True, [], 0)

    growth = push(
        task,
        *(post("a", "300", 24), post("b", "1.3万", 24), post("c", "25万", 24), post("d", "1", 24)),
        comment("old", "a", 24),
        comment("fresh", "a", 24, published_at=at(12).isoformat()),
        comment("dug-up", "a", 24, published_at=at(-12).isoformat()),
    )
    empty = push(task)

    assert (growth.is_baseline, growth.posts, growth.new_posts, growth.comments, growth.new_comments) == (0, 4, 1, 3, 2)
    signed_out = "Nothing came, though it did before. Check that the collector or the phone is signed in."
    assert (empty.status, str(empty.reason)) == ("failed", signed_out)
    assert events(task) == [
        ("metric_delta", "“Title a”: Likes 100 → 300"),
        ("new_note", "New post by Me: Title d"),
        ("new_comment_posted", "New comment on “Title a”: Said fresh"),
        ("new_comment_seen", "Comment first seen on “Title a”: Said dug-up"),
        ("suspected_auth_failure", signed_out),
    ]
    assert [event.severity for event in task.events.order_by("pk")] == ["info"] * 4 + ["error"]
    assert change_log.unread_count(task.events.all()) == 5
    assert rendering.digest_texts(Channel(service="webhook"), list(Notice.objects.order_by("pk"))) == [
        f"[AutoControl] 2 alerts\nA monitor may be signed out (1)\n• Watch: {signed_out}\n"
        "New post (1)\n• Watch: New post by Me: Title d"
    ]


def test_by_default_channels_hear_of_failures_only_and_once_for_each_spell(task):
    push(task, post("a", 1))
    push(task, post("a", 900, 1), post("b", 1, 1))
    push(task), push(task)
    push(task, post("a", 901, 2))
    push(task)

    assert [notice.event for notice in Notice.objects.all()] == ["suspected_auth_failure"] * 2


def test_an_empty_first_run_is_no_baseline(task):
    first, second = push(task), push(task, post("a", 1))

    assert (first.is_baseline, second.is_baseline) == (False, True)
    assert [kind for kind, _ in events(task)] == ["no_data_found"]


def test_a_flood_of_changes_is_cut_short_for_channels_but_not_in_the_feed(monkeypatch):
    monkeypatch.setattr(change_log, "MOST_ALERTS", 3)
    task = add_task(notify_new_posts=True)
    push(task, post("first", 1))

    push(task, *(post(str(number), 1) for number in range(9)))

    assert (task.events.count(), Notice.objects.count()) == (9, 4)
    assert "more changes" in str(Notice.objects.latest("pk"))


readings = st.lists(st.tuples(st.sampled_from("aAb"), st.integers(0, 20)), min_size=1, max_size=20, unique=True)


@settings(max_examples=15)
@given(readings, st.randoms(), st.integers(1, 6))
def test_any_order_any_batches_and_any_repeats_store_the_same(readings, random, size):
    lines = [post(key, hour * 7, hour, title=f"{key} at {hour}") for key, hour in readings]
    lines += [comment(key, "a", hour, liked=hour) for key, hour in readings]
    with undone():
        in_order, shuffled = add_task(), add_task()
        push(in_order, *lines)
        random.shuffle(lines)
        for start in range(0, len(lines), size):
            push(shuffled, *lines[start : start + size])
        count = shuffled.events.count()
        again = push(shuffled, *lines)

        assert stored(shuffled) == stored(in_order)
        assert (again.new_snapshots, again.new_comments, shuffled.events.count()) == (0, 0, count)


def test_older_data_fills_the_history_and_overwrites_nothing(task):
    push(task, post("a", 900, 5, title="Edited"))
    push(task, post("a", 10, 1, title="Original"))

    (held,) = task.posts.all()
    assert (held.title, held.liked, held.first_seen_at, held.snapshots.count()) == ("Edited", 900, at(1), 2)
    assert events(task) == []


def test_records_with_no_time_count_only_when_they_say_something_new(task):
    for liked in (1, 1, 2):
        push(task, {"post_id": "a", "liked": liked}, {"creator_id": "me", "fans": liked})

    assert (Snapshot.objects.count(), task.creator_snapshots.count()) == (2, 2)


def test_the_thresholds_are_settings(task):
    push(task, post("a", 1000))
    push(task, post("a", 1050, 1))
    CHANGE_PERCENT.set(0), CHANGE_AMOUNT.set(5)
    push(task, post("a", 1045, 2))

    assert [event.data for event in task.events.all()] == [{"liked": {"from": 1050, "to": 1045, "at_least": -5}}]


def test_a_failure_on_the_way_keeps_what_was_read_and_says_so(task, monkeypatch):
    monkeypatch.setattr(task_runs, "BATCH_SIZE", 1)

    def items():
        yield Reader("xhs", verbatim).record(post("a", 1))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        task_runs.ingest(task, items(), "command")

    assert (task.runs.get().status, task.runs.get().is_baseline, task.posts.count()) == ("interrupted", False, 1)


values = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.lists(st.integers()))


@settings(max_examples=60)
@given(st.lists(st.dictionaries(st.sampled_from(FIELDS), values, max_size=6), max_size=8))
def test_any_line_gives_a_record_that_can_be_stored_or_a_fault(lines):
    lines += [{"post_id": "a", **line} for line in lines] + [{"comment_id": "c\ud83d", "post_id": "a"}]
    with undone():
        assert all(isinstance(item, Record | Phrase) for item in Reader("xhs", verbatim).items(enumerate(lines)))
        assert push(add_task(), *lines).went_well


def test_a_douyin_profile_joins_its_posts_whichever_comes_first():
    video = {"aweme_id": "7600000000000001002", "user_id": "90000000000", "sec_uid": "MS4wLjABAAAAx", "nickname": "甲"}
    profile = {"user_id": "MS4wLjABAAAAx", "nickname": "甲", "fans": 45210, "videos_count": 64}
    for lines in ([video, profile], [profile, video]):
        task = add_task("douyin")
        for line in lines:
            push(task, line)

        creator = task.creators.get()
        assert (creator.posts.count(), creator.snapshots.get().fans) == (1, 45210)
        assert creator.url == "https://www.douyin.com/user/MS4wLjABAAAAx"


def test_aliases_and_tags_are_shared_by_tasks_and_outlive_them(task):
    other = add_task()
    push(task, post("a", 1), comment("c", "a")), push(other, post("a", 1))
    Tag.objects.create(name="Rival")
    labels.set_alias(task.posts.get(), "Watch this"), labels.set_alias(task.creators.get(), "Shop A")
    labels.set_tags(task.posts.get(), ["Rival"])

    task_editing.remove(task)

    assert [model.objects.count() for model in (Post, Snapshot, Creator, Alias, Tagging)] == [1, 1, 1, 2, 1]
    assert labels.aliases(other.platform, "post", ["a"]) == {"a": "Watch this"}


def test_a_new_tag_comes_last_even_after_one_was_deleted():
    first, _second = Tag.objects.create(name="b"), Tag.objects.create(name="c")
    first.delete()
    Tag.objects.create(name="a")

    assert list(Tag.objects.values_list("name", "position")) == [("c", 2), ("a", 3)]


def test_the_raw_text_can_be_parsed_again(task):
    push(task, post("a", "1.2万"))
    Snapshot.objects.update(liked=None), Post.objects.update(liked=1)

    assert reparsing.reparse(task) == 2
    assert Snapshot.objects.get().liked == Post.objects.get().liked == 12_000


def test_the_commands_add_ingest_and_list(tmp_path, capsys):
    def command(*arguments):
        call_command("monitor", *map(str, arguments), "--json")
        return json.loads(capsys.readouterr().out)

    added = command("add", "Shop", "--platform", "小红书", "--target", "5f" * 12)
    command("ingest", "Shop", write_lines(tmp_path / "1.jsonl", post("a", "1.2万", published_at=1787104800000)))
    run = command("ingest", "Shop", write_lines(tmp_path / "2.jsonl", post("b", None, 1), "{"))

    assert (added["platform"], added["notify_new_posts"], added["notify_failures"]) == ("xhs", False, True)
    assert (run["status"], run["faults"]) == (
        "partial",
        ["Line 2 of 2.jsonl was skipped: It is not a whole JSON record."],
    )
    assert [
        [row[name] for name in ("post_id", "published_at", "liked", "raw_liked")] for row in command("posts", "Shop")
    ] == [
        ["a", "2026-08-19T02:00:00Z", 12000, "1.2万"],
        ["b", None, None, ""],
    ]
    assert [event["type"] for event in command("events", "Shop", "--unread", "--mark-read")] == ["new_note"]
    assert command("events", "Shop", "--unread") == []
    with pytest.raises(CommandError, match="no file or folder"):
        command("ingest", "Shop", tmp_path / "nothing")
    with pytest.raises(CommandError, match="already exists"):
        call_command("monitor", "add", "Shop", "--platform", "dy")
