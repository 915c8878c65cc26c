"""Carry out rollouts: one canary phone, then waves, with a thread and the lease for each phone."""

import logging
import threading
import time
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Min, QuerySet

from backup import maintenance
from core import clock
from core.db import executor
from core.models import Worker
from core.phrases import Phrase, UserError, joined, phrase
from core.worker.poller import Poller
from core.worker.services import WorkerContext
from devices import connections, driver
from devices.driver.package_manager import AppsUnreadable, read_traits
from devices.models import Device, Lease
from devices.models.device import FAILING
from library import notifications, preferences
from library.models import Install, Rollout
from library.packages import compatibility
from library.rollouts import delivery, holds, install_log, planning, plans

POLL_SECONDS = 0.25
PLAN_SECONDS = 2
MOST_AT_ONCE = 100
# A phone may go on with an install whose reply was lost. It gets this long before anybody looks, and for a large
# app, which it has to copy, verify and compile, as long again for each SETTLE_BYTES.
SETTLE_SECONDS = 20
SETTLE_BYTES = 100 * 2**20
RETRY_SECONDS = 5
MOST_SETBACKS = 3

_AWAY = (driver.Unreachable, driver.Unauthorized, driver.WrongPhone, driver.AdbMissing)
# These may pass by themselves, and are tried again MOST_SETBACKS times.
_SETBACKS = (driver.OutcomeUnknown, AppsUnreadable)

logger = logging.getLogger(__name__)


class Interrupted(UserError):
    pass


class Installer(Poller[Install]):
    def __init__(self, worker_context: WorkerContext) -> None:
        super().__init__(worker_context, POLL_SECONDS)
        self._install_ended = threading.Event()
        self._plans_are_stale, self._planned = False, 0.0

    def pending_work(self, until: datetime) -> list[QuerySet[Any]]:
        return [Rollout.objects.filter(state=Rollout.State.RUNNING), Install.objects.running()]

    def claim(self) -> list[Install]:
        return executor.call(_claim_installs, self.worker, MOST_AT_ONCE - len(self.active))

    def execute(self, install: Install) -> None:
        try:
            _execute(install, self.worker_context)
        finally:
            self._install_ended.set()

    def end_orphans(self) -> None:
        executor.call(_end_orphans, self.worker, set(self.active))

    def poll(self) -> None:
        super().poll()
        if self._plans_are_stale and time.monotonic() - self._planned > PLAN_SECONDS:
            executor.call(planning.refresh)
            self._plans_are_stale, self._planned = False, time.monotonic()

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self._plans_are_stale or self._install_ended.is_set()

    def sleep(self) -> None:
        """Wake as soon as an install ends, since the next wave may be waiting for it."""
        if self._install_ended.wait(self.poll_seconds):
            self._install_ended.clear()
            self._plans_are_stale = True


def serve(worker_context: WorkerContext) -> None:
    Installer(worker_context).run()


def _end_orphans(worker: Worker, active: set[int]) -> None:
    # An install with no rollout belongs to a job's step, and runs on that run's thread.
    for install in Install.objects.orphaned(worker, active).exclude(worker=worker, rollout=None):
        _finish(install, Interrupted(phrase("It was cut short, and may or may not have happened.")))


def _claim_installs(worker: Worker, threads: int) -> list[Install]:
    running = list(Rollout.objects.filter(state=Rollout.State.RUNNING).order_by("pk").values_list("pk", flat=True))
    taken: list[Install] = []
    if running and not maintenance.is_active():
        for rollout_id in running:
            if _ready(rollout_id, worker).exists():
                taken += _claim_wave(rollout_id, worker, threads - len(taken))
    return taken


def _ready(rollout_id: int, worker: Worker) -> QuerySet[Install]:
    phones = Device.objects.free_for(worker).on_host(worker.host).filter(enabled=True).exclude(state__in=FAILING)
    waiting = Install.objects.queued().filter(rollout=rollout_id, device__in=phones)
    return waiting.exclude(not_before__gt=clock.now())


@transaction.atomic
def _claim_wave(rollout_id: int, worker: Worker, threads: int) -> list[Install]:
    rollout = plans.find(rollout_id, lock=True)
    if rollout.state != Rollout.State.RUNNING or plans.void_if_grant_is_gone(rollout):
        return []
    # Phones go one at a time until one of them has really taken the change.
    size = preferences.WAVE_SIZE.get() if rollout.installs.filter(state=Install.State.DONE).exists() else 1
    if rollout.installs.running().exists():
        size -= rollout.installs.filter(wave=rollout.wave).count()
    else:
        rollout.wave += 1
    taken: list[Install] = []
    if min(size, threads) > 0:
        for install_id in _next_lines(rollout, worker):
            if _claim(install := Install.objects.select_related("device", "asset").get(pk=install_id), rollout, worker):
                taken.append(install)
            if len(taken) == min(size, threads):
                break
    if taken:
        rollout.save(update_fields=["wave"])
        install_log.publish(taken)
    return taken


