"""django-q2's database queue, with two lines: the site's, which any host serves, and this host's own."""

import logging
import time

from django.conf import settings
from django.db import Error, connection
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.models import OrmQ

from autocontrol.serving import signs

HOST_QUEUE = f"host:{settings.HOST_NAME}"

logger = logging.getLogger(__name__)


class Broker(ORM):
    def dequeue(self) -> list[tuple[None, str]]:
        # Pausing first also gives the last task handed out the time to show as busy.
        time.sleep(Conf.POLL)
        try:
            return self._take()
        except Error as error:  # Left to django-q2, this costs ten seconds.
            logger.warning("The task queue can't be read: %s", error)
            connection.close()
            time.sleep(1)
            return []

    def _take(self) -> list[tuple[None, str]]:
        if not OrmQ.objects.exists():
            return []
        # Short tasks wait in the database for a worker of their own, so the host's tasks never wait behind them.
        has_room = signs.count_busy() < settings.SHORT_TASK_WORKERS
        messages = self.get_connection()
        message = messages.filter(key__in=[HOST_QUEUE, self.list_key] if has_room else [HOST_QUEUE]).first()
        # Deleted as it is taken: the stock broker delivers a task again whenever it outlasts `retry`.
        if message and messages.filter(pk=message.pk).delete()[0]:
            return [(None, message.payload)]
        return []
