"""Register the services that run in every host's worker."""

from core.worker import services
from jobs.runner import dispatcher
from jobs.scheduling import scheduler

services.register(dispatcher.serve)
services.register(scheduler.serve)
