"""Record the events, requests and check-ins that the phones saw."""

import time as clock
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar

T = TypeVar("T")


class Log(list[T]):
    """A list that keeps at least its newest `limit` entries, and never twice as many. 0 keeps none."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def add(self, entry: T) -> None:
        self.append(entry)
        if len(self) >= 2 * self.limit:
            del self[: len(self) - self.limit]


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    monotonic: float = field(default_factory=clock.monotonic, repr=False)
    time: float = field(default_factory=clock.time, repr=False)


@dataclass(frozen=True, slots=True)
class Checkin(Record):
    account: str
    serial: str
    note: str
    day: date


@dataclass(frozen=True, slots=True)
class Event(Record):
    """An input that took effect. `target` is a whole resource id, or a package; `text` its label or what was typed."""

    kind: str
    target: str = ""
    text: str = ""
    points: tuple[tuple[int, int], ...] = ()

    @property
    def name(self) -> str:
        return short_id(self.target)


@dataclass(frozen=True, slots=True)
class Request(Record):
    """A request to a phone.

    Kind `rpc` is a call to the on-phone server. Kind `shell` has its first program, and the line as one param.
    """

    kind: str
    method: str
    params: list[Any]
    target: str = ""
    is_tap: bool = False
    # How many calls came before it in its batch.
    position: int = 0

    @property
    def name(self) -> str:
        return short_id(self.target)


def short_id(resource_id: str) -> str:
    return resource_id.rpartition(":id/")[2]
