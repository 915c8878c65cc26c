"""Compare a backup's records with today's, and say which a restore would lose, undo or bring back."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import apps

from backup import hooks
from backup.format.archive import Archive
from backup.format.coverage import Coverage
from backup.format.tables import Table
from backup.restore import wording
from core import site_settings
from core.encrypted import EncryptedField
from core.models import Setting
from core.phrases import Phrase
from core.secrets import keyring

Rows = Iterable[tuple[int, dict[str, Any]]]

_NAME_FIELDS = ("name", "serial", "identity", "label", "step_type")


def describe(archive: Archive, *, same_deployment: bool) -> Iterator[Phrase]:
    """Yield a sentence for each kind of difference. `archive` must have this release's tables."""
    for table in hooks.previewed_tables:
        yield from _Comparison(table, archive, same_deployment=same_deployment).sentences()
    for label, time_field in hooks.histories.items():
        model = apps.get_model(label)
        rows = model._base_manager.all()
        if same_deployment and label in archive.manifest.tables:
            rows = rows.filter(**{f"{time_field}__gt": archive.manifest.made_at})
        if count := rows.count():
            yield wording.counted(wording.LOST, model, count)


class _Comparison:
    def __init__(self, table: hooks.PreviewedTable, archive: Archive, *, same_deployment: bool) -> None:
        self._table, self._archive, self._same_deployment = table, archive, same_deployment
        self._model, self._coverage = apps.get_model(table.label), Coverage()

    def sentences(self) -> Iterator[Phrase]:
        then, now = self._records(self._archive.rows), self._records(self._todays_rows)
        added = [key for key in now if key not in then]
        edited = [key for key in now if key in then and now[key][1] != then[key][1]]
        deleted = [key for key in then if key not in now]
        if self._model is Setting:  # One that has no row is at its default.
            added, edited, deleted = [], added + edited + deleted, []
        kept = set(self._table.kept()) if added else set()
        for sentence, keys in [
            (wording.LOST, [key for key in added if now[key][0] not in kept]),
            (self._table.kept_as, [key for key in added if now[key][0] in kept]),
            (wording.GOES_BACK, edited),
            (wording.RETURNS, deleted),
        ]:
            if keys:
                yield wording.listed(sentence, self._model, [(now.get(key) or then[key])[2] for key in keys])

    def _records(self, read: Any) -> dict[object, tuple[int, dict[str, Any], str | Phrase]]:
        """Map what identifies each record to its id, the values to compare, and its name."""
        meta, records = self._model._meta, {}
        editable = [field.name for field in meta.concrete_fields if field.editable and not field.primary_key]
        links = {field.name: _linked_ids(field, read) for field in meta.many_to_many if field.editable}
        secret = {field.name for field in meta.concrete_fields if isinstance(field, EncryptedField)}
        for pk, fields in read(meta.label_lower):
            values = {name: fields[name] for name in self._table.fields or editable}
            values |= {name: _plain(values[name]) for name in secret & values.keys()}
            values |= {name: ids.get(pk, set()) for name, ids in links.items()}
            name = next(filter(None, map(fields.get, _NAME_FIELDS)), "")
            if self._model is not Setting:
                # Another database hands out the same ids to other records.
                records[pk if self._same_deployment else (pk, name)] = pk, values, name
            elif name in site_settings.registry.keys() - hooks.access_settings:
                records[name] = pk, values, wording.lazy(site_settings.registry[name].label)
        return records

    def _todays_rows(self, label: str) -> Rows:
        for lines in Table(label, self._coverage).dump():
            yield from ((row["pk"], row["fields"]) for row in map(json.loads, lines))


def _linked_ids(field: Any, read: Any) -> dict[int, set[int]]:
    linked: dict[int, set[int]] = {}
    for _pk, ends in read(field.remote_field.through._meta.label_lower):
        linked.setdefault(ends[field.m2m_field_name()], set()).add(ends[field.m2m_reverse_field_name()])
    return linked


def _plain(token: str) -> str:
    """Decrypt a secret to compare it, since a new key changes its token."""
    return keyring.decrypt(token) if token and keyring.can_decrypt(token) else token
