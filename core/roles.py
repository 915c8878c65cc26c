"""The ready groups. Each app says, from `AppConfig.ready`, which of its permissions go to which."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from django.contrib.auth.models import Group, Permission
from django.db import transaction

from core.models import ReadyGroup, Scope

__all__ = ["Role", "Scope", "grant", "granted", "permissions_of", "sync"]


class Role(StrEnum):
    TASKS = "Tasks"
    DEVICES = "Devices"
    APPS = "Apps"
    LOGS = "Logs"
    MONITOR = "Monitor"
    READ_ONLY = "Read-only"


_grants: defaultdict[Role | Scope, set[str]] = defaultdict(set)


def grant(role: Role | Scope, *permissions: str) -> None:
    """Give permissions such as "jobs.change_job" to a role. `Scope.RUN` takes those that start and stop work."""
    _grants[role].update(permissions)


def granted(*roles: Role | Scope) -> set[str]:
    return {permission for role in roles for permission in _grants[role]}


def permissions_of(scope: Scope) -> set[str]:
    """What an API key with this scope, other than admin, may do."""
    if scope == Scope.WRITE:
        return granted(*Role) - granted(Scope.RUN)
    return granted(Role.READ_ONLY, scope)


def labels(permissions: Iterable[Permission]) -> set[str]:
    return {f"{permission.content_type.app_label}.{permission.codename}" for permission in permissions}


@transaction.atomic
def sync() -> None:
    """Apply only what the apps have added or withdrawn since last time, so that an admin's own edits stay."""
    existing = {labels([p]).pop(): p for p in Permission.objects.select_related("content_type")}
    for role in Role:
        ready, is_new = ReadyGroup.objects.get_or_create(role=role.value)
        if is_new:
            ready.group = Group.objects.get_or_create(name=role.value)[0]
        wanted, given = granted(role) & existing.keys(), set(ready.given) & existing.keys()
        if ready.group:
            ready.group.permissions.add(*(existing[name] for name in wanted - given))
            ready.group.permissions.remove(*(existing[name] for name in given - wanted))
        ready.given = sorted(wanted)
        ready.save()
