"""Register the services that run in every host's worker."""

from functools import partial

from core.db import executor
from core.worker import services, timers
from jobs.reports import summaries
from jobs.runner import dispatcher
from jobs.scheduling import scheduler

services.register(dispatcher.serve)
timers.register(partial(scheduler.tick, executor.call), every_seconds=0.5, pending_work=scheduler.pending_work)
# On its thread's own connection: boards take a while, and phones wait for the shared ones.
timers.register(partial(executor.retry_on_database_error, scheduler.Reviewer().review_next), every_seconds=30)
timers.register(partial(executor.retry_on_database_error, summaries.send_due), every_seconds=20)
