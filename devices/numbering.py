"""Name several phones with a prefix and consecutive numbers."""

from collections.abc import Sequence

from django.db import transaction

from core.access import audit
from core.phrases import phrase
from devices import pool
from devices.models import Device


@transaction.atomic
def number(devices: Sequence[Device], prefix: str, first: int) -> None:
    """Rename the phones in the order given, all or none. Numbers are padded with zeros, so that the names sort."""
    digits = max(len(str(first + len(devices) - 1)), 2)
    before = [audit.snapshot(device) for device in devices]
    # One of them may have the name that another is about to get.
    Device.objects.filter(pk__in=[device.pk for device in devices]).update(name=None)
    for count, (device, snapshot) in enumerate(zip(devices, before, strict=True), first):
        pool.assign(device, {"name": f"{prefix}{count:0{digits}}"})
        device.save(update_fields=["name"])
        audit.record_edit(phrase("Changed"), device, snapshot)
