"""Blank counts, rounds, spans and the baseline."""

import json
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from core import clock
from core.access import apikeys
from core.tabular import table_reader
from monitor.analytics import ranking, reports
from monitor.models import Post, Snapshot, Task
from notify.models import Notice
from tests.monitor.conftest import add_task, at, comment, events, post, push, read
from tests.monitor.test_pages import FORM, ROOT, text
from tests.support.fleet import load

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]

BLIND = "These counts can't be read: Likes. The last known ones are kept."


def card(client, task):
    return client.get(task.posts.get(key="a").get_absolute_url()).context["card"]


@pytest.mark.parametrize("blank", ["", None, "None", "赞", "#DIV/0!"])
def test_a_blank_replaces_no_count_and_the_next_rise_is_told(task, admin_client, blank):
    push(task, post("a", 100, saved=7))
    blind = push(task, post("a", blank, 1))
    push(task, post("a", blank, 2))

    assert task.posts.values_list("liked", "raw_liked", "saved", "viewed").get() == (100, "100", 7, None)
    assert list(Snapshot.objects.order_by("observed_at").values_list("liked", flat=True)) == [100, None, None]
    assert (blind.status, str(blind.reason), card(admin_client, task).is_stale) == ("partial", BLIND, True)
    assert [notice.event for notice in Notice.objects.all()] == ["counts_unreadable"]

    assert push(task, post("a", 900, 3)).status == "success"
    assert events(task)[-1] == ("metric_delta", "“Title a”: Likes 100 → 900")
    assert (str(card(admin_client, task).span), Task.objects.get().blind_to) == ("in 3 h", [])
    push(task, post("a", blank, 4))
    assert Notice.objects.count() == 2


def test_one_blank_among_counts_is_no_blindness_and_many_new_posts_with_none_are(task):
    push(task, post("a", 100), post("b", 5))

    assert push(task, post("a", "", 1), post("b", 6, 1)).status == "success"
    assert push(task, post("c", "", 2)).status == "success"
    assert str(push(task, *(post(str(n), "", 3) for n in range(5))).reason) == BLIND


def test_a_folder_that_is_read_again_is_judged_by_its_newest_lines(task):
    old = {"note_id": "a", "liked_count": "100", "last_modify_ts": str(at(0))}
    push(task, old)

    assert str(push(task, old, {"note_id": "a", "likes": "200", "last_modify_ts": str(at(24))}).reason) == BLIND


def test_comments_and_profiles_keep_their_counts_too(task, admin_client):
    def profile(fans, hour):
        return {"creator_id": "me", "fans": fans, "observed_at": str(at(hour))}

    push(task, post("a", 1), comment("c", "a", liked=5, replies=2), profile(4321, 0))
    push(task, comment("c", "a", 1, liked="", content=""), profile("", 1))

    assert task.comments.values_list("liked", "replies", "content").get() == (5, 2, "Said c")
    assert Task.objects.get().blind_to == ["comment.liked", "profile.fans"]
    assert "Fans 4,321" in text(admin_client, task.get_absolute_url())


def test_a_late_count_is_the_last_known_if_only_blanks_follow_it(task):
    push(task, post("a", 1), post("a", "", 9), post("b", 7), post("b", ""))
    push(task, post("a", 5, 4))

    assert dict(task.posts.values_list("key", "liked")) == {"a": 5, "b": 7}


@pytest.mark.parametrize("in_one_run", [True, False])
def test_growth_is_between_rounds_however_often_a_round_reads_the_post(task, admin_client, in_one_run):
    lines = [post("a", 100), post("a", 100, 0.1), post("a", 300, 24), post("a", 301, 24.1), post("a", "", 24.2)]
    for run in [lines] if in_one_run else [[line] for line in lines]:
        push(task, *run)
    push(task, *lines)

    shown = card(admin_client, task)
    assert (str(shown.growth), str(shown.span)) == ("+201", "in 24 h")


def test_two_lines_of_one_round_are_no_growth(task):
    push(task, post("a", 100), post("a", 105, 0.1))

    assert ranking.fastest_posts(task, at(-1)) == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_first_round_is_the_baseline_in_either_order(task, order):
    runs = [push(task, *lines) for lines in [[comment("c", "a", 0.1)], [post("a", 1), post("b", 1)]][::order]]
    assert ([run.is_baseline for run in runs], events(task)) == ([True, True], [])

    push(task, comment("d", "a", 24)), push(task, post("e", 1, 24))
    assert [kind for kind, _ in events(task)] == ["new_comment_seen", "new_note"]