def _next_lines(rollout: Rollout, worker: Worker) -> list[int]:
    """List the id of each free phone's first line. One that has failed goes last, so that another is the canary."""
    failed = set(rollout.installs.filter(state=Install.State.FAILED).values_list("device", flat=True))
    firsts = _ready(rollout.pk, worker).values_list("device").annotate(Min("pk"))
    return [pk for _has_failed, pk in sorted((phone in failed, pk) for phone, pk in firsts)]


def _claim(install: Install, rollout: Rollout, worker: Worker) -> bool:
    if not Lease.objects.take(
        install.device_id or 0, holder=install.lease_holder, worker=worker, purpose=rollout.title
    ):
        return False
    install.state, install.worker, install.wave, install.at = Install.State.WORKING, worker, rollout.wave, clock.now()
    install.save(update_fields=["state", "worker", "wave", "at"])
    return True


def _execute(install: Install, worker_context: WorkerContext) -> None:
    def checkpoint() -> None:
        if not worker_context.wait_for_heartbeat():
            raise Interrupted(phrase("It was cut short because its host is stopping."))

    def before_sending() -> None:
        if install.action == Install.Action.REPLACE and not install.sent:
            executor.call(holds.require_lasting_result, install)
        if not executor.call(install_log.still_claimed(install).update, sent=True, from_code=install.from_code):
            raise Interrupted(phrase("Its worker was given up."))
        install.sent = True

    outcome: UserError | bool
    try:
        assert install.device
        with connections.use(install.device, checkpoint) as phone:
            _fit_to_processor(install, phone)
            outcome = delivery.deliver(phone, install, before_sending) or install.sent
    except UserError as problem:
        outcome = problem
    except Exception as error:
        logger.exception("The install %s crashed", install.pk)
        outcome = UserError(phrase("An internal error, which the text log has in full: %(error)s", error=repr(error)))
    executor.call(_finish, install, outcome)


def _fit_to_processor(install: Install, phone: driver.Phone) -> None:
    """Take another file of the same release if the planned one does not fit, as on a phone that was never scanned."""
    if install.asset and install.asset.abis and len(files := executor.call(plans.alternatives_to, install.asset)) > 1:
        traits = read_traits(phone.read_only())
        if compatibility.incompatibility(install.asset, traits):
            install.asset = compatibility.best_build(files, traits)
            executor.call(
                install_log.still_claimed(install).update, asset=install.asset, subject=str(install.asset)[:320]
            )


@transaction.atomic
def _finish(install: Install, outcome: UserError | bool) -> None:
    rollout = Rollout.objects.select_for_update().filter(pk=install.rollout_id or 0).first()
    if not install_log.still_claimed(install).exists():
        return
    if isinstance(outcome, bool):
        install_log.end(install, Install.State.DONE if outcome else Install.State.UNCHANGED, Phrase())
    elif rollout and not rollout.finished_at and _is_transient(install, outcome):
        _requeue(install, outcome)
    elif install_log.end(install, Install.State.FAILED, outcome.phrase) and rollout:
        plans.note_failure(rollout, install)
        if getattr(outcome, "code", "") in delivery.NEEDS_WIPE:
            _ask_about_wiping(install, outcome.phrase, rollout)
    Lease.objects.release(install.device_id or 0, holder=install.lease_holder)
    if rollout:
        plans.finish_if_over(rollout)


def _is_transient(install: Install, problem: UserError) -> bool:
    is_setback = isinstance(problem, _SETBACKS) and install.setbacks < MOST_SETBACKS
    return is_setback or isinstance(problem, (*_AWAY, Interrupted))


def _requeue(install: Install, problem: UserError) -> None:
    settle = SETTLE_SECONDS * (1 + (install.asset.size if install.asset else 0) / SETTLE_BYTES)
    needs_time = install.sent or isinstance(problem, AppsUnreadable)
    seconds = settle if needs_time else 0 if isinstance(problem, Interrupted) else RETRY_SECONDS
    install_log.still_claimed(install).update(
        state=Install.State.WAITING,
        message=problem.phrase,
        wave=None,
        setbacks=install.setbacks + isinstance(problem, _SETBACKS),
        not_before=clock.now() + timedelta(seconds=seconds),
    )
    install_log.publish(Install.objects.filter(pk=install.pk))


def _ask_about_wiping(install: Install, why: Phrase, rollout: Rollout) -> None:
    install_log.withdraw_wipe_questions(Install.objects.filter(device=install.device_id, item=install.item))
    text = phrase(
        "%(app)s on %(phone)s: %(why)s Uninstalling signs out its accounts, and removes any second copy.",
        app=install.subject,
        phone=install.device,
        why=why,
    )
    if rival := holds.rival_of(install):
        warning = phrase("A subscription asks for %(app)s, which would then be held back on this phone.", app=rival)
        text = joined([text, warning])
    notifications.NEEDS_WIPE.open(str(install.pk), text, rollout.get_absolute_url())
