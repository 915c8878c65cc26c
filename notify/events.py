"""Register events and write them to the outbox. An app declares its own in `notifications.py`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from core import clock
from core.phrases import Phrase
from notify.escaping import escape_phrase, for_storage, hash_key
from notify.models import Channel, Notice, Severity

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

# Those that a channel can choose, and those that are sent to one channel by name.
events: dict[str, "Event"] = {}
_addressed: dict[str, "Event"] = {}


@dataclass(frozen=True)
class Event:
    name: str
    label: "StrOrPromise"
    severity: str = Severity.WARNING
    is_addressed: bool = False

    def __post_init__(self) -> None:
        Severity(self.severity)
        if (_addressed if self.is_addressed else events).setdefault(self.name, self) is not self:
            raise ValueError(f"Two events are named {self.name!r}.")

    def emit(self, key: str, text: Phrase, link: str = "", *, owner: str = "", only_for_owner: bool = False) -> bool:
        """Write to the outbox in the caller's transaction, unless this event has had `key`. True if it was new.

        It waits for no other transaction. Two that overlap may both hear True; channels are still told once.
        `link` is a path in the panel. Give `owner` for what concerns one owner's accounts and names no other's.
        `only_for_owner` keeps it from the channels with no owners, where another alert tells them the same.
        """
        if self.was_emitted(key):
            return False
        self._write(key, text, link, owner=for_storage(owner), only_for_owner=only_for_owner)
        return True

    def send_to(self, channel: Channel, key: str, text: Phrase, link: str = "") -> None:
        """Write to the outbox for this channel alone, in the caller's transaction. The caller prevents repeats."""
        channel.deliveries.create(notice=self._write(key, text, link, routed=True))

    def _write(self, key: str, text: Phrase, link: str, **fields: object) -> Notice:
        return Notice.objects.create(
            key=hash_key(self.name, key),
            event=self.name,
            severity=self.severity,
            text=escape_phrase(text, for_storage),
            link=for_storage(link),
            created_at=clock.now(),
            **fields,
        )

    def was_emitted(self, key: str) -> bool:
        return Notice.objects.filter(key=hash_key(self.name, key)).exists()


def event_label(name: str) -> str:
    event = events.get(name) or _addressed.get(name)
    return str(event.label) if event else name
