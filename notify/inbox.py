"""Open, list and settle inbox items: the decisions that wait for a person.

An app declares its kinds of item in `notifications.py`, which its verbs import to open and close items. The choices'
handlers call those verbs, so they are in `inbox_handlers.py`, which is loaded only when an item is settled.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Case, Value, When
from django.http import FileResponse
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext
from django.views.decorators.debug import sensitive_variables

from core import clock
from core.access import audit
from core.access.actors import Actor, current_actor
from core.phrases import NotFound, Phrase, UserError, phrase
from core.text import FULL_WIDTH_TO_ASCII_DIGITS, visible_text
from notify.escaping import escape_phrase, for_storage, hash_key
from notify.models import InboxItem
from notify.models.inbox import InboxItemQuerySet

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

Handler = Callable[[InboxItem], object]

MAX_ANSWER_LENGTH = 1000

kinds: dict[str, "Kind"] = {}


class AlreadyClosed(UserError):
    """The error for an item that somebody else settled first, or whose cause went away."""


def do_nothing(item: InboxItem) -> None:
    """Handle a choice that only closes its item."""


@dataclass
class Choice:
    """A button on an item. Its handler runs in the transaction that closes the item; a `UserError` leaves it open."""

    name: str
    label: "StrOrPromise"
    handler: Handler | None = None
    # If given, only the items whose `data` has this key set offer the choice.
    only_with: str = ""


@dataclass(frozen=True)
class Kind:
    """A type of inbox item.

    The lowest priority comes first. `permission` shows and settles an item; `view_permission` only shows it.
    `answer_choice` is what `answer` chooses. An item whose `data` has "takes_answer" keeps the text that was typed.
    """

    name: str
    label: "StrOrPromise"
    permission: str
    priority: int = 50
    choices: Sequence[Choice] = ()
    view_permission: str = ""
    answer_choice: str = ""

    def __post_init__(self) -> None:
        if kinds.setdefault(self.name, self) is not self:
            raise ValueError(f"Two kinds of inbox item are named {self.name!r}.")

    def handles(self, *choice_names: str) -> Callable[[Handler], Handler]:
        """Make the decorated function the handler of these choices."""

        def attach(handler: Handler) -> Handler:
            choices = {choice.name: choice for choice in self.choices}
            for name in choice_names:
                choices[name].handler = handler
            return handler

        return attach

    def choices_on(self, item: InboxItem) -> list[Choice]:
        return [choice for choice in self.choices if not choice.only_with or item.data.get(choice.only_with)]

    def items(self, cause: str) -> InboxItemQuerySet:
        """Return a cause's items, the oldest first."""
        return InboxItem.objects.filter(cause_key=hash_key(self.name, cause)).order_by("round")

    def is_visible_to(self, actor: Actor) -> bool:
        return any(actor.has_perm(permission) for permission in (self.permission, self.view_permission) if permission)

    def open(
        self, cause: str, text: Phrase, link: str = "", picture: str = "", data: Mapping[str, Any] | None = None
    ) -> bool:
        """Open an item in the caller's transaction, or bring the cause's open one up to date. True if it is new."""
        key = hash_key(self.name, cause)
        text, link = escape_phrase(text, for_storage), for_storage(link)
        given = {"text": text, "link": link, "picture": picture, "data": dict(data or {})}
        last = InboxItem.objects.filter(cause_key=key).order_by("round").last()
        if last and last.closed_at is None:
            if changed := {name: value for name, value in given.items() if value and value != getattr(last, name)}:
                InboxItem.objects.filter(pk=last.pk).open().update(**changed)
            return False
        new = {"kind": self.name, "cause": for_storage(cause), "opened_at": clock.now(), **given}
        return InboxItem.objects.get_or_create(cause_key=key, round=last.round + 1 if last else 1, defaults=new)[1]

    def close(self, cause: str) -> bool:
        """Close the item of a cause that has gone. True if one was open."""
        return bool(
            _close(InboxItem.objects.open().filter(cause_key=hash_key(self.name, cause)).values_list("pk", flat=True))
        )

    def close_all_but(self, causes: Iterable[str]) -> int:
        """Close every item of this kind whose cause is not listed, and return how many."""
        remaining = {hash_key(self.name, cause) for cause in causes}
        return _close(pk for pk, key in self.open_items().values_list("pk", "cause_key") if key not in remaining)

    def open_items(self) -> InboxItemQuerySet:
        return InboxItem.objects.open().filter(kind=self.name)


