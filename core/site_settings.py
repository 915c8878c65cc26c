"""Validate and store typed settings. An app declares each in its `preferences.py`, for the pages and the command."""

import copy
import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar, get_origin

from django import forms
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from core.access import audit
from core.db.shared_cache import SharedCache
from core.encrypted import LONGEST, EncryptedValue, SecretFormField
from core.models import Setting
from core.phrases import NotFound, UserError, phrase
from core.secrets import scrubbing

T = TypeVar("T")

registry: dict[str, "Preference[Any]"] = {}


class SwitchField(forms.BooleanField):
    """A strict boolean field. Django's own takes any word but "false" for yes."""

    def to_python(self, value: Any) -> bool:
        word = str(value).strip().lower()
        if word not in {"true", "yes", "on", "1", "false", "no", "off", "0"}:
            raise ValidationError(_("Enter true or false."))
        return word in {"true", "yes", "on", "1"}


class LinesField(forms.CharField):
    """A list of texts, one on each line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(self.prepare_value(value)).splitlines()
        return [line.strip() for line in lines if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (self.prepare_value(initial) or "").splitlines() != (data or "").splitlines()


class Preference(Generic[T]):
    """One setting, named `app.what`. Its kind is bool, int, float, str, or list (of str).

    `validate` gets each new value that is not empty, and raises `ValidationError` or `UserError` to refuse it.
    """

    def __init__(
        self,
        name: str,
        kind: type[T],
        *,
        default: T,
        label: str | Promise,
        help: str | Promise = "",
        ge: float | None = None,
        le: float | None = None,
        choices: Iterable[tuple[Any, Any]] | Mapping[Any, Any] | None = None,
        secret: bool = False,
        validate: Callable[[T], object] | None = None,
    ) -> None:
        self.name, self.default, self.label, self.help = name, default, label, help
        self.kind: Any = get_origin(kind) or kind
        self.ge, self.le, self.secret, self.validate = ge, le, secret, validate
        self.choices: Sequence[tuple[Any, Any]] = list(dict(choices or ()).items())
        if self.kind not in (bool, int, float, str, list) or (secret and self.kind is not str):
            raise TypeError(f"The setting {name} can't be of the kind {kind}.")
        if registry.setdefault(name, self) is not self:
            raise ValueError(f"The setting {name} is declared twice.")

    @property
    def section(self) -> str:
        return self.name.partition(".")[0]

    def get(self) -> T:
        value = self.shown()
        return value.reveal() if self.secret else value

    def shown(self) -> Any:
        """Return the value as people may see it: a secret one stays `EncryptedValue`."""
        # A transaction must see its own changes, and the other threads must not.
        stored = (_read() if connection.in_atomic_block else _recent.get()).get(self.name)
        if self.secret:
            return stored.secret if stored else EncryptedValue()
        return copy.copy(stored.value if stored else self.default)

    def describe(self) -> dict[str, Any]:
        value = str(self.shown()) if self.secret else self.shown()
        texts = {"label": str(self.label), "help": str(self.help)}
        return {"name": self.name, "value": value, "default": self.default, **texts}

    def set(self, value: T | str | EncryptedValue) -> None:
        """Validate and store a value, or the text that a person typed for it."""
        if isinstance(value, list) and self.kind is not list:
            raise UserError(phrase("%(name)s takes one value.", name=self.name))
        try:
            cleaned = self.checked(self.form_field().clean(value))
        except ValidationError as error:
            raise UserError(phrase("%(name)s: %(reason)s", name=self.name, reason=" ".join(error.messages))) from None
        self._store(cleaned)

    def reset(self) -> None:
        self._store(EncryptedValue() if self.secret else self.default)

    def checked(self, cleaned: Any) -> Any:
        if self.validate and cleaned not in ("", [], EncryptedValue()):
            try:
                self.validate(cleaned.reveal() if self.secret else cleaned)
            except UserError as problem:
                raise ValidationError(scrubbing.hide(str(problem))) from problem
        return cleaned

    def form_field(self) -> forms.Field:
        texts: dict[str, Any] = {"label": self.label, "help_text": self.help}
        if self.secret:
            return SecretFormField(required=False, max_length=LONGEST, **texts)
        if self.choices and self.kind is list:
            return forms.MultipleChoiceField(choices=self.choices, required=False, **texts)
        if self.choices:
            required = "" not in dict(self.choices)
            return forms.TypedChoiceField(choices=self.choices, coerce=self.kind, required=required, **texts)
        if self.kind is bool:
            return SwitchField(required=False, **texts)
        if self.kind in (int, float):
            number: Any = forms.IntegerField if self.kind is int else forms.FloatField
            return number(min_value=self.ge, max_value=self.le, **texts)
        return (LinesField if self.kind is list else forms.CharField)(required=False, max_length=LONGEST, **texts)

    @transaction.atomic
    def _store(self, value: Any) -> None:
        before = self.shown()
        if value == before:
            return
        if value == (EncryptedValue() if self.secret else self.default):
            Setting.objects.filter(name=self.name).delete()
        else:
            Setting.objects.update_or_create(name=self.name, defaults={"secret" if self.secret else "value": value})
        audit.record(phrase("Changed a setting"), self.name, before, value)
        transaction.on_commit(forget)


def get_by_name(name: str) -> Preference[Any]:
    if name in registry:
        return registry[name]
    for nearest in difflib.get_close_matches(name, registry, n=1):
        raise NotFound(phrase("There is no setting %(name)s. Did you mean %(nearest)s?", name=name, nearest=nearest))
    raise NotFound(phrase("There is no setting %(name)s.", name=name))


def _read() -> dict[str, Setting]:
    return {setting.name: setting for setting in Setting.objects.all()}


_recent = SharedCache(_read)
forget = _recent.forget
