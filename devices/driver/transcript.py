"""Record what a thread sends to phones, and their raw replies. These hold secrets: see `devices.health.redaction`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

Kind = Literal["shell", "rpc"]


@dataclass
class Exchange:
    """A shell line or a request's body, and as much of the reply as came. `error` is why the rest did not."""

    kind: Kind
    sent: str | bytes
    reply: bytes = b""
    error: str = ""
    ms: int = 0


_exchanges: ContextVar[list[Exchange] | None] = ContextVar("exchanges", default=None)


@contextmanager
def recording() -> Iterator[list[Exchange]]:
    exchanges: list[Exchange] = []
    token = _exchanges.set(exchanges)
    try:
        yield exchanges
    finally:
        _exchanges.reset(token)


def last_was_shell() -> bool:
    """Tell whether the recording's latest exchange went through the shell, and not to the on-phone server."""
    return any(each.kind == "shell" for each in (_exchanges.get() or [])[-1:])


@contextmanager
def exchange(kind: Kind, sent: str | bytes) -> Iterator[Exchange]:
    """Time one exchange, whose `reply` the caller sets. It is kept only during a `recording`."""
    made, began = Exchange(kind, sent), time.monotonic()
    if (exchanges := _exchanges.get()) is not None:
        exchanges.append(made)
    try:
        yield made
    except Exception as error:
        made.error = str(error)
        raise
    finally:
        made.ms = round((time.monotonic() - began) * 1000)
