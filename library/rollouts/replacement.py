"""Forget what the library knew of a phone whose handset was replaced."""

from collections.abc import Sequence

from core import clock
from core.phrases import phrase
from devices.models import Device
from library.models import Hold, Install, Inventory, Rollout, Slot
from library.rollouts import install_log, planning


def forget(phones: Sequence[Device]) -> None:
    """Mark the phones' apps as unknown and due for a scan. Consent to wipe one handset does not pass to another."""
    # The time makes a scan of the old handset that is under way count for nothing.
    Slot.objects.filter(device__in=phones).update(seen=Slot.Seen.UNKNOWN, version_code=None, seen_at=clock.now())
    Inventory.objects.filter(device__in=phones).update(traits={}, scanned_at=None, due_at=None)
    Hold.objects.filter(device__in=phones, cause=Hold.Cause.FAILED).delete()
    lines = Install.objects.filter(device__in=phones)
    wiping = lines.filter(action__in=[Install.Action.UNINSTALL, Install.Action.REPLACE])
    install_log.cancel(wiping.exclude(rollout__state=Rollout.State.PROPOSED), phrase("The phone was replaced."))
    install_log.withdraw_wipe_questions(lines)
    planning.refresh()
