"""Calls that share a commit behave as if each had its own."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, OperationalError, connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from core.db import executor, group_commit
from core.worker import timeouts
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database, pytest.mark.slow]
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="A server groups its commits itself")


@pytest.fixture(autouse=True)
def _groups_of_any_length(monkeypatch):
    monkeypatch.setattr(group_commit, "LONGEST_SECONDS", 600)
    monkeypatch.setattr(group_commit, "SHORTEST_SECONDS", 600)


@pytest.fixture(autouse=True)
def _no_roles(transactional_db):
    Group.objects.all().delete()


def stored():
    return set(Group.objects.values_list("name", flat=True))


@contextmanager
def waiting_together(*works):
    """Yield the future of each work's `database.call`. On SQLite they queue, in order, behind one that waits."""
    queue, entered, go = executor._committer.waiting, threading.Event(), threading.Event()

    def call(work):
        with closing(connection):
            return work()

    with ThreadPoolExecutor(len(works) + 1) as pool:
        pool.submit(executor.call, lambda: (entered.set(), go.wait(60)))
        entered.wait(60)
        futures = []
        for work in works:
            futures.append(pool.submit(call, work))
            wait_until(lambda: connection.vendor != "sqlite" or len(queue) == len(futures), every=0.001)
        go.set()
        yield futures


def together(*works):
    with waiting_together(*(lambda work=work: executor.call(work) for work in works)) as futures:
        return [type(future.exception()) if future.exception() else future.result() for future in futures]


def write(name):
    return Group.objects.create(name=name).name


def raise_after_writing(name):
    write(name)
    raise ValueError


def fail_a_transaction(name):
    transaction.atomic(raise_after_writing)(name)


def roll_back_quietly(name):
    with transaction.atomic():
        write(name)
        transaction.set_rollback(True)


def fail_a_block_with_no_savepoint(name):
    write_once(f"{name} before")
    transaction.atomic(savepoint=False)(raise_after_writing)(name)


def write_once(name):
    with suppress(IntegrityError):
        write(name)


def write_twice(name):
    write(name)
    write_once(name)
    return write(f"{name} after")


@transaction.atomic
def point_at_nothing(name):
    """SQLite notices only at the commit."""
    Group.permissions.through.objects.create(group=Group.objects.create(name=name), permission_id=10**6)


def read(_name):
    return Group.objects.filter(name="nobody").exists()


KINDS = [
    *(write, raise_after_writing, fail_a_transaction, roll_back_quietly),
    *(fail_a_block_with_no_savepoint, write_twice, point_at_nothing, read),
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(KINDS), min_size=2, max_size=8))
def test_calls_together_return_raise_and_store_what_they_would_alone(kinds):
    works = [lambda kind=kind, name=str(number): kind(name) for number, kind in enumerate(kinds)]
    Group.objects.all().delete()
    alone = []
    for work in works:
        try:
            alone.append(work())
        except Exception as error:
            alone.append(type(error))
    expected = stored()
    Group.objects.all().delete()

    assert together(*works) == alone
    assert stored() == expected


def test_a_call_returns_only_once_another_connection_sees_its_write():
    def write_and_look(name):
        return executor.call(write, name) in stored()

    with waiting_together(*(lambda name=str(number): write_and_look(name) for number in range(20))) as futures:
        assert all(future.result() for future in futures)


@on_sqlite
def test_calls_that_wait_together_share_one_commit_and_none_returns_before_it():
    reached, go = threading.Event(), threading.Event()
    works = [lambda: write("a"), lambda: write("b"), stored, lambda: (reached.set(), go.wait(60))]

    with waiting_together(*(lambda work=work: executor.call(work) for work in works)) as futures:
        reached.wait(60)
        seen, returned = stored(), [future.done() for future in futures]
        go.set()

    assert (seen, returned) == (set(), [False] * 4)
    assert futures[2].result() == stored() == {"a", "b"}


@pytest.mark.parametrize("trouble", ["error", "lost connection", "rollback"])
def test_trouble_with_the_database_in_one_call_loses_no_write(trouble):
    tries = []

    @transaction.atomic
    def write_b():
        write("b")
        if len(tries) == 1 and trouble == "error":
            raise OperationalError("disk I/O error")

    def troubled():
        tries.append(1)
        connection.ensure_connection()  # This may be the first call on its thread of the pool.
        if len(tries) == 1 and trouble == "lost connection":
            connection.close()
        if len(tries) == 1 and trouble == "rollback":  # As SQLite does by itself when the disk is full.
            connection.connection.rollback()
        write_b()

    assert together(lambda: write("a"), troubled, lambda: write("c")) == ["a", None, "c"]
    assert stored() == {"a", "b", "c"}


def test_a_commit_hook_runs_once_before_its_call_returns():
    ran = []

    @transaction.atomic
    def work():
        transaction.on_commit(lambda: ran.append(write("hook")))
        write("a")

    executor.call(work)

    assert (ran, stored()) == (["hook"], {"a", "hook"})


@on_sqlite
def test_a_call_that_only_reads_does_not_wait_for_the_write_lock():
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")

        assert executor.call(stored) == set()


def test_a_lock_is_waited_for_longer_than_an_outage(monkeypatch):
    monkeypatch.setattr(executor, "RETRY_SECONDS", 0)
    setting = "PRAGMA busy_timeout" if connection.vendor == "sqlite" else "SET innodb_lock_wait_timeout"
    impatient, patient = f"{setting} = 0", f"{setting} = 30000"
    write("a")
    tries = []

    def rename():
        tries.append(1)
        connection.ensure_connection()
        connection.connection.cursor().execute(impatient)
        try:
            return transaction.atomic(Group.objects.update)(name="c")
        finally:
            connection.connection.cursor().execute(patient)

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        Group.objects.update(name="b")
        renamed = pool.submit(executor.call, rename)
        wait_until(lambda: len(tries) > 3 or renamed.done())

    assert (renamed.result(), stored()) == (1, {"c"})


@on_sqlite
def test_only_a_call_that_sits_on_the_write_lock_is_hung(monkeypatch):
    monkeypatch.setattr(group_commit, "HUNG_SECONDS", -1)

    def work():
        return stored(), executor.is_hung(), write("a"), executor.is_hung()

    assert executor.call(work) == (set(), False, "a", True)
    assert not executor.is_hung()


def test_waiting_for_the_database_uses_up_no_timeout(monkeypatch):
    skipped, monotonic = [0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + skipped[0])
    monkeypatch.setattr(timeouts, "_waited", timeouts._Waited())
    deadline = timeouts.now() + 600

    executor.call(skipped.insert, 0, 1000)
    assert timeouts.now() < deadline
    skipped[0] += 1000
    assert timeouts.now() > deadline
