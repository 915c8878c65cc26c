"""Make the running `serve` follow what the panel and the commands ask of it: to share, not to share, or to stop."""

import logging
import time
from dataclasses import replace

from autocontrol.serving import running, sharing
from autocontrol.serving.address import AUTOMATIC
from autocontrol.serving.supervisor import Supervisor

CHECK_SECONDS = 1.0
# The page that asked has to reach the browser before the web server goes away.
GRACE_SECONDS = 2.0

logger = logging.getLogger(__name__)


def follow(supervisor: Supervisor, server: running.Server) -> None:
    """Run until the supervisor stops."""
    host = supervisor.address.host if supervisor.address else ""
    while not supervisor.stopping:
        time.sleep(CHECK_SECONDS)
        try:
            if running.STOP_REQUEST.exists():
                time.sleep(GRACE_SECONDS)
                supervisor.stop()
            elif server.bind == AUTOMATIC and sharing.wanted_host() != host:
                time.sleep(GRACE_SECONDS)
                host = sharing.wanted_host()
                _listen_on(host, supervisor, server)
        except OSError:
            logger.exception("A switch could not be followed")


def _listen_on(host: str, supervisor: Supervisor, server: running.Server) -> None:
    assert supervisor.address
    if host != supervisor.address.host:
        supervisor.move_web(replace(supervisor.address, host=host))
    server.listening, server.sharing_failed = str(supervisor.address), supervisor.address.host != host
    server.save()
