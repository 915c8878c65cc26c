"""Real threads on real connections."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction

from core.phrases import verbatim
from core.worker.services import WorkerContext
from notify import delivery, inbox, worker
from notify.inbox import AlreadyClosed, Choice, Kind
from notify.models import InboxItem, Message, Notice
from tests.notify.stand_ins import Feishu, WeCom
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database]


def at_once(work, count=8):
    barrier = threading.Barrier(count)

    def run(number):
        try:
            barrier.wait()
            return work(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_transactions_that_emit_the_same_keys_all_end_well_and_each_key_is_sent_once(connect, time, failed):
    wecom = connect(WeCom)

    @transaction.atomic
    def emit(number):
        failed.emit(f"own {number}", verbatim("own"))
        # In different orders, and some undone: both deadlock on a unique index.
        for key in range(5):
            failed.emit(f"shared {(key + number) % 5}", verbatim("shared"))
        transaction.set_rollback(number < 3)

    at_once(emit)
    at_once(lambda _: delivery.route())
    time.run(5)
    assert Notice.objects.count() == 10
    assert "own ×5" in wecom.said
    assert "shared ×5" in wecom.said


def test_a_cause_opened_and_closed_from_all_sides_never_has_two_open_items():
    kind = Kind("sample", label="Sample", permission="auth.view_user")

    def churn(number):
        most = 0
        for _ in range(10):
            with transaction.atomic():
                kind.open("cause", verbatim("text"))
            most = max(most, InboxItem.objects.open().count())
            with transaction.atomic():
                kind.close("cause")
        return most

    assert max(at_once(churn)) == 1


def test_people_who_settle_at_once_run_the_handler_once():
    handled = []
    kind = Kind("sample", label="Sample", permission="auth.view_user", choices=[Choice("yes", "Yes", handled.append)])
    kind.open("cause", verbatim("text"))
    item = InboxItem.objects.get()

    def settle(number):
        try:
            return bool(inbox.settle(item, "yes"))
        except AlreadyClosed:
            return False

    assert sum(at_once(settle)) == len(handled) == 1


def test_hosts_that_work_at_once_send_each_alert_once(connect, time, failed):
    wecom = connect(WeCom)
    for number in range(20):
        failed.emit(str(number), verbatim(f"<{number}>"))
    time.skip(5)

    def work(number):
        delivery.route()
        delivery.send_next(wecom.channel.pk)

    at_once(work)
    assert (wecom.requests, wecom.said.count("＜")) == (1, 20)


def test_a_channel_that_hangs_delays_no_other(connect, failed, monkeypatch):
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(delivery, "QUIET", timedelta(0))
    monkeypatch.setattr("notify.senders.base.TIMEOUT_SECONDS", 120)
    slow, quick = connect(Feishu), connect(WeCom)
    slow.answering.clear()
    worker_context = WorkerContext()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(at_once, lambda _: worker.send_alerts(worker_context), 1)
        try:
            failed.emit("1", verbatim("news"))
            wait_until(lambda: slow.requests and quick.texts, "both channels to be tried")
            assert Message.objects.get(channel=slow.channel).attempts == 0
        finally:
            worker_context.ending.set()
            running.result()
            slow.answering.set()
            wait_until(lambda: not any(thread.name.startswith("channel-") for thread in threading.enumerate()))
