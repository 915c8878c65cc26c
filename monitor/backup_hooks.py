"""Interrupt a restored backup's unfinished runs, whose processes no longer exist."""

from collections.abc import Iterator

from backup import hooks
from core import clock
from core.phrases import phrase
from monitor.models import TaskRun
from monitor.models.task import Status

hooks.preview_edits("monitor.Task", "monitor.Target", "monitor.Tag")
hooks.preview_history("monitor.TaskRun", "queued_at")


@hooks.around_restore
def end_runs(restoring: hooks.RestoreContext) -> Iterator[None]:
    yield
    reason = phrase("It was unfinished in the backup that was restored.")
    TaskRun.objects.unfinished().update(status=Status.INTERRUPTED, reason=reason, finished_at=clock.now())
