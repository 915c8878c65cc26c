"""Register the services that run in every host's worker."""

from core import startup
from core.worker import services
from devices import connections, scrcpy
from devices.discovery import worker as discovery
from devices.health import leftover_servers
from devices.health import worker as health
from devices.tasks import worker as tasks
from devices.wall import camera, control  # noqa: F401

# An operation registers itself as its module is imported, and the worker must know them all.
startup.discover("operations")

services.register(connections.close_idle)
services.register(tasks.serve)
services.register(health.serve)
services.register(camera.serve)
services.register(scrcpy.close_unreserved)
services.register(leftover_servers.serve)
services.register(discovery.track)
services.register(discovery.identify_queued)
services.register(discovery.scan)
