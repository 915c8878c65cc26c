"""Ping an outside monitor while all is well. A system that is down can't send an alert, but its silence can."""

import logging
from datetime import timedelta

from core import clock
from core.monitoring import health
from notify.models import Notice
from notify.preferences import HEARTBEAT_URL
from notify.senders.base import Destination, NotSent, check_status, request

STUCK = timedelta(minutes=2)

logger = logging.getLogger(__name__)


def beat() -> None:
    url = HEARTBEAT_URL.get()
    if not url or not _all_is_well():
        return
    try:
        status, headers, _ = request(Destination(url))
        check_status(status, headers)
    except NotSent as failure:
        logger.warning("The heartbeat was not taken: %s", failure)


def _all_is_well() -> bool:
    stuck = Notice.objects.filter(routed=False, created_at__lt=clock.now() - STUCK)
    return all(health.report().values()) and not stuck.exists()
