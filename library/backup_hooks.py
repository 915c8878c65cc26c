"""Reset the library after a restore: rescan every phone, and void every old approval."""

from collections.abc import Iterator

from django.db.models import Q

from backup import hooks
from core.phrases import phrase
from library import preferences
from library.models import Asset, Grant, Hold, Install, Inventory, Rollout, Slot

hooks.keep_access_settings(preferences.STORE_TOKEN.name)
hooks.preview_edits("library.App", "library.Asset", "library.MediaSet", "library.Feed", "library.Subscription")


@hooks.around_restore
def _rescan_after_restore(restoring: hooks.RestoreContext) -> Iterator[None]:
    yield
    if Asset.objects.exists():
        start_afresh()
        restoring.findings.append(
            phrase("The library scans the phones, and plans nothing until you press “Scan and plan” under App status.")
        )


@hooks.around_restore
def _keep_later_decisions(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Revoke the restored grants that have gone since, or that would undo a later decision of a person."""
    in_force = set(Grant.objects.filter(revoked=False).values_list("pk", flat=True))
    decisions = Hold.objects.exclude(cause=Hold.Cause.FAILED).filter(at__gt=restoring.backup_made_at)
    paused = Install.objects.filter(rollout__state=Rollout.State.PAUSED)
    items = {*decisions.values_list("item", flat=True), *paused.values_list("item", flat=True)}
    yield
    if not restoring.same_deployment:
        return
    outdated = ~Q(pk__in=in_force) | (Q(app=None) | Q(app__package__in=items) if items else Q())
    if count := Grant.objects.filter(outdated, revoked=False).update(revoked=True):
        restoring.findings.append(
            phrase("Auto-approvals that stay revoked, since they would undo a later decision: %(count)s.", count=count)
        )


def start_afresh() -> None:
    from library.rollouts import plans  # It loads the driver, which every command would then wait for.

    why = phrase("A backup was restored.")
    Install.objects.filter(state=Install.State.WORKING).update(state=Install.State.WAITING)
    for rollout in Rollout.objects.unfinished():
        plans.void(rollout, why)
    Install.objects.filter(state=Install.State.WAITING).update(state=Install.State.CANCELLED, active=None, message=why)
    Slot.objects.update(seen=Slot.Seen.UNKNOWN, seen_at=None)
    Inventory.objects.update(due_at=None)
    Asset.objects.update(checked_at=None)
    preferences.READ_ONLY.set(True)