def test_a_creators_very_first_post_is_new(task):
    push(task, {"creator_id": "me", "fans": 1, "observed_at": str(at(0))})
    push(task, post("a", 1, 24, published_at=str(at(12))))

    assert [kind for kind, _ in events(task)] == ["new_note"]


def test_growth_is_ranked_told_and_exported_over_its_true_span(task, set_clock, admin_client, capsys):
    set_clock(at(600))
    push(task, post("slow", 0), post("back", 0), post("fast", 0, 576), post("back", 5000, 580))
    push(task, post("slow", 1000, 600), post("fast", 500, 600), post("back", 5100, 600))
    expected = [["fast", 500, 24], ["back", 100, 20], ["slow", 1000, 600]]

    reports.send(task, "daily")
    assert "Likes +1,000 in 25 days: Title slow" in str(Notice.objects.get().text)
    url = f"{ROOT}{task.pk}/fastest/?days=1"
    assert "in 25 days" in text(admin_client, url)
    for kind in ("csv", "xlsx"):
        rows = table_reader.read(admin_client.get(f"{url}&as={kind}").getvalue(), [table_reader.Column("Post id")])
        assert [[row["Post id"], int(row["Growth"]), float(row["Hours between them"])] for row in rows] == expected
    call_command("monitor", "growth", task.name, "--days", "1", "--json")
    key = {"Authorization": f"Bearer {apikeys.create('k', ['read'])[1]}"}
    served = admin_client.get(f"/api/monitor/tasks/{task.pk}/growth?days=1", headers=key).json()
    for rows in (json.loads(capsys.readouterr().out), served):
        assert [[row["post_id"], row["growth"], row["hours"]] for row in rows] == expected


def test_a_reading_from_the_future_is_refused(task, set_clock):
    set_clock(at(2))

    run = push(task, post("a", 9, 10), post("a", 1, 1, published_at=str(at(999))))
    push(task, post("a", 2, 2))

    assert "2026-03-01 10:00 is in the future" in str(run.reason)
    assert task.posts.values_list("liked", "published_at").get() == (2, None)


def test_the_upgrade_brings_back_counts_that_were_blanked_or_hidden(task, set_clock):
    set_clock(at(0))
    push(task, post("a", 100), post("b", 1))
    set_clock(at(5))
    push(task, post("a", "", 5), post("b", 50, 5))
    Post.objects.filter(key="a").update(liked=None, raw_liked="")
    future = {"observed_at": at(10**6), "liked": 1, "raw_liked": "1"}
    Post.objects.filter(key="b").update(**future), Snapshot.objects.filter(liked=1).update(**future)
    Task.objects.update(observed_to=future["observed_at"])

    migration = import_module("monitor.migrations.0004_restore_hidden_counts")
    migration.restore(apps, SimpleNamespace(connection=connection))

    assert list(task.posts.order_by("key").values_list("raw_liked", "observed_at")) == [("100", at(5)), ("50", at(5))]
    assert (Snapshot.objects.count(), Task.objects.get().observed_to) == (4, at(5))


def test_new_posts_are_marked_and_can_be_listed_for_a_week(task, admin_client, set_clock):
    push(task, post("old", 1)), push(task, post("a", 1, 1))

    def found():
        return [each.post.key for each in admin_client.get(f"{task.get_absolute_url()}?new=1").context["found"]]

    assert (found(), card(admin_client, task).is_new) == (["a"], True)
    set_clock(clock.now() + timedelta(days=8))
    assert (found(), card(admin_client, task).is_new) == ([], False)


@pytest.mark.parametrize(("source", "keeps_schedule"), [("files", False), ("collector", True)])
def test_a_phone_task_can_be_switched_to_another_source(admin_client, source, keeps_schedule):
    task = add_task("dy", source="job", job=load({"name": "J", "steps": [{"wait": 1}]}), schedule={"every": 600})

    admin_client.post(f"{ROOT}{task.pk}/change/", FORM | {"source": source, "job": task.job_id, "minutes": "x"})

    task.refresh_from_db()
    assert (task.source, task.job, bool(task.schedule)) == (source, None, keeps_schedule)


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_an_export_has_headings_in_words_and_can_be_uploaded_again(task, admin_client, tmp_path, language):
    push(task, post("a", 12, saved=3))
    saved = admin_client.get(f"{ROOT}{task.pk}/export/", headers={"Accept-Language": language}).getvalue()
    (path := tmp_path / "posts.csv").write_bytes(saved)

    read(other := add_task(), path)

    assert b"_" not in saved.splitlines()[0]
    assert other.posts.values_list("key", "title", "liked", "saved").get() == ("a", "Title a", 12, 3)
