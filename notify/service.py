"""The service that empties the outbox. A channel with something to send has a thread, so a slow one delays no other."""

import threading

from django.db import connection

from core.database import patiently
from core.services import Shift
from notify import delivery

POLL_SECONDS = 1.0


def send_alerts(shift: Shift) -> None:
    turns: dict[int, threading.Thread] = {}
    # Turns are not waited for at the end: a hanging chat service must not keep this worker from being known as gone.
    while not shift.ending.is_set():
        patiently(delivery.route)
        turns = {channel: thread for channel, thread in turns.items() if thread.is_alive()}
        for channel in set(patiently(delivery.due_channels)) - turns.keys():
            turns[channel] = threading.Thread(target=_turn, args=[channel], name=f"channel-{channel}", daemon=True)
            turns[channel].start()
        shift.ending.wait(POLL_SECONDS)


def _turn(channel_id: int) -> None:
    try:
        patiently(delivery.take_turn, channel_id)
    finally:
        connection.close()
