import threading
from types import SimpleNamespace

import pytest

from core.worker import services, timers
from core.worker.poller import Poller
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


class Listed(Poller):
    """Takes its items from a list. Each works until `release` is set."""

    orphan_check_seconds = -1

    def __init__(self, *ids, fresh=True):
        super().__init__(SimpleNamespace(worker=None, ending=threading.Event(), heartbeat_is_fresh=fresh), 0.01)
        self.queue, self.done, self.spared, self.release = list(ids), [], None, threading.Event()

    is_busy = True

    def pending_work(self, until):
        return []

    def claim(self):
        while self.queue:
            yield SimpleNamespace(pk=int(self.queue.pop(0)))

    def execute(self, item):
        self.release.wait()
        self.done.append(1 / item.pk)

    def end_orphans(self):
        self.spared = set(self.active)


@pytest.mark.parametrize(("touches_phones", "left"), [(True, [1]), (False, [])])
def test_no_work_on_a_phone_starts_without_a_fresh_heartbeat(touches_phones, left):
    poller = Listed(1, fresh=False)
    poller.touches_phones = touches_phones
    poller.release.set()

    poller.poll()

    assert poller.queue == left


def test_an_item_whose_thread_crashed_is_left_to_the_orphan_check():
    poller = Listed(0)
    poller.poll(), poller.poll()
    assert poller.spared == {0}

    poller.release.set()

    wait_until(lambda: poller.poll() or poller.spared == set(), "the thread's end")
    assert poller.done == []


def test_a_failed_poll_forgets_no_thread_and_the_end_waits_for_them():
    poller = Listed(1, "not a number", 2)
    service = threading.Thread(target=poller.run, daemon=True)
    service.start()
    wait_until(lambda: poller.spared == {1, 2}, "both threads")

    poller.worker_context.ending.set()
    service.join(0.1)
    assert service.is_alive()
    poller.release.set()
    service.join()

    assert sorted(poller.done) == [0.5, 1]


def test_one_apps_failing_or_slow_tick_stops_no_other_and_a_rare_tick_waits(transactional_db, monkeypatch):
    registered, called, usual_ran = [], [], threading.Event()
    services.load()
    monkeypatch.setattr(services, "register", registered.append)
    timers.register(lambda: 1 / 0, every_seconds=0)
    timers.register(usual_ran.wait, every_seconds=0)
    timers.register(lambda: called.append("rare"), every_seconds=3600)
    timers.register(lambda: called.append("usual") or usual_ran.set(), every_seconds=0.05)

    services.work(usual_ran.is_set, only=registered)

    assert set(called) == {"usual"}
