import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from core import changes
from core.models import Change
from core.worker import retention

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def ids_after(cursor):
    found, cursor = changes.read(cursor, 100)
    return [change.object_id for change in found], cursor


def closing(work, *arguments):
    try:
        return work(*arguments)
    finally:
        connection.close()


def test_a_client_follows_the_feed_from_now_on(api_client):
    client = api_client("read")
    changes.publish("run", 1)
    cursor = client.get("/api/changes/latest").json()["cursor"]
    changes.publish("run", 2, {"status": "failed"})

    page = client.get("/api/changes", {"cursor": cursor}).json()

    assert [(item["kind"], item["id"], item["data"]) for item in page["items"]] == [("run", "2", {"status": "failed"})]
    assert client.get("/api/changes", {"cursor": page["cursor"]}).json() == {"items": [], "cursor": page["cursor"]}


def test_a_row_that_appears_below_the_ids_already_read_is_not_skipped():
    Change.objects.create(pk=1000, at=timezone.now(), kind="run", object_id="quick", data={})
    _, cursor = ids_after(None)

    Change.objects.create(pk=999, at=timezone.now(), kind="run", object_id="slow", data={})

    assert ids_after(cursor)[0] == ["slow"]


@pytest.mark.skipif(
    connection.vendor == "sqlite", reason="SQLite has one writer at a time. Set DATABASE_URL to MariaDB."
)
@pytest.mark.django_db(transaction=True)
def test_a_transaction_that_commits_late_is_neither_skipped_nor_waited_for():
    published, may_commit = threading.Event(), threading.Event()

    @transaction.atomic
    def slow():
        changes.publish("run", "slow")
        published.set()
        may_commit.wait(60)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(closing, slow)
        published.wait(60)
        changes.publish("run", "quick")
        first, cursor = ids_after(None)
        may_commit.set()
        writer.result()

    assert (first, ids_after(cursor)[0]) == (["quick"], ["slow"])


@pytest.mark.django_db(transaction=True)
def test_readers_racing_with_writers_all_see_every_change_once_in_one_order(monkeypatch):
    monkeypatch.setattr(changes, "BATCH", 7)
    written = threading.Event()

    def write(writer):
        for number in range(15):
            with transaction.atomic():
                changes.publish("run", f"{writer}-{number}-a")
                changes.publish("run", f"{writer}-{number}-b")

    def follow():
        seen, cursor = [], None
        while True:
            was_written = written.wait(0.005)
            found, cursor = ids_after(cursor)
            seen += found
            if was_written and not found:
                return seen

    with ThreadPoolExecutor(7) as pool:
        readers = [pool.submit(closing, follow) for _ in range(3)]
        try:
            list(pool.map(closing, [write] * 4, range(4)))
        finally:
            written.set()

    first, *others = (reader.result() for reader in readers)
    assert len(first) == len(set(first)) == 120
    assert others == [first, first]


def test_a_cursor_that_the_purge_has_passed_is_told_so(api_client):
    client, start = api_client("read"), changes.latest()
    changes.publish("run", "old")
    Change.objects.update(at=timezone.now() - timedelta(days=8))
    up_to_date = changes.latest()
    changes.publish("run", "new")

    retention.purge()

    assert client.get("/api/changes", {"cursor": start}).status_code == 410
    assert client.get("/api/changes", {"cursor": 10**9}).status_code == 410
    assert ids_after(up_to_date)[0] == ids_after(None)[0] == ["new"]
