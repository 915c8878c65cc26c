"""A byte stream between a client and a service on a phone, whichever door it came through."""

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
        """Closes the stream and stops the service behind it."""
        self.close()
        if self.task:
            self.task.cancel()
