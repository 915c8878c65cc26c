"""Work out which tables and files a backup holds, for today's models or those of an earlier release."""

from collections.abc import Iterable, Iterator
from functools import cache

from django.apps import apps
from django.apps.registry import Apps
from django.core.files.storage import default_storage
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from backup import hooks
from core.phrases import Phrase, phrase

Model = type[models.Model]
Migrations = frozenset[tuple[str, str]]

# The start of the name of a folder into which a restore unpacks files.
STAGING = ".restoring-"
# Their ids differ between installations, so rows point at them by these, which are Django's natural keys.
NATURAL_KEYS = {
    "contenttypes.contenttype": ("app_label", "model"),
    "auth.permission": ("codename", "content_type__app_label", "content_type__model"),
}
# Today's label of each model that had another in a release. Old backups and databases have the old one.
RENAMED = {
    "assistant.move": "editor.recordedstep",
    "devices.errand": "devices.devicetask",
    "jobs.editormove": "editor.recordedstep",
    "jobs.sighting": "jobs.seenidentity",
    "jobs.slot": "jobs.scheduleslot",
    "jobs.trial": "editor.trial",
}


class Coverage:
    def __init__(self, registry: Apps = apps) -> None:
        self.registry = registry
        found = registry.get_models(include_auto_created=True)
        self.models = {m._meta.label_lower: m for m in found if m._meta.managed and not m._meta.proxy}
        self.left_out: dict[str, Phrase] = {
            label: why for label, model in sorted(self.models.items()) if (why := self._reason_left_out(model))
        }
        self.kept = {label: model for label, model in sorted(self.models.items()) if label not in self.left_out}

    @classmethod
    def at_migrations(cls, migrations: Migrations) -> "Coverage":
        """Build the coverage of a database in which only these migrations have run."""
        if is_current(migrations):
            return cls()
        return cls(_loader().project_state([key for key in sorted(migrations) if key in _loader().graph.nodes]).apps)

    def emptied(self) -> list[Model]:
        """List the tables that are left out but point at rows which a restore replaces."""
        left_out = (self.models[label] for label in self.left_out)
        return [model for model in left_out if any(label in self.kept for label in _targets(model._meta.local_fields))]

    def _reason_left_out(self, model: Model, through: frozenset[str] = frozenset()) -> Phrase | None:
        label = model._meta.label_lower
        if why := hooks.left_out.get(RENAMED.get(label, label)) or hooks.left_out.get(model._meta.app_label):
            return why
        required = set(_targets(field for field in model._meta.local_fields if not field.null))
        for target in sorted(required - NATURAL_KEYS.keys() - through):
            if self._reason_left_out(self.models[target], through | {label}):
                return phrase("It belongs to %(table)s, which is left out.", table=target)
        return None


def stored_files(folder: str = "") -> Iterator[str]:
    """Yield the name of every file in the storage, except those that a restore has staged."""
    try:
        folders, names = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    prefix = f"{folder}/" if folder else ""
    yield from (prefix + name for name in sorted(names))
    for below in sorted(folders):
        if not below.startswith(STAGING):
            yield from stored_files(prefix + below)


def target_of(field: models.Field) -> str:
    """Return the label of the model that a foreign key points at, or "" for any other field."""
    return field.target_field.model._meta.label_lower if isinstance(field, models.ForeignKey) else ""


def applied_migrations() -> Migrations:
    return frozenset(MigrationRecorder(connection).applied_migrations())


def known_migrations() -> Migrations:
    """Return this release's migrations, with those that they replace."""
    on_disk = _loader().disk_migrations
    return frozenset(on_disk).union(*(migration.replaces for migration in on_disk.values()))


def is_current(migrations: Migrations) -> bool:
    return migrations >= frozenset(_loader().graph.nodes)


def _targets(fields: Iterable[models.Field]) -> list[str]:
    return [target for field in fields if (target := target_of(field))]


@cache
def _loader() -> MigrationLoader:
    return MigrationLoader(None)
