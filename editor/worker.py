"""Run the worker service that ends the trials of lost workers."""

from core.db import executor
from core.worker import services
from core.worker.lookout import Watch
from core.worker.services import WorkerContext
from editor.inspector import phone_apps, snapshots  # noqa: F401  Importing these registers their device operations.
from editor.models import Trial
from editor.trials import ending, performing, rehearsal_runner  # noqa: F401

POLL_SECONDS = 1


@services.register
def serve(worker_context: WorkerContext) -> None:
    watch = Watch(lambda until: [Trial.objects.unfinished(), services.workers_just_gone()], POLL_SECONDS)
    while not worker_context.lookout.wait(watch):
        executor.call(ending.end_orphans)