def visible() -> InboxItemQuerySet:
    """Return the items that the current actor may see, the most urgent first."""
    actor = current_actor()
    shown = [kind for kind in kinds.values() if kind.is_visible_to(actor)]
    priority = Case(*(When(kind=kind.name, then=kind.priority) for kind in shown), default=Value(0))
    return InboxItem.objects.filter(kind__in=[kind.name for kind in shown]).order_by(priority, "pk")


def history() -> InboxItemQuerySet:
    return visible().exclude(closed_at=None).order_by("-closed_at", "-pk")


def find(item_id: int) -> InboxItem:
    if item := visible().filter(pk=item_id).first():
        return item
    raise NotFound(phrase("There is no inbox item %(id)s.", id=item_id))


def picture_response(item: InboxItem) -> FileResponse:
    if not item.has_picture:
        raise NotFound(phrase("This item has no picture on this host."))
    return FileResponse(default_storage.open(item.picture), content_type=item.picture_type)


def choices_for(item: InboxItem) -> Sequence[Choice]:
    """Return the choices that the current actor can make on an item now."""
    kind = kinds[item.kind]
    return kind.choices_on(item) if item.closed_at is None and current_actor().has_perm(kind.permission) else ()


def outcome_label(item: InboxItem) -> str:
    if item.closed_at is None:
        return ""
    labels = {choice.name: choice.label for choice in kinds[item.kind].choices}
    return str(labels.get(item.choice, item.choice)) or gettext("Closed by itself")


def describe(item: InboxItem) -> dict[str, Any]:
    """Serialize an item for the `inbox` command."""
    return {
        "id": item.pk,
        "kind": item.kind,
        "text": str(item.text),
        "link": item.link,
        "has_picture": item.has_picture,
        "choices": [choice.name for choice in choices_for(item)],
        "takes_answer": item.takes_answer,
        "opened_at": item.opened_at,
        "closed_at": item.closed_at,
        "choice": item.choice,
        "settled_by": item.settled_by,
    }


def load_handlers() -> None:
    autodiscover_modules("inbox_handlers")


@sensitive_variables()
def answer(item: InboxItem, text: str) -> InboxItem:
    """Answer a question, and let whatever asked it go on."""
    if not (choice_name := kinds[item.kind].answer_choice):
        raise UserError(phrase("This item asks no question. Make one of its choices instead."))
    return settle(item, choice_name, text)


@sensitive_variables()
def settle(item: InboxItem, choice_name: str, text: str = "") -> InboxItem:
    """Carry out a choice as the current actor, once however many people click. Returns the closed item."""
    kind, actor = kinds[item.kind], current_actor()
    actor.require(kind.permission)
    choices = {choice.name: choice for choice in kind.choices_on(item)}
    if not choices:
        raise UserError(phrase("This item has no choices. It closes by itself when its cause goes."))
    if choice_name not in choices:
        raise UserError(phrase("Choose one of: %(names)s.", names=", ".join(choices)))
    if len(text := visible_text(text).translate(FULL_WIDTH_TO_ASCII_DIGITS).strip()) > MAX_ANSWER_LENGTH:
        raise UserError(phrase("An answer has at most %(limit)s characters.", limit=MAX_ANSWER_LENGTH))
    load_handlers()
    handler = choices[choice_name].handler
    if handler is None:
        raise ImproperlyConfigured(f"The choice {choice_name!r} of {kind.name!r} has no handler.")
    with transaction.atomic():
        if not InboxItem.objects.filter(pk=item.pk).close(choice=choice_name, by=actor.name[:200]):
            raise AlreadyClosed(phrase("This item is already closed."))
        if text and item.takes_answer:
            InboxItem.objects.filter(pk=item.pk).update(answer=text)
        item = InboxItem.objects.get(pk=item.pk)
        handler(item)
        audit.record(phrase("Settled an inbox item"), item, after={"kind": kind.name, "choice": choice_name})
    return item


def _close(item_ids: Iterable[int]) -> int:
    # By primary key after a plain read, so that the usual case, with nothing to close, takes no lock.
    return sum(InboxItem.objects.filter(pk=pk).close() for pk in item_ids)
