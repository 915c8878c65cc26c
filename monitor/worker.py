"""Register the services that run in every host's worker."""

from core.worker import services
from monitor import scheduler
from monitor.sources import collector

services.register(scheduler.serve)
services.register(collector.serve)
