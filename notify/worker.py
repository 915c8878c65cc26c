"""Send the outbox. Each channel with something to send has a thread, so a slow one delays no other."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from core.db.executor import retry_on_database_error
from core.worker import services
from core.worker.poller import Poller
from core.worker.services import WorkerContext
from notify import delivery
from notify.models import Channel, Notice

POLL_SECONDS = 1.0


class ChannelPoller(Poller[Channel]):
    # A hanging chat service must not keep this worker from being known as gone.
    touches_phones = False

    def pending_work(self, until: datetime) -> list[QuerySet[Any]]:
        return [Notice.objects.filter(routed=False), Channel.objects.free(until).with_work()]

    def claim(self) -> list[Channel]:
        """Return the channels that are due. Each is claimed on its own thread, with a claim that expires by itself."""
        retry_on_database_error(delivery.route)
        return [Channel(pk=pk) for pk in retry_on_database_error(delivery.due_channels) if pk not in self.active]

    def execute(self, channel: Channel) -> None:
        retry_on_database_error(delivery.send_next, channel.pk)


@services.register
def send_alerts(worker_context: WorkerContext) -> None:
    ChannelPoller(worker_context, POLL_SECONDS).run()
