"""Run the collector program that the operator has named in the environment, and read the files that it leaves."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from core import clock
from core.db.executor import retry_on_database_error
from core.phrases import Phrase, UserError, phrase
from core.worker.lookout import Watch
from core.worker.services import WorkerContext
from monitor import task_editing
from monitor.ingest import task_runs
from monitor.models import TaskRun
from monitor.models.task import Source, Status
from monitor.sources import files, keeper

VARIABLE = "AUTOCONTROL_COLLECTOR"
POLL_SECONDS = 0.1
BEAT_SECONDS = 10
_FOLDER = ".collector-"


def is_set() -> bool:
    return bool(os.environ.get(VARIABLE, "").strip())


def serve(worker_context: WorkerContext) -> None:
    """Do one collector run at a time on each host: a collector usually has one browser and one sign-in."""
    for left_by_a_killed_worker in settings.DATA_DIR.glob(f"{_FOLDER}*"):
        shutil.rmtree(left_by_a_killed_worker, ignore_errors=True)
    if not is_set():
        worker_context.ending.wait()
    watch = Watch(lambda until: [TaskRun.objects.queued().filter(source=Source.COLLECTOR)], 1)
    while not worker_context.lookout.wait(watch):
        run_next(worker_context.ending)


def run_next(ending: threading.Event) -> TaskRun | None:
    run = retry_on_database_error(TaskRun.objects.queued().filter(source=Source.COLLECTOR).order_by("pk").first)
    if not run or not task_runs.begin(run):
        return None
    with tempfile.TemporaryDirectory(prefix=_FOLDER, dir=settings.DATA_DIR, ignore_cleanup_errors=True) as name:
        output = Path(name, "output")
        output.mkdir()
        try:
            status, reason = _collect(run, output, ending)
            # What was written before a failure is as good as any.
            with suppress(task_runs.NothingToRead):
                task_runs.store_all(run, files.read(files.find([output]), run.task.platform))
        except UserError as problem:
            status, reason = Status.FAILED, problem.phrase
    return task_runs.finish(run, status, reason)


def _collect(run: TaskRun, output: Path, ending: threading.Event) -> tuple[Status | None, Phrase | None]:
    log = output.with_name("log")
    started = heard = time.monotonic()
    with _supervised(_command(run, output), log) as process:
        while process.poll() is None:
            if time.monotonic() - started > run.task.timeout:
                return Status.TIMEOUT, phrase("The collector was ended after %(seconds)s s.", seconds=run.task.timeout)
            if ending.wait(POLL_SECONDS):
                return Status.INTERRUPTED, phrase("Its worker was stopped.")
            if time.monotonic() - heard > BEAT_SECONDS:
                heard = time.monotonic()
                if not retry_on_database_error(
                    TaskRun.objects.unfinished().filter(pk=run.pk).update, heard_at=clock.now()
                ):
                    return Status.INTERRUPTED, phrase("Its worker was given up.")
    code = process.returncode
    TaskRun.objects.filter(pk=run.pk).update(exit_code=code)
    if code == 0:
        return None, None
    # Windows reports a crash as a large number, which is known by its hexadecimal form.
    shown = f"0x{code:08X}" if code > 0xFFFF else code
    return Status.FAILED, phrase("The collector ended with code %(code)s. %(said)s", code=shown, said=_last_line(log))


def _command(run: TaskRun, output: Path) -> list[str]:
    """Build the command line. It is split before it is filled in, so no target can become an argument of its own."""
    task, targets = run.task, task_editing.enabled_targets(run)
    values = {
        "platform": task.platform,
        "mode": run.mode,
        "window": task.window_size,
        "comment_limit": run.comment_limit,
    }
    listed = [{"id": target.key, "link": target.link, "label": target.label} for target in targets]
    task_file = output.with_name("task.json")
    task_file.write_text(json.dumps({"name": task.name, **values, "targets": listed}), encoding="utf-8")
    values |= {"output": output, "task_file": task_file, "ids": ",".join(target.key for target in targets)}
    values["links"] = ",".join(target.link or target.key for target in targets)
    words = shlex.shlex(os.environ[VARIABLE], posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""  # A backslash is part of a Windows path.
    try:
        command = [re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word) for word in words]
    except ValueError as error:
        raise UserError(phrase("%(variable)s can't be read: %(why)s", variable=VARIABLE, why=error)) from None
    if command[0].lower().endswith((".bat", ".cmd")):
        raise UserError(phrase("%(variable)s names a batch file, which Windows gives to a shell.", variable=VARIABLE))
    return command


@contextmanager
def _supervised(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Start the collector. Neither it nor a child of it outlives the block, or this process."""
    mark = uuid.uuid4().hex
    script = [sys.executable, "-P", keeper.__file__, mark]
    with subprocess.Popen(script, stdin=subprocess.PIPE, text=True, start_new_session=True) as keeping:
        process = _start(command, log, mark)
        try:
            print(process.pid, file=keeping.stdin, flush=True)
            yield process
        finally:
            keeping.communicate()
            process.kill()
            process.wait()


def _start(command: list[str], log: Path, mark: str) -> subprocess.Popen[bytes]:
    ours = ("AUTOCONTROL_", "DATABASE_URL", "DJANGO_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    try:
        with log.open("wb") as written:
            return subprocess.Popen(
                command,
                cwd=log.parent,
                env=inherited | {keeper.MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=written,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        raise UserError(phrase("The collector could not be started: %(why)s", why=error)) from None


def _last_line(log: Path) -> str:
    with log.open("rb") as written:
        written.seek(max(0, log.stat().st_size - 2000))
        return written.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
