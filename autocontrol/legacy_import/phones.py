"""Import the older system's phones and groups. It knew a phone by its address, which here the record outlives."""

from django.db import transaction

from autocontrol.legacy_import.report import Report
from autocontrol.legacy_import.source import Row, Tables, parsed, text
from core.access import audit
from core.phrases import UserError, phrase
from devices import pool
from devices.discovery import hardware_ids
from devices.discovery.subnets import clean_address
from devices.models import Device, Group

# Among a phone's values. It finds the record again once the phone has moved.
OLD_ADDRESS = "old_address"


class Phones:
    def __init__(self, report: Report) -> None:
        self.by_serial: dict[str, Device] = {}
        self.by_name: dict[str, Device] = {}
        self._report, self._new = report, set[Device]()
        self._moved_in = {phone.values.get(OLD_ADDRESS): phone for phone in Device.objects.all()}

    def import_all(self, tables: Tables) -> None:
        groups = [(row, self._members(row)) for row in tables.get("device_group", [])]
        only_in_groups = [{"serial": serial} for _row, serials in groups for serial in serials]
        for row in tables.get("device", only_in_groups):
            try:
                with transaction.atomic():
                    self._phone(row)
            except UserError as problem:
                self._report.note(text(row, "serial"), phrase("The phone was left out. %(why)s", why=problem.phrase))
        for row, serials in groups:
            try:
                self._group(row, serials)
            except UserError as problem:
                self._report.note(text(row, "name"), phrase("The group was left out. %(why)s", why=problem.phrase))

    def _members(self, group: Row) -> list[str]:
        if isinstance(serials := parsed(group, "serials") or [], list):
            return [str(serial).strip() for serial in serials]
        self._report.note(text(group, "name"), phrase("Its list of phones can't be read, so it arrives empty."))
        return []

    def _phone(self, row: Row) -> None:
        serial, name = text(row, "serial"), text(row, "name")
        phone = self.by_serial.get(serial) or self._known(serial, text(row, "fingerprint"))
        if phone is None:
            phone = pool.enroll(serial, fingerprint=text(row, "fingerprint"), model=text(row, "model"))
            enabled = text(row, "enabled").lower() not in {"0", "false"}
            pool.edit(phone, enabled=enabled, note=text(row, "note"), values={OLD_ADDRESS: serial})
            try:
                pool.edit(phone, name=name)
            except UserError as problem:
                self._report.note(serial, phrase("It arrives with no name. %(why)s", why=problem.phrase))
            self._new.add(phone)
            self._report.added["phones"] += 1
        self.by_serial[serial] = phone
        if name:
            self.by_name[name] = phone

    def _known(self, serial: str, fingerprint: str) -> Device | None:
        number = hardware_ids.HardwareIds.clean(fingerprint).serial_number
        if number and (phone := Device.objects.filter(fingerprint=number).first()):
            return phone
        there = Device.objects.in_pool().filter(serial=clean_address(serial))
        same = (phone for phone in there if not number or hardware_ids.serial_number_of(phone) in ("", number))
        return self._moved_in.get(serial) or next(same, None)

    def _group(self, row: Row, serials: list[str]) -> None:
        is_new = not Group.objects.filter(name=text(row, "name")).exists()
        (group,) = pool.get_or_create_groups([text(row, "name")])
        # Only what is new joins, so that moving in again undoes nobody's edit.
        phones = [self.by_serial[serial] for serial in serials if serial in self.by_serial]
        group.devices.add(*(phone for phone in phones if is_new or phone in self._new))
        if is_new:
            group.description = text(row, "description")
            group.save()
            audit.record(phrase("Added"), group, after=audit.snapshot(group))
            self._report.added["groups"] += 1
        if gone := [serial for serial in serials if serial not in self.by_serial]:
            self._report.note(group, phrase("These were not in the pool: %(phones)s.", phones=", ".join(gone)))
