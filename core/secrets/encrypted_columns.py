"""Find every app's encrypted columns, so that their secrets can be masked and re-encrypted."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.db import DatabaseError, models

from core.db import integrity
from core.db.shared_cache import SharedCache
from core.encrypted import EncryptedField, EncryptedValue
from core.phrases import UserError
from core.secrets import keyring, scrubbing

# The fingerprint of the keys with which `unreadable` last read every secret.
_sufficient_keys: set[int] = set()
_stores_in_use: list[Callable[[], Iterable[str]]] = []
store_renewals: list[Callable[[], None]] = []


def register_store(*, in_use: Callable[[], Iterable[str]], renew: Callable[[], None]) -> None:
    """Register secrets that an app encrypts itself, under a key in an `EncryptedField`.

    `in_use` yields those to mask, and is asked often. `renew` encrypts them again, when the site's key is rotated.
    """
    _stores_in_use.append(in_use)
    store_renewals.append(renew)


def scrub(text: str) -> str:
    """Return `text` without any secret, plain or escaped."""
    with suppress(DatabaseError):  # What this process has handled itself is hidden even then.
        _stored.get()
    return scrubbing.hide(text)


def forget() -> None:
    """Drop what `scrub` has learned, as when the database has been replaced."""
    _stored.forget()
    _learn.cache_clear()
    _sufficient_keys.clear()
    scrubbing.forget()


def encrypted_fields() -> list[EncryptedField]:
    fields = (field for model in apps.get_models() for field in model._meta.local_fields)
    return [field for field in fields if isinstance(field, EncryptedField)]


def all_encrypted_values() -> Iterator[tuple[models.QuerySet[Any], str, EncryptedValue]]:
    """Yield a query for the row, the field's name and the value of each stored secret."""
    for field in encrypted_fields():
        for pk, encrypted in _rows_with(field).values_list("pk", field.name):
            yield field.model._base_manager.filter(pk=pk), field.name, encrypted


def unreadable() -> list[models.QuerySet[Any]]:
    """Return a query for the row of each secret that this host has no key for."""
    keys = keyring.fingerprint()
    rows = [
        row
        for row, _field, encrypted in all_encrypted_values()
        if encrypted and not keyring.can_decrypt(encrypted.token)
    ]
    _sufficient_keys.clear()
    if not rows:
        _sufficient_keys.add(keys)
    return rows


def were_all_readable() -> bool:
    """Tell, with no query, whether `unreadable` last found nothing and the keys are still the same."""
    return keyring.fingerprint() in _sufficient_keys


def describe(row: models.QuerySet[Any]) -> str:
    return f"{row.model._meta.verbose_name} {row.first()}"


@lru_cache(maxsize=10_000)
def _learn(encrypted: EncryptedValue) -> None:
    with suppress(UserError):
        encrypted.reveal()


def _learn_stored() -> None:
    if integrity.is_lost():
        return
    for field in encrypted_fields():
        for row in _rows_with(field):
            _learn(getattr(row, field.name))
    for in_use in _stores_in_use:
        for text in in_use():
            scrubbing.remember(text)


def _rows_with(field: EncryptedField) -> models.QuerySet[Any]:
    return field.model._base_manager.exclude(**{field.name: ""}).only(field.name)


_stored = SharedCache(_learn_stored)
