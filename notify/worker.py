"""The service that empties the outbox. A channel with something to send has a thread, so a slow one delays no other."""

import threading

from django.db import connection

from core.db.executor import retry_on_database_error
from core.worker import services
from core.worker.services import WorkerContext
from notify import delivery

POLL_SECONDS = 1.0


@services.register
def send_alerts(worker_context: WorkerContext) -> None:
    turns: dict[int, threading.Thread] = {}
    # Turns are not waited for at the end: a hanging chat service must not keep this worker from being known as gone.
    while not worker_context.ending.is_set():
        retry_on_database_error(delivery.route)
        turns = {channel: thread for channel, thread in turns.items() if thread.is_alive()}
        for channel in set(retry_on_database_error(delivery.due_channels)) - turns.keys():
            turns[channel] = threading.Thread(target=_turn, args=[channel], name=f"channel-{channel}", daemon=True)
            turns[channel].start()
        worker_context.ending.wait(POLL_SECONDS)


def _turn(channel_id: int) -> None:
    try:
        retry_on_database_error(delivery.take_turn, channel_id)
    finally:
        connection.close()
