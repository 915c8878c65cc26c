"""Run the panel's backups, previews and restores in the background.

Each task has a folder, and a process that outlives its request and the cluster.
"""

import json
import logging
import shutil
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from filelock import FileLock, Timeout
from pydantic import BaseModel

from backup import backup_store
from backup.format import writing
from backup.format.archive import open_archive
from backup.restore import applying, migrating, preview
from backup.restore.preview import Preview
from core.access import audit
from core.access.actors import Actor, Route, acting_as, current_actor
from core.phrases import NotFound, Phrase, UserError, phrase, verbatim

Verb = Literal["backup", "preview", "restore"]

EXPIRY_SECONDS = 30 * 60
START_SECONDS = 60
MAX_UPLOAD_BYTES = 10**9

logger = logging.getLogger(__name__)


class TaskState(BaseModel):
    verb: Verb
    source: Path | None = None
    stage: Phrase = Phrase()
    finished: bool = False
    error: Phrase = Phrase()
    preview: Preview | None = None


class BackgroundTask:
    def __init__(self, token: str) -> None:
        self.token, self.folder = token, _root() / token

    @classmethod
    def new(cls) -> "BackgroundTask":
        task = cls(uuid.uuid4().hex)
        task.folder.mkdir(mode=0o700, parents=True)
        return task

    @classmethod
    def find(cls, token: str) -> "BackgroundTask":
        purge()
        if token.isalnum() and cls(token)._state_file.exists():
            return cls(token)
        raise NotFound(phrase("This upload has expired. Uploads are kept for 30 minutes."))

    def stage(self, upload: UploadedFile) -> Path:
        path = self.folder / "upload.zip"
        try:
            with path.open("wb") as file:
                file.writelines(upload.chunks())
        except OSError as error:
            shutil.rmtree(self.folder)
            raise UserError(phrase("Can't write %(path)s: %(cause)s", path=path, cause=error.strerror)) from error
        return path

    def start(self, state: TaskState, **options: Any) -> None:
        self.save(state)
        try:
            process = migrating.start_process(__name__, self.token, stdin=subprocess.PIPE)
        except OSError as error:
            raise UserError(phrase("The work could not be started: %(cause)s", cause=error)) from error
        # Through a pipe, so that the passphrase is on no disk and in no list of processes.
        request = json.dumps({"actor": current_actor().name, "options": options})
        threading.Thread(target=process.communicate, args=[request], daemon=True).start()

    def read(self) -> TaskState:
        abandoned = self.idle_seconds() > START_SECONDS and not self.is_running()
        state = TaskState.model_validate_json(self._state_file.read_bytes())
        if abandoned and not state.finished:
            state.finished, state.error = True, phrase("The work was cut short.")
        return state

    def save(self, state: TaskState) -> None:
        temporary = self.folder / "state.new"
        temporary.write_text(state.model_dump_json(), encoding="utf-8")
        for _ in range(50):
            with suppress(PermissionError):  # Windows replaces no file while a page is reading it.
                temporary.replace(self._state_file)
                return
            time.sleep(0.1)

    def idle_seconds(self) -> float:
        return time.time() - self.folder.stat().st_mtime

    def is_running(self) -> bool:
        try:
            with self.lock(wait=0):
                return False
        except Timeout:
            return True

    def lock(self, wait: float) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"), timeout=wait)

    @property
    def _state_file(self) -> Path:
        return self.folder / "state.json"


def purge() -> None:
    for task in [BackgroundTask(folder.name) for folder in _root().glob("*") if folder.is_dir()]:
        with suppress(OSError):
            if task.idle_seconds() > EXPIRY_SECONDS and not task.is_running():
                shutil.rmtree(task.folder)
                task.folder.with_suffix(".lock").unlink()


def main(token: str) -> None:
    task, request = BackgroundTask(token), json.load(sys.stdin)
    with task.lock(wait=1), acting_as(Actor(request["actor"], Route.PANEL)):
        state = task.read()
        if state.finished:  # A second click started this process, and the first has done the work.
            return

        def show(stage: Phrase) -> None:
            state.stage = stage
            task.save(state)

        try:
            _run(state, request["options"], show)
        except Exception as error:
            logger.exception("The %s failed", state.verb)
            state.error = error.phrase if isinstance(error, UserError) else verbatim(error)
        state.finished = True
        task.save(state)


def _run(state: TaskState, options: dict[str, Any], progress: writing.Progress) -> None:
    if state.source is None:
        path = backup_store.add(backup_store.Kind.MANUAL, writing.Options(**options), progress)
        audit.record(phrase("Made a backup"), path.name)
    elif state.verb == "preview":
        progress(phrase("Checking the backup"))
        with open_archive(state.source) as archive:
            summary = preview.build(archive)
            summary.changes = preview.describe_changes(archive, state.source, progress)
            state.preview = summary
    else:
        applying.restore(state.source, options["passphrase"], progress)


def _root() -> Path:
    return Path(settings.DATA_DIR) / "run" / "tasks"
