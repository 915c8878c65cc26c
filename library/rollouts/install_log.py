"""Write the install log. A line's end, its slot and the change feed are written together."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from core import changes, clock
from core.db import bulk
from core.phrases import Phrase
from library import notifications
from library.models import Asset, Hold, Install, Inventory, Slot
from library.rollouts import holds


def action_for(asset: Asset | None) -> Install.Action:
    return Install.Action.UNINSTALL if not asset else Install.Action.INSTALL if asset.app_id else Install.Action.PUSH


def draft(device_id: int | None, item: str, asset: Asset | None, **fields: Any) -> Install:
    fields = {"action": action_for(asset), "subject": str(asset or item)[:320], "at": clock.now(), **fields}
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


@transaction.atomic(savepoint=False)
def cancel(installs: QuerySet[Install], why: Phrase) -> list[Install]:
    """Cancel those of the lines that have not begun, and return them."""
    ids = list(installs.filter(state=Install.State.WAITING).order_by("pk").values_list("pk", flat=True))
    cancelled = []
    for some in bulk.batched(ids):
        # Locked by id and read again, since a worker may have claimed one meanwhile.
        locked = Install.objects.filter(pk__in=some).select_for_update()
        waiting = [each for each in locked.prefetch_related("asset") if each.state == Install.State.WAITING]
        ended = {"state": Install.State.CANCELLED, "message": why, "active": None, "at": clock.now()}
        Install.objects.filter(pk__in=[each.pk for each in waiting]).update(**ended)
        cancelled += waiting
    for install in cancelled:
        install.state = Install.State.CANCELLED
    holds.drop_overrides(cancelled)
    publish(cancelled)
    return cancelled


def withdraw_wipe_questions(installs: QuerySet[Install]) -> None:
    for failed_id in installs.filter(state=Install.State.FAILED).values_list("pk", flat=True):
        notifications.NEEDS_WIPE.close(str(failed_id))
