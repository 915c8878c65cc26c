"""Keep today's users, groups, API keys and tokens through a restore, so that it never gives access back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import models
from django.db.models import Value
from django.db.models.functions import Cast, Concat

from backup import hooks
from backup.format.archive import Archive
from backup.format.coverage import target_of
from backup.models import Restore
from backup.restore import wording
from core import site_settings
from core.models import ApiKey, AuditEntry, ReadyGroup, Setting
from core.phrases import Phrase, phrase

STAYS = phrase("Users, passwords, groups, API keys, alert channels and access tokens stay as they are today.")
IS_REPLACED = phrase("The backup's users, API keys and alert channels replace this site's. Log in with one of them.")

_USER_FLAGS = ("is_active", "is_staff", "is_superuser")


def is_kept(archive: Archive, *, same_deployment: bool) -> bool:
    """Tell whether today's users and keys descend from the backup's. On a fresh machine they do not."""
    replaced_since = Restore.objects.filter(replaced_access=True, restored_at__gte=archive.manifest.made_at)
    if same_deployment and not replaced_since.exists():
        return True
    joined = User._meta.get_field("date_joined").to_python
    users = {(pk, joined(fields["date_joined"])) for pk, fields in archive.rows("auth.user")}
    keys = {fields["key_hash"] for _pk, fields in archive.rows("core.apikey")}
    return not (
        users.isdisjoint(User.objects.values_list("pk", "date_joined"))
        and keys.isdisjoint(ApiKey.objects.values_list("key_hash", flat=True))
    )


@contextmanager
def replacing() -> Iterator[None]:
    """Let the block replace the users, and end the logins of those that it replaced."""
    yield
    Session.objects.all().delete()


@contextmanager
def keeping(restoring: hooks.RestoreContext, report: list[Phrase]) -> Iterator[None]:
    """Put today's access back after the block has loaded the backup's rows, and report what differed."""
    tables = [_TodaysRows(rule, restoring) for rule in hooks.access_tables]
    roles = list(ReadyGroup.objects.values_list("role", "group"))
    settings = _access_settings()
    yield
    new_ids: dict[tuple[str, int], int] = {}
    for table in tables:
        report += table.put_back(new_ids)
    ReadyGroup.objects.update(group=None)
    for role, group in roles:
        ReadyGroup.objects.filter(role=role).update(group=new_ids.get(("auth.group", group)))
    report += _put_back_settings(settings)


class _TodaysRows:
    """A snapshot of one table that gives access, with its many-to-many links."""

    def __init__(self, rule: hooks.AccessTable, restoring: hooks.RestoreContext) -> None:
        self._rule, self._restoring = rule, restoring
        self._meta, self._rows = rule.model._meta, rule.model._base_manager
        self._today = {row.pk: (row, _links(row)) for row in self._rows.all()}
        deletions = AuditEntry.objects.filter(target_type=self._meta.label_lower, at__gte=restoring.backup_made_at)
        self._deleted = {entry.target for entry in deletions if entry.action.template == "Deleted"}

    def put_back(self, new_ids: dict[tuple[str, int], int]) -> Iterator[Phrase]:
        """Save today's rows over the restored ones. `new_ids` maps a table and today's id to the id from now on."""
        rule, restored = self._rule, list(self._rows.all())
        twins = {old.pk: old for old in restored if self._is_same_record(old)}
        gone = [old for old in restored if old.pk not in twins and self._was_removed(old)]
        removed = [str(old) for old in gone]
        self._rows.filter(pk__in=[old.pk for old in gone]).delete()
        taken = {old.pk for old in restored if old.pk not in twins and old not in gone}
        # Two of them may have swapped names since.
        self._rows.filter(pk__in=twins).update(**{rule.unique: Concat(Value(" "), Cast("pk", models.CharField()))})
        changed = []
        # Those that need a new id go last, so that they take none that another is about to get back.
        for pk, (row, links) in sorted(self._today.items(), key=lambda item: item[0] in taken):
            links = {field: {new_ids.get((_target(field), one), one) for one in ids} for field, ids in links.items()}
            for field in self._meta.concrete_fields:
                if moved := target_of(field) and new_ids.get((target_of(field), getattr(row, field.attname))):
                    setattr(row, field.attname, moved)
            if old := twins.get(pk):
                old_links = _links(old)
                if links != old_links or any(getattr(row, name) != getattr(old, name) for name in rule.reported):
                    changed.append(str(row))
                if not self._restoring.same_deployment:
                    _narrow(row, old)
                    links = {field: ids & old_links[field] for field, ids in links.items()}
            row.pk = None if pk in taken else pk
            row.save()
            new_ids[self._meta.label_lower, pk] = row.pk
            for field, ids in links.items():
                getattr(row, field.name).set(ids)
        if removed:
            yield wording.listed(wording.STAYS_DELETED, rule.model, removed)
        if changed:
            yield wording.listed(wording.STAYS_CHANGED, rule.model, changed)

    def _is_same_record(self, old: models.Model) -> bool:
        if old.pk not in self._today:
            return False
        mark, (row, _ids) = self._rule.mark or self._rule.unique, self._today[old.pk]
        return self._restoring.same_deployment or getattr(old, mark) == getattr(row, mark)

    def _was_removed(self, old: models.Model) -> bool:
        """Tell a deleted row from one that this database never had, or lost when it was damaged."""
        unique = self._rule.unique
        names = {getattr(row, unique).casefold() for row, _ids in self._today.values()}
        return self._restoring.same_deployment or str(old) in self._deleted or getattr(old, unique).casefold() in names


def _links(row: models.Model) -> dict[Any, set[int]]:
    return {field: set(getattr(row, field.name).values_list("pk", flat=True)) for field in row._meta.many_to_many}


def _target(field: Any) -> str:
    return field.related_model._meta.label_lower


def _narrow(row: models.Model, old: Any) -> None:
    """Also take away what the backup has taken away: another database's may be the later word."""
    if isinstance(row, User):
        for flag in _USER_FLAGS:
            setattr(row, flag, getattr(row, flag) and getattr(old, flag))
    elif isinstance(row, ApiKey):
        row.revoked_at = row.revoked_at or old.revoked_at


def _access_settings() -> dict[str, dict[str, Any]]:
    stored = Setting.objects.filter(name__in=hooks.access_settings)
    return {setting.name: {"value": setting.value, "secret": setting.secret} for setting in stored}


def _put_back_settings(today: dict[str, dict[str, Any]]) -> Iterator[Phrase]:
    restored = _access_settings()
    for name in sorted(name for name in hooks.access_settings if today.get(name) != restored.get(name)):
        Setting.objects.filter(name=name).delete()
        if name in today:
            Setting.objects.create(name=name, **today[name])
        yield wording.listed(wording.STAYS_CHANGED, Setting, [wording.lazy(site_settings.registry[name].label)])
