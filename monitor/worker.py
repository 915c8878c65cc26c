"""Register the services that run in every host's worker."""

from functools import partial

from core.db import executor
from core.worker import services, timers
from monitor import scheduler
from monitor.sources import collector

timers.register(
    partial(executor.retry_on_database_error, scheduler.tick), every_seconds=1, pending_work=scheduler.pending_work
)
services.register(collector.serve)
