"""Store messages and translate them when they are read, because a worker can't know its reader's language."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db import models
from django.utils.translation import gettext

_VERBATIM = "%(text)s"


@dataclass(frozen=True)
class Phrase:
    """An English template and its values. `str` translates it into the active language."""

    template: str = ""
    values: dict[str, "str | Phrase"] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.template == _VERBATIM:
            return str(self.values["text"])
        return gettext(self.template) % self.values if self.template else ""

    def __bool__(self) -> bool:
        return bool(self.template)

    def to_data(self) -> list[Any]:
        values = {name: value.to_data() if isinstance(value, Phrase) else value for name, value in self.values.items()}
        return [self.template, values]

    @classmethod
    def from_data(cls, data: list[Any]) -> "Phrase":
        template, values = data
        return cls(template, {name: cls.from_data(v) if isinstance(v, list) else v for name, v in values.items()})


def phrase(template: str, /, **values: object) -> Phrase:
    """Build a message with `%(name)s` placeholders. `makemessages` collects these calls, so pass a literal."""
    return Phrase(template, {name: v if isinstance(v, Phrase) else str(v) for name, v in values.items()})


def verbatim(text: object) -> Phrase:
    """Wrap text that has no translation, such as what a phone showed."""
    return Phrase(_VERBATIM, {"text": str(text)}) if text != "" else Phrase()


def joined(sentences: Iterable[Phrase]) -> Phrase:
    """Join sentences into one message, leaving out the empty ones."""
    whole = Phrase()
    for sentence in filter(None, sentences):
        whole = phrase("%(first)s %(second)s", first=whole, second=sentence) if whole else sentence
    return whole


def enumerated(items: Sequence["str | Phrase"], *, most: int) -> Phrase:
    """Join the first few names with commas."""
    first, *rest = items if len(items) <= most else [*items[:most], "…"]
    whole = first if isinstance(first, Phrase) else verbatim(first)
    for item in rest:
        whole = phrase("%(first)s, %(second)s", first=whole, second=item)
    return whole


class UserError(Exception):
    """An expected failure. Commands, pages and the API show its phrase, never a traceback."""

    def __init__(self, reason: Phrase) -> None:
        super().__init__(reason)
        self.phrase = reason

    def __str__(self) -> str:
        return str(self.phrase)

    def details(self) -> dict[str, Any]:
        """Return the fields that the API adds to its refusal."""
        return {}


class NotFound(UserError):
    """The error for a record that the user named and that does not exist."""


if TYPE_CHECKING:
    _TextField = models.TextField[Phrase, Phrase]
else:
    _TextField = models.TextField


class PhraseField(_TextField):
    """A text column for a `Phrase`. It is empty for the empty phrase."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"blank": True, "default": Phrase, "editable": False, **kwargs})

    def from_db_value(self, value: str | None, *_: object) -> Phrase:
        return self.to_python(value)

    def to_python(self, value: Any) -> Phrase:
        if isinstance(value, Phrase):
            return value
        return Phrase.from_data(json.loads(value)) if value else Phrase()

    def get_prep_value(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        return json.dumps(value.to_data(), ensure_ascii=False) if value else ""

    def value_to_string(self, obj: models.Model) -> str:
        return self.get_prep_value(self.value_from_object(obj))
