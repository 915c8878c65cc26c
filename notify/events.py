"""Register events and write them to the outbox. An app declares its own in `notifications.py`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from core import clock
from core.phrases import Phrase
from notify.escaping import escape_phrase, for_storage, hash_key
from notify.models import Notice, Severity

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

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

    def emit(self, key: str, text: Phrase, link: str = "", *, owner: str = "", only_for_owner: bool = False) -> bool:
        """Write to the outbox in the caller's transaction, unless this event has had `key`. True if it was new.

        It waits for no other transaction. Two that overlap may both hear True; channels are still told once.
        `link` is a path in the panel. Give `owner` for what concerns one owner's accounts and names no other's.
        `only_for_owner` keeps it from the channels with no owners, where another alert tells them the same.
        """
        if self.was_emitted(key):
            return False
        Notice.objects.create(
            key=hash_key(self.name, key),
            event=self.name,
            severity=self.severity,
            text=escape_phrase(text, for_storage),
            link=for_storage(link),
            owner=for_storage(owner),
            only_for_owner=only_for_owner,
            created_at=clock.now(),
        )
        return True

    def was_emitted(self, key: str) -> bool:
        return Notice.objects.filter(key=hash_key(self.name, key)).exists()


def event_label(name: str) -> str:
    return str(events[name].label) if name in events else name
