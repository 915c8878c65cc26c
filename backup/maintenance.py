"""Holds work back: all of it while a restore runs, and jobs until a person has seen the report.

A running restore is known by a lock and not by a row, so that one which is killed holds nothing back.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock, Timeout

from backup import hooks
from backup.models import Restore
from core import clock
from core.access import audit
from core.models import Worker
from core.phrases import UserError, phrase
from core.worker import services

STOP_WAIT_SECONDS = 60
_SERVER_LOCK = "CONCAT('restoring:', LEFT(DATABASE(), 50))"


def jobs_are_held() -> bool:
    # In this order, because a restore writes its row before it lets go of the lock.
    return restore_is_running() or Restore.objects.unseen().exists()


def refuse_while_held() -> None:
    if jobs_are_held():
        raise UserError(
            phrase(
                "Jobs are paused after a restore. A superuser resumes them under Backups, "
                "or with `autocontrol restore --resume`."
            )
        )


@transaction.atomic
def resume(up_to: int) -> None:
    """A person has seen the reports of the restores up to this one."""
    if Restore.objects.unseen().filter(pk__lte=up_to).update(resumed_at=clock.now()):
        for hook in hooks.resumptions:
            hook()
        audit.record(phrase("Resumed jobs after a restore"), "")


def restore_is_running() -> bool:
    if connection.vendor != "sqlite":
        return _ask_server(f"SELECT IS_USED_LOCK({_SERVER_LOCK})")
    # Trying the lock takes it for an instant, which another process would mistake for a restore: hence the sign.
    if not _sign().exists():
        return False
    try:
        with _file_lock(wait=0):
            _sign().unlink(missing_ok=True)
    except Timeout:
        return True
    return False


@contextmanager
def restoring() -> Iterator[None]:
    """While this lasts, every host's services wind down and stay down."""
    busy = UserError(phrase("Another restore is running."))
    if connection.vendor != "sqlite":
        if not _ask_server(f"SELECT GET_LOCK({_SERVER_LOCK}, 1)"):
            raise busy
        try:
            yield
        finally:
            _ask_server(f"SELECT RELEASE_LOCK({_SERVER_LOCK})")
        return
    lock = _file_lock(wait=1)
    try:
        lock.acquire()
    except Timeout:
        raise busy from None
    try:
        _sign().touch()
        yield
    finally:
        _sign().unlink(missing_ok=True)
        lock.release()


def wait_for_workers() -> None:
    """Return once no worker may touch a phone. One that is silent has lost that right, and is told so."""
    deadline = time.monotonic() + STOP_WAIT_SECONDS
    while working := [worker for worker in Worker.objects.alive(clock.now()) if _may_live(worker)]:
        if time.monotonic() > deadline:
            raise UserError(phrase("The runs on %(host)s did not stop. Stop `serve` there.", host=working[0].host))
        time.sleep(0.1)
    Worker.objects.filter(lost_at=None).update(lost_at=clock.now())


def _may_live(worker: Worker) -> bool:
    return worker.host != settings.HOST_NAME or services.find_process(worker) is not None


def _ask_server(question: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(question)
        return bool(cursor.fetchone()[0])


def _sign() -> Path:
    return Path(settings.DATA_DIR) / "run" / "restoring"


def _file_lock(wait: float) -> FileLock:
    return FileLock(_sign().with_suffix(".lock"), timeout=wait)
