"""Write the audit log. A verb calls `record` inside its transaction, so the entry commits with the change."""

from collections.abc import Mapping
from datetime import date, time
from typing import Any

from django.db import models

from core import clock
from core.access.actors import current_actor
from core.encrypted import EncryptedValue
from core.models import AuditEntry
from core.phrases import Phrase
from core.secrets.encrypted_columns import scrub
from core.secrets.scrubbing import MASK

__all__ = ["current_actor", "entry", "record", "record_edit", "snapshot"]

HASH_FIELDS = {"password", "key_hash"}


def record(action: Phrase, target: models.Model | str, before: object = None, after: object = None) -> AuditEntry:
    row = entry(action, target, before, after)
    row.save()
    return row


def entry(action: Phrase, target: models.Model | str, before: object = None, after: object = None) -> AuditEntry:
    """Build an unsaved entry, for a verb that writes many at once."""
    actor = current_actor()
    row = AuditEntry(
        at=clock.now(),
        actor=actor.name[:200],
        route=actor.route,
        action=Phrase.from_data([action.template, _to_json(action.to_data()[1])]),
        target=scrub(str(target))[:300],
        before=_to_json(before),
        after=_to_json(after),
    )
    if isinstance(target, models.Model):
        row.target_type, row.target_id = target._meta.label_lower, str(target.pk or "")[:64]
    return row


def snapshot(instance: models.Model) -> dict[str, object]:
    """Return the editable fields of a saved record, for `before` or `after`."""
    fields = [f for f in instance._meta.concrete_fields if f.editable and not f.auto_created]
    values = {field.name: getattr(instance, field.name) for field in fields if field.name not in HASH_FIELDS}
    for field in instance._meta.many_to_many:
        values[field.name] = sorted(str(related) for related in getattr(instance, field.name).all())
    return values


def record_edit(action: Phrase, target: models.Model, before: Mapping[str, object]) -> None:
    """Record the fields that differ from the snapshot `before`, if any do."""
    after = {name: value for name, value in snapshot(target).items() if value != before[name]}
    if after:
        record(action, target, {name: before[name] for name in after}, after)


def _to_json(value: Any) -> Any:
    """Return `value` as JSON data, with no secret in it."""
    match value:
        case None | bool() | int() | float():
            return value
        case EncryptedValue():
            return MASK if value else ""
        case Mapping():
            return {scrub(str(key)): _to_json(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return [_to_json(item) for item in value]
        case date() | time():
            return value.isoformat()
        case _:
            return scrub(str(value))
