"""Encrypt a model field's text at rest, and edit it in a form without showing it again."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.query_utils import DeferredAttribute
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext
from django.views.decorators.debug import sensitive_variables
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldBooleanWidget

from core.phrases import UserError
from core.secrets import keyring, scrubbing

LONGEST = 8000
HINT_LENGTH = 4
SHORTEST_WITH_HINT = 20


@dataclass(frozen=True, repr=False)
class EncryptedValue:
    """An encrypted text. Only `reveal` gives it in clear; it is false when empty."""

    token: str = ""

    @classmethod
    @sensitive_variables()
    def encrypt(cls, text: "str | EncryptedValue | None") -> "EncryptedValue":
        if isinstance(text, EncryptedValue):
            return text
        if not text:
            return cls()
        scrubbing.remember(text)
        return cls(keyring.encrypt(text))

    @sensitive_variables()
    def reveal(self) -> str:
        text = keyring.decrypt(self.token) if self else ""
        scrubbing.remember(text)
        return text

    def __bool__(self) -> bool:
        return bool(self.token)

    def __repr__(self) -> str:
        return "<EncryptedValue>"

    def __str__(self) -> str:
        if not self:
            return gettext("not set")
        try:
            text = self.reveal()
        except UserError:
            return gettext("set, but its encryption key is missing")
        ending = text[-HINT_LENGTH:] if len(text) >= SHORTEST_WITH_HINT else ""
        return gettext("set (%(hint)s)") % {"hint": "••••" + ending}


class SecretInput(UnfoldAdminPasswordWidget):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        attrs = {**(attrs or {}), "autocomplete": "new-password"}
        if value:
            attrs["placeholder"] = gettext("Now %(state)s. Leave blank to keep it.") % {"state": value}
        box = super().render(name, None, attrs, renderer)
        if not value or self.is_required:
            return box
        tick = UnfoldBooleanWidget().render(f"{name}-clear", False)
        return format_html('{}<label class="flex gap-2 items-center mt-2">{}{}</label>', box, tick, gettext("Clear"))

    def use_required_attribute(self, initial: Any) -> bool:
        return not initial


class BoundSecret(forms.BoundField):
    """A secret's box. If the form comes back for another field's error, it carries what was typed, encrypted."""

    @property
    def data(self) -> Any:
        if typed := super().data:
            return typed
        if self.form.data.get(f"{self.html_name}-clear"):
            return EncryptedValue()
        with suppress(signing.BadSignature):
            return EncryptedValue(self._signer.unsign(self.form.data.get(f"{self.html_name}-typed", "")))
        return self.initial

    def value(self) -> Any:
        return EncryptedValue.encrypt(self.data) if self._is_unsaved else self.initial

    def as_widget(self, *args: Any, **kwargs: Any) -> SafeString:
        box = super().as_widget(*args, **kwargs)
        if not self._is_unsaved:
            return box
        return box + forms.HiddenInput().render(f"{self.html_name}-typed", self._signer.sign(self.value().token))

    @property
    def _is_unsaved(self) -> bool:
        return bool(self.form.errors) and not self.errors and self.field.has_changed(self.initial, self.data)

    @property
    def _signer(self) -> signing.Signer:
        # Signed, or a token that was copied from a backup could be sent in to have it decrypted.
        return signing.Signer(salt=f"typed secret:{self.html_name}")


class SecretFormField(forms.CharField):
    """A form field for an `EncryptedValue`: what was typed or, when left blank, the initial one."""

    widget = SecretInput
    bound_field_class = BoundSecret

    def clean(self, value: Any) -> EncryptedValue:
        if isinstance(value, EncryptedValue) and value:
            return value
        return EncryptedValue.encrypt(super().clean(value or ""))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return data is not initial and bool(initial or data)


if TYPE_CHECKING:
    _TextField = models.TextField[EncryptedValue | str, EncryptedValue]
else:
    _TextField = models.TextField


class EncryptingAttribute(DeferredAttribute):
    def __set__(self, instance: models.Model, value: EncryptedValue | str | None) -> None:
        instance.__dict__[self.field.attname] = EncryptedValue.encrypt(value)


class EncryptedField(_TextField):
    """A text column that is encrypted at rest, and in fixtures.

    Assign a `str`, and read an `EncryptedValue`: `channel.url.reveal()`.
    """

    descriptor_class = EncryptingAttribute

    def from_db_value(self, value: str | None, *_: object) -> EncryptedValue:
        return self.to_python(value)

    def to_python(self, value: Any) -> EncryptedValue:
        return value if isinstance(value, EncryptedValue) else EncryptedValue(value or "")

    def get_prep_value(self, value: Any) -> str:
        return EncryptedValue.encrypt(value).token

    def value_to_string(self, obj: models.Model) -> str:
        return self.get_prep_value(self.value_from_object(obj))

    def validate(self, value: Any, model_instance: models.Model | None) -> None:
        super().validate(value.token, model_instance)

    def run_validators(self, value: Any) -> None:
        try:
            super().run_validators(value.reveal())
        except UserError as problem:
            raise ValidationError(str(problem)) from problem

    def formfield(self, **kwargs: Any) -> Any:
        # The admin offers every TextField its text area, which would show the value.
        ours = {"form_class": SecretFormField, "widget": SecretInput, "max_length": self.max_length or LONGEST}
        return super().formfield(**{**kwargs, **ours, "show_hidden_initial": False})
