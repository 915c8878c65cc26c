"""Wait for a job's runs to end, retries and handovers included."""

import time
from collections.abc import Iterator

from backup import maintenance
from core import clock
from core.db.executor import retry_on_database_error
from core.models import Worker
from core.phrases import UserError, phrase
from core.worker.services import worker_is_expected
from devices.models import Device
from jobs.models import Job, Run

POLL_SECONDS = 0.05
# Long enough for `serve` to replace a worker that died.
NO_WORKER_SECONDS = 20


def worker_is_alive() -> bool:
    return Worker.objects.alive(clock.now()).exists()


def unfinished_counts(job: Job) -> Iterator[int]:
    """Yield how many runs are left, again and again, until none is."""
    heard = time.monotonic() - (0 if worker_is_expected() else NO_WORKER_SECONDS / 2)
    while left := retry_on_database_error(job.runs.unfinished().count):
        yield left
        retry_on_database_error(maintenance.refuse_if_active)
        retry_on_database_error(_raise_if_only_reserved_phones_remain, job)
        if retry_on_database_error(worker_is_expected):
            heard = time.monotonic()
        elif time.monotonic() - heard > NO_WORKER_SECONDS:
            raise UserError(phrase("No worker is running. Start “autocontrol serve”: the runs stay queued for it."))
        time.sleep(POLL_SECONDS)


def _raise_if_only_reserved_phones_remain(job: Job) -> None:
    held = job.runs.filter(status=Run.Status.QUEUED, device__in=Device.objects.reserved()).select_related("device")
    if (run := held.first()) and not job.runs.unfinished().exclude(pk__in=held.values("pk")).exists():
        reason = run.device.reservation
        raise UserError(phrase("%(phone)s: %(reason)s Its run stays queued.", phone=run.device, reason=reason))


def last_runs(job: Job, started: list[Run]) -> list[Run]:
    """Return each phone's last run, of `started` and those that followed from them."""
    if not started:
        return []
    followed = job.runs.filter(pk__gt=started[-1].pk) | job.runs.filter(pk__in=[run.pk for run in started])
    ids = [run.pk for run in followed.latest_by_device().values()]
    return list(job.runs.filter(pk__in=ids).select_related("device", "job").order_by("device"))
