"""Hold every job back: while a person has paused them, and from a restore until its report has been read.

A running restore is known by a lock and not by a row, so that one which is killed holds nothing back.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock, Timeout

from backup import hooks
from backup.models import Pause, Restore
from core import clock
from core.access import audit
from core.models import Worker
from core.phrases import Phrase, UserError, joined, phrase
from core.worker import services

STOP_WAIT_SECONDS = 60
_SERVER_LOCK = "CONCAT('restoring:', LEFT(DATABASE(), 50))"


@dataclass(frozen=True)
class Hold:
    """Why no job runs now, for banners, refusals and reports."""

    since: datetime
    by: str = ""
    note: str = ""
    is_restore: bool = False

    @property
    def reason(self) -> Phrase:
        time = f"{self.since.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
        if self.is_restore:
            return phrase("Jobs are paused after a restore, since %(time)s.", time=time)
        paused = phrase("All jobs are paused, by %(person)s since %(time)s.", person=self.by or "—", time=time)
        return joined([paused, phrase("They wrote: “%(note)s”.", note=self.note) if self.note else Phrase()])

    def refusal(self) -> UserError:
        if self.is_restore:
            cure = phrase("A superuser resumes them under Backups, or with `autocontrol restore --resume`.")
        else:
            cure = phrase("Press Resume at the top of any page, or run `autocontrol resume`.")
        return UserError(joined([self.reason, cure]))


def current_hold() -> Hold | None:
    """Return what holds jobs back, if anything does. A restore comes first, since fewer people can lift it."""
    if hold := restore_hold():
        return hold
    pause = Pause.objects.first()
    return Hold(pause.paused_at, pause.paused_by, pause.note) if pause else None


def restore_hold() -> Hold | None:
    """Return the hold of a restore that is running, or whose report is unread. Schedules stand still under it."""
    # In this order, because a restore writes its row before it lets go of the lock.
    if restore_is_running():
        return Hold(clock.now(), is_restore=True)
    since = Restore.objects.unacknowledged().values_list("restored_at", flat=True).first()
    return Hold(since, is_restore=True) if since else None


def is_active() -> bool:
    """Tell whether work on phones must wait."""
    return current_hold() is not None


def refuse_if_active() -> None:
    if hold := current_hold():
        raise hold.refusal()


@transaction.atomic
def resume(up_to: int) -> None:
    """Resume jobs: a person has read the reports of the restores up to this one."""
    if Restore.objects.unacknowledged().filter(pk__lte=up_to).update(resumed_at=clock.now()):
        for hook in hooks.resume_hooks:
            hook()
        audit.record(phrase("Resumed jobs after a restore"), "")


def restore_is_running() -> bool:
    if connection.vendor != "sqlite":
        return _query_flag(f"SELECT IS_USED_LOCK({_SERVER_LOCK})")
    # Trying the lock takes it for an instant, which another process would mistake for a restore: hence the marker.
    if not _marker_file().exists():
        return False
    try:
        with _file_lock(wait=0):
            _marker_file().unlink(missing_ok=True)
    except Timeout:
        return True
    return False


@contextmanager
def restoring() -> Iterator[None]:
    """Take the restore lock. While it is held, every host's services stop and stay stopped."""
    busy = UserError(phrase("Another restore is running."))
    if connection.vendor != "sqlite":
        if not _query_flag(f"SELECT GET_LOCK({_SERVER_LOCK}, 1)"):
            raise busy
        try:
            yield
        finally:
            _query_flag(f"SELECT RELEASE_LOCK({_SERVER_LOCK})")
        return
    lock = _file_lock(wait=1)
    try:
        lock.acquire()
    except Timeout:
        raise busy from None
    try:
        _marker_file().touch()
        yield
    finally:
        _marker_file().unlink(missing_ok=True)
        lock.release()


def wait_for_workers() -> None:
    """Wait until no worker may touch a phone. One whose heartbeat is stale is marked as lost."""
    deadline = time.monotonic() + STOP_WAIT_SECONDS
    while working := [worker for worker in Worker.objects.alive(clock.now()) if _may_be_running(worker)]:
        if time.monotonic() > deadline:
            raise UserError(phrase("The runs on %(host)s did not stop. Stop `serve` there.", host=working[0].host))
        time.sleep(0.1)
    Worker.objects.filter(lost_at=None).update(lost_at=clock.now())


def _may_be_running(worker: Worker) -> bool:
    return worker.host != settings.HOST_NAME or services.find_process(worker) is not None


def _query_flag(query: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return bool(cursor.fetchone()[0])


def _marker_file() -> Path:
    return Path(settings.DATA_DIR) / "run" / "restoring"


def _file_lock(wait: float) -> FileLock:
    return FileLock(_marker_file().with_suffix(".lock"), timeout=wait)
