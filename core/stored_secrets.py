"""Finds the secrets of every app through the model registry, so that they can be hidden and re-encrypted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.db import DatabaseError, models

from core import scrubbing
from core.encrypted import EncryptedField, Sealed
from core.phrases import Problem
from core.recent import Recent


def scrub(text: str) -> str:
    """`text` without any secret, plain or escaped."""
    with suppress(DatabaseError):  # What this process has handled itself is hidden even then.
        _stored.get()
    return scrubbing.hide(text)


def forget() -> None:
    """Drop what `scrub` has learned, as when the database has been replaced."""
    _stored.forget()
    _learn.cache_clear()
    scrubbing.forget()


def encrypted_fields() -> list[EncryptedField]:
    fields = (field for model in apps.get_models() for field in model._meta.local_fields)
    return [field for field in fields if isinstance(field, EncryptedField)]


def all_sealed() -> Iterator[tuple[models.QuerySet[Any], str, Sealed]]:
    """Each stored secret, after a query for its row and its field's name."""
    for field in encrypted_fields():
        rows = field.model._base_manager
        for pk, sealed in rows.exclude(**{field.name: ""}).values_list("pk", field.name):
            yield rows.filter(pk=pk), field.name, sealed


@lru_cache(maxsize=10_000)
def _learn(sealed: Sealed) -> None:
    with suppress(Problem):
        sealed.reveal()


def _learn_stored() -> None:
    for _row, _field, sealed in all_sealed():
        _learn(sealed)


_stored = Recent(_learn_stored)
