"""What needs a person. An app declares its kinds of item at the top level of its `inbox.py`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.db import transaction

from core import clock
from core.phrases import NotFound, Phrase, Problem, phrase
from notify.models import InboxItem
from notify.storing import digest, storable, storable_phrase

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

kinds: dict[str, "Kind"] = {}


class AlreadyClosed(Problem):
    """Somebody else was first, or the cause went away."""


@dataclass(frozen=True)
class Choice:
    """A button. Its handler runs in the transaction that closes the item: a `Problem` leaves the item open."""

    name: str
    label: "StrOrPromise"
    handler: Callable[[InboxItem], object] = lambda item: None


@dataclass(frozen=True)
class Kind:
    """The lowest priority comes first. `permission` shows and settles an item; `view_permission` only shows it."""

    name: str
    label: "StrOrPromise"
    permission: str
    priority: int = 50
    choices: Sequence[Choice] = ()
    view_permission: str = ""

    def __post_init__(self) -> None:
        if kinds.setdefault(self.name, self) is not self:
            raise ValueError(f"Two kinds of inbox item are named {self.name!r}.")

    def open(
        self, cause: str, text: Phrase, link: str = "", picture: str = "", data: Mapping[str, Any] | None = None
    ) -> bool:
        """Open an item in the caller's transaction, or bring the cause's open one up to date. True if it is new."""
        key = digest(self.name, cause)
        given = {"text": storable_phrase(text), "link": storable(link), "picture": picture, "data": dict(data or {})}
        last = InboxItem.objects.filter(cause_key=key).order_by("round").last()
        if last and last.closed_at is None:
            if changed := {name: value for name, value in given.items() if value and value != getattr(last, name)}:
                InboxItem.objects.filter(pk=last.pk).open().update(**changed)
            return False
        new = {"kind": self.name, "cause": storable(cause), "opened_at": clock.now(), **given}
        return InboxItem.objects.get_or_create(cause_key=key, round=last.round + 1 if last else 1, defaults=new)[1]

    def close(self, cause: str) -> bool:
        """The cause has gone. True if it had an open item."""
        return bool(_close(InboxItem.objects.open().filter(cause_key=digest(self.name, cause)).values_list("pk")))

    def close_all_but(self, causes: Iterable[str]) -> int:
        """Only these causes remain. Returns how many items that closed."""
        remaining = {digest(self.name, cause) for cause in causes}
        items = InboxItem.objects.open().filter(kind=self.name).values_list("pk", "cause_key")
        return _close((pk,) for pk, key in items if key not in remaining)


def settle(item: InboxItem, choice_name: str, *, by: str) -> None:
    """Carry out a choice, once however many people click."""
    choices = {choice.name: choice for choice in kinds[item.kind].choices}
    if choice_name not in choices:
        raise NotFound(phrase("This item has no choice named %(name)s.", name=choice_name))
    with transaction.atomic():
        if not InboxItem.objects.filter(pk=item.pk).close(choice=choice_name, by=by):
            raise AlreadyClosed(phrase("This item is already closed."))
        choices[choice_name].handler(InboxItem.objects.get(pk=item.pk))


def _close(rows: Iterable[tuple[int]]) -> int:
    # By primary key after a plain read, so that the usual case, with nothing to close, takes no lock.
    return sum(InboxItem.objects.filter(pk=pk).close() for (pk,) in rows)
