"""Register the services that run in every host's worker."""

from core.worker import services
from library.feeds import polling
from library.rollouts import installer, scanning

services.register(installer.serve)
services.register(scanning.serve)
services.register(polling.serve)
