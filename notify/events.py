"""The events that channels can be told of. An app declares its own at the top level of its `notifications.py`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from core import clock
from core.phrases import Phrase
from notify.models import Notice, Severity
from notify.storing import digest, storable, storable_phrase

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

__all__ = ["Event", "Severity", "events", "label_of"]

events: dict[str, "Event"] = {}


@dataclass(frozen=True)
class Event:
    name: str
    label: "StrOrPromise"
    severity: str = Severity.WARNING

    def __post_init__(self) -> None:
        Severity(self.severity)
        if events.setdefault(self.name, self) is not self:
            raise ValueError(f"Two events are named {self.name!r}.")

    def emit(self, key: str, text: Phrase, link: str = "") -> bool:
        """Write to the outbox in the caller's transaction, unless this event has had `key`. True if it was new.

        It waits for no other transaction. Two that overlap may both hear True; channels are still told once.
        `link` is a path in the panel.
        """
        if self.has_had(key):
            return False
        Notice.objects.create(
            key=digest(self.name, key),
            event=self.name,
            severity=self.severity,
            text=storable_phrase(text),
            link=storable(link),
            created_at=clock.now(),
        )
        return True

    def has_had(self, key: str) -> bool:
        return Notice.objects.filter(key=digest(self.name, key)).exists()


def label_of(name: str) -> str:
    return str(events[name].label) if name in events else name
