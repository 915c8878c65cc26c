"""Check many changes to the pool in memory, and write them together. `pool` makes them one at a time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import F
from django.db.models.lookups import IsNull

from core import changes
from core.access import audit
from core.db import bulk
from core.models import AuditEntry
from core.phrases import phrase
from devices import notifications, pool
from devices.models import Candidate, Device, Group

Member = Device.groups.through
_AT_ONCE = 500


class Batch:
    """A copy of the pool in memory, with the changes made to it.

    Save it in a transaction that holds `hardware_ids.lock`, and only if `version` is as it was before it was made.
    Unsaved records have no hash, hence `id`.
    """

    def __init__(self) -> None:
        phones = Device.objects.in_bulk()
        self.groups = {group.name: group for group in Group.objects.all()}
        self.by_name = {phone.name: phone for phone in phones.values() if phone.name}
        self.by_fingerprint = {phone.fingerprint: phone for phone in phones.values() if phone.fingerprint}
        self._by_address: dict[str, list[Device]] = defaultdict(list)
        for phone in phones.values():
            self._by_address[phone.serial].append(phone)
        self._group_names: dict[int, list[str]] = defaultdict(list)
        for phone_id, name in Member.objects.order_by("group__name").values_list("device", "group__name"):
            self._group_names[id(phones[phone_id])].append(name)
        self._added: list[Device] = []
        # Each with what its changed fields held, in order: one phone may take the name that another gave up.
        self._changed: dict[int, tuple[Device, dict[str, Any]]] = {}
        self._descriptions_before: dict[str, str] = {}

    @staticmethod
    def version() -> object:
        """Read what an import goes by, to tell whether it has changed. A phone's health plays no part."""
        fields = ("name", "enabled", "note", "values", "retired_at", "host", "serial", "fingerprint", "shared_serial")
        phones = Device.objects.values_list("pk", *fields, IsNull(F("seen_at"), True))
        return [
            list(rows.order_by("pk")) for rows in (phones, Group.objects.values_list(), Member.objects.values_list())
        ]

    def at(self, address: str) -> list[Device]:
        return [phone for phone in self._by_address[address] if phone.serial == address and not phone.retired_at]

    def groups_of(self, phone: Device) -> list[str]:
        return self._group_names[id(phone)]

    def group(self, name: str) -> Group:
        """Return the group, which is a new one if it is missing."""
        if (name := pool.match_group_name(name, self.groups)) not in self.groups:
            audit.current_actor().require("devices.add_group")
            self.groups[name] = Group(name=pool.clean_group_name(name))
        return self.groups[name]

    def describe(self, group: Group, description: str) -> None:
        self._descriptions_before.setdefault(group.name, group.description)
        group.description = description

    def enroll(self, address: str, *, fingerprint: str, host: str) -> Device:
        audit.current_actor().require("devices.add_device")
        phone = pool.build_device(address, fingerprint=fingerprint, host=host)
        self._added.append(phone)
        self._by_address[phone.serial].append(phone)
        if phone.fingerprint:
            self.by_fingerprint[phone.fingerprint] = phone
        return phone

    def edit(self, phone: Device, **changed: Any) -> None:
        """Change a phone as `pool.edit` does, and also its `host` and `serial`."""
        names = changed.pop("groups", None)
        before = {field: getattr(phone, field) for field in changed}
        pool.assign(phone, changed, is_taken=lambda name: self.by_name.get(name, phone) is not phone)
        if "name" in changed:
            self.by_name.pop(before["name"], None)
            self.by_name |= {phone.name: phone} if phone.name else {}
        if before.get("serial", phone.serial) != phone.serial:
            self._by_address[phone.serial].append(phone)
        if names is not None:
            before["groups"] = self.groups_of(phone)
            self._group_names[id(phone)] = sorted({self.group(name).name for name in names})
        if phone.pk:
            self._changed[id(phone)] = (phone, before)

    def save(self) -> None:
        entries = [*self._save_groups(), *self._save_changed(), *self._save_added()]
        AuditEntry.objects.bulk_create(entries, _AT_ONCE)
        regrouped = [phone for phone, before in self._changed.values() if "groups" in before]
        for start in range(0, len(regrouped), _AT_ONCE):
            Member.objects.filter(device__in=regrouped[start : start + _AT_ONCE]).delete()
        pairs = ((phone, self.groups[name]) for phone in regrouped + self._added for name in self.groups_of(phone))
        Member.objects.bulk_create((Member(device_id=phone.pk, group_id=group.pk) for phone, group in pairs), _AT_ONCE)

    def _save_groups(self) -> Iterable[AuditEntry]:
        for name, group in self.groups.items():
            if group.pk is None:
                group.save()
                yield audit.entry(phrase("Added"), group, after=audit.snapshot(group))
            elif name in self._descriptions_before:
                group.save()
                before, after = ({"description": text} for text in (self._descriptions_before[name], group.description))
                yield audit.entry(phrase("Changed"), group, before, after)

    def _save_changed(self) -> Iterable[AuditEntry]:
        for phone, before in self._changed.values():
            yield audit.entry(phrase("Changed"), phone, before, self._values(phone, before))
        for name in ("name", "enabled", "note", "values", "host", "serial"):
            bulk.update([phone for phone, before in self._changed.values() if name in before], name)
        if moved := [phone for phone, before in self._changed.values() if "serial" in before]:
            self._note_moves(moved)

    @staticmethod
    def _note_moves(phones: list[Device]) -> None:
        """Do what follows from a new address, as `pool.move` does for one phone."""
        for phone in phones:
            phone.spare_serial = ""
        bulk.update(phones, "spare_serial")
        changes.publish_all("device", {phone.pk: {"address": phone.serial} for phone in phones})
        ids, places = {phone.pk for phone in phones}, {(phone.host, phone.serial) for phone in phones}
        for candidate in Candidate.objects.all():
            if candidate.known_as_id in ids or (candidate.host, candidate.serial) in places:
                candidate.delete()
        notifications.PHONE_MOVED.close_all_but(
            str(pk) for pk in Device.objects.values_list("pk", flat=True) if pk not in ids
        )

    def _save_added(self) -> Iterable[AuditEntry]:
        found = {(candidate.host, candidate.serial): candidate for candidate in Candidate.objects.all()}
        bulk.create(self._added)
        for phone in self._added:
            if candidate := found.pop((phone.host, phone.serial), None):
                candidate.delete()
            after = {"address": phone.serial} | self._values(phone, ["name", "enabled", "note", "values", "groups"])
            yield audit.entry(phrase("Added a phone"), phone, after=after)

    def _values(self, phone: Device, fields: Iterable[str]) -> dict[str, Any]:
        return {field: self.groups_of(phone) if field == "groups" else getattr(phone, field) for field in fields}
