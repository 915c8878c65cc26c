"""Match current devices to the devices in a backup. Ids alone can't: two databases hand out the same ones."""

from collections.abc import Callable, Collection, Iterator

from django.db.models import Max

from backup import hooks
from core.phrases import Phrase, phrase
from devices.models import Device

hooks.leave_out(
    "devices.Lease", "devices.DeviceTask", "devices.Frame", "devices.Transcript", because=phrase("It is live state.")
)

# The surest first: the same record, the same hardware, and then what phones can share or swap.
_MATCH_KEYS: list[Callable[[Device], object]] = [
    lambda device: (device.pk, device.created_at),
    lambda device: device.fingerprint,
    lambda device: device.android_id,
    lambda device: device.serial,
]


class DeviceMatcher:
    """A snapshot of the current devices, taken before a restore and matched against the restored ones after it."""

    def __init__(self) -> None:
        self._today = list(Device.objects.all())
        self.ids: dict[int, int] = {}

    def match(self, needed: Collection[int], highest_known: int) -> Iterator[Phrase]:
        """Fill `ids`, from today's to the restored, and say which phones differ.

        A `needed` phone that the backup lacks is kept: added again, it would be a new one that has done nothing.
        No id up to `highest_known` is handed out afterwards.
        """
        restored = Device.objects.in_bulk()
        self._pair(list(restored.values()))
        _reserve_ids(max([highest_known, *needed]))
        for device in self._today:
            if device.pk not in self.ids:
                yield self._keep(device) if device.pk in needed else _gone(device)
            elif (twin := restored[self.ids[device.pk]]).serial != device.serial:
                yield phrase(
                    "The phone %(phone)s was at %(today)s, and is back at the backup's address, %(backup)s.",
                    phone=twin,
                    today=device.serial,
                    backup=twin.serial,
                )
            elif _other_hardware(device, twin):
                yield phrase("The phone %(phone)s was other hardware in the backup.", phone=twin)
        if returned := [str(restored[pk]) for pk in sorted(restored.keys() - self.ids.values())]:
            yield phrase("Phones that only the backup had: %(phones)s.", phones=", ".join(returned))

    def _pair(self, restored: list[Device]) -> None:
        for key_of in _MATCH_KEYS:
            taken = set(self.ids.values())
            free = {key_of(device): device for device in restored if device.pk not in taken and key_of(device)}
            for device in self._today:
                if device.pk in self.ids or not (twin := free.get(key_of(device))):
                    continue
                if key_of is _MATCH_KEYS[0] or not _other_hardware(device, twin):
                    self.ids[device.pk] = free.pop(key_of(device)).pk

    def _keep(self, device: Device) -> Phrase:
        old_id, others = device.pk, Device.objects.all()
        for unique in ("name", "fingerprint"):
            if others.filter(**{unique: getattr(device, unique)}).exists():
                setattr(device, unique, None)
        device.pk, device.enabled = None, False
        device.save(force_insert=True)
        self.ids[old_id] = device.pk
        return phrase(
            "The phone %(phone)s is not in the backup. The ledger knows it, so it stays, disabled.", phone=device
        )


def _other_hardware(one: Device, other: Device) -> bool:
    mark = "fingerprint" if one.fingerprint and other.fingerprint else "android_id"
    ours, theirs = getattr(one, mark), getattr(other, mark)
    return bool(ours and theirs and ours != theirs)


def _gone(device: Device) -> Phrase:
    return phrase("The phone %(phone)s is not in the backup, and has left the pool.", phone=device)


def _reserve_ids(up_to: int) -> None:
    # An id that has been used once is never handed out again. MySQL has no other way to say so in a transaction.
    if up_to > (Device.objects.aggregate(last=Max("pk"))["last"] or 0):
        Device.objects.bulk_create([Device(pk=up_to)])
        Device.objects.filter(pk=up_to).delete()
