"""Keep the built-in permission groups in sync. Each app grants them its permissions from `AppConfig.ready`."""

from collections import defaultdict
from enum import StrEnum

from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.utils.translation import pgettext_lazy

from core.models import ReadyGroup, Scope

__all__ = ["Role", "Scope", "grant", "granted", "permissions_of", "sync"]


class Role(StrEnum):
    TASKS = "Tasks"
    DEVICES = "Devices"
    APPS = "Apps"
    LOGS = "Logs"
    MONITOR = "Monitor"
    READ_ONLY = "Read-only"


ROLE_NAMES: dict[str, object] = {
    Role.TASKS: pgettext_lazy("role", "Tasks"),
    Role.DEVICES: pgettext_lazy("role", "Devices"),
    Role.APPS: pgettext_lazy("role", "Apps"),
    Role.LOGS: pgettext_lazy("role", "Logs"),
    Role.MONITOR: pgettext_lazy("role", "Monitor"),
    Role.READ_ONLY: pgettext_lazy("role", "Read-only"),
}

_grants: defaultdict[Role | Scope, set[str]] = defaultdict(set)


def grant(role: Role | Scope, *permissions: str) -> None:
    """Give permissions such as "jobs.change_job" to a role. `Scope.RUN` takes those that start and stop work."""
    _grants[role].update(permissions)


def granted(*roles: Role | Scope) -> set[str]:
    return {permission for role in roles for permission in _grants[role]}


def permissions_of(scope: Scope) -> set[str]:
    """Return the permissions of an API key's scope, other than admin."""
    if scope == Scope.WRITE:
        return (granted(*Role) - granted(Scope.RUN)) | granted(Role.READ_ONLY)
    return granted(Role.READ_ONLY, scope)


@transaction.atomic
def sync() -> None:
    """Apply only what the apps have added or withdrawn since last time, so that an admin's own edits stay."""
    existing = {
        f"{p.content_type.app_label}.{p.codename}": p for p in Permission.objects.select_related("content_type")
    }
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
