"""Carry bytes between a client and a service on a phone, through adbd or the simulated adb server."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(eq=False)
class Stream:
    reader: asyncio.StreamReader
    write: Callable[[bytes], None]
    close: Callable[[], None]
    over_network: bool
    task: asyncio.Task[object] | None = None

    def abort(self) -> None:
        """Close the stream and stop the service behind it."""
        self.close()
        if self.task:
            self.task.cancel()
