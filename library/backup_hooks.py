"""Reset the library after a restore: rescan every phone, and void every old approval."""

from collections.abc import Iterator

from backup import hooks
from core.phrases import phrase
from library import preferences
from library.models import Asset, Install, Inventory, Rollout, Slot


@hooks.around_restore
def _rescan_after_restore(restoring: hooks.RestoreContext) -> Iterator[None]:
    yield
    if Asset.objects.exists():
        start_afresh()
        restoring.findings.append(
            phrase("The library scans the phones, and plans nothing until you press “Scan and plan” under Drift.")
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
