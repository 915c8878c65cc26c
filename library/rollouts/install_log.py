"""Write the install log. A line's end, its slot and the change feed are written together."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from core import changes, clock
from core.phrases import Phrase
from library import notifications
from library.models import Asset, Hold, Install, Inventory, Slot
from library.rollouts import holds


def draft(device_id: int | None, item: str, asset: Asset | None, **fields: Any) -> Install:
    action = Install.Action.UNINSTALL if not asset else Install.Action.INSTALL if asset.app_id else Install.Action.PUSH
    fields = {"action": action, "subject": str(asset or item)[:320], "at": clock.now(), **fields}
    return Install(device_id=device_id, item=item, asset=asset, **fields)


def publish(installs: Iterable[Install]) -> None:
    fields = ("rollout_id", "device_id", "way", "action", "item", "asset_id", "state")
    changes.publish_all("install", {each.pk: {name: getattr(each, name) for name in fields} for each in installs})


@transaction.atomic
def write(install: Install) -> None:
    install.save()
    publish([install])


def still_claimed(install: Install) -> QuerySet[Install]:
    """Select the line, if this worker still has it."""
    return Install.objects.filter(pk=install.pk, state=Install.State.WORKING, worker=install.worker_id)


@transaction.atomic
def end(install: Install, state: Install.State, message: Phrase, *, main_user: bool = True) -> bool:
    """Close a line. A slot describes the phone's main user, so the change of another user's copy leaves it alone."""
    now = clock.now()
    if not still_claimed(install).update(
        state=state, message=message, from_code=install.from_code, active=None, at=now
    ):
        return False
    install.state = state
    publish([install])
    if state == Install.State.FAILED:
        if install.rollout_id:
            holds.drop_overrides([install])
            holds.place([install], Hold.Cause.FAILED, message)
            Inventory.objects.filter(device=install.device_id).update(due_at=None)  # It may have got halfway.
    elif main_user:
        code = install.asset and install.asset.version_code
        found = {
            "seen": Slot.Seen.PRESENT if install.asset else Slot.Seen.ABSENT,
            "version_code": max(code, install.from_code or 0) if code and install.or_newer else code,
            "seen_at": now,
        }
        Slot.objects.update_or_create(device_id=install.device_id or 0, item=install.item, defaults=found)
    return True


def cancel(installs: QuerySet[Install], why: Phrase) -> list[Install]:
    """Cancel those of the lines that have not begun, and return them."""
    cancelled = []
    for install in installs.filter(state=Install.State.WAITING).select_related("asset"):
        install.state = Install.State.CANCELLED
        waiting = Install.objects.filter(pk=install.pk, state=Install.State.WAITING)
        if waiting.update(state=install.state, message=why, active=None, at=clock.now()):
            cancelled.append(install)
    holds.drop_overrides(cancelled)
    publish(cancelled)
    return cancelled


def withdraw_wipe_questions(installs: QuerySet[Install]) -> None:
    for failed_id in installs.filter(state=Install.State.FAILED).values_list("pk", flat=True):
        notifications.NEEDS_WIPE.close(str(failed_id))
