"""Run the worker service that ends the trials of lost workers."""

from core.db import executor
from core.worker import services
from core.worker.services import WorkerContext
from editor.inspector import phone_apps, snapshots  # noqa: F401  Importing these registers their device operations.
from editor.trials import ending, performing, rehearsal_runner  # noqa: F401

POLL_SECONDS = 1


@services.register
def serve(worker_context: WorkerContext) -> None:
    while not worker_context.ending.wait(POLL_SECONDS):
        executor.call(ending.end_orphans)
