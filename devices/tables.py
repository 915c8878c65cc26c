"""Phones and groups as tables. An import is all or nothing, and contacts no phone."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import get_language

from core.access import audit
from core.access.actors import Forbidden
from core.db import executor
from core.phrases import Phrase, UserError, phrase
from core.tabular import table_reader
from core.tabular.table_reader import Column, Row
from core.text import visible_text
from devices import pool
from devices.discovery import hardware_ids
from devices.discovery.subnets import clean_address
from devices.models import Device, Group
from devices.models.host import heard_hosts
from devices.pool_batch import Batch

# Runs wait while an import writes, which takes a few seconds for this many.
MAX_ROWS = 10_000
MAX_FAULTS = 50
# A column of the phones' own values is headed as a job spells it.
VALUE = "phone."

# The first alias is the heading of an export in Chinese.
PHONE_COLUMNS = [
    Column("name", ["名称", "名字", "设备名", "设备名称", "备注名"], is_id=True),
    Column("address", ["地址", "serial", "ip", "ip address", "序列号", "IP地址", "设备地址"], is_id=True),
    Column("host", ["主机"]),
    Column("fingerprint", ["指纹", "设备指纹"], is_id=True),
    Column("enabled", ["启用", "已启用", "是否启用"]),
    Column("groups", ["分组", "group", "设备分组", "手机分组"]),
    Column("note", ["备注", "notes"]),
]
# Read, and never written: an export has the port in the address.
_PORT = Column("port", ["端口", "端口号", "adb port", "ADB端口"], is_id=True)
GROUP_COLUMNS = [
    Column("name", ["名称", "group", "分组", "分组名称", "组名"], required=True, is_id=True),
    Column("description", ["描述", "note", "说明", "备注"]),
]

_SWITCH = dict.fromkeys(("yes", "y", "true", "1", "on", "是", "启用"), True)
_SWITCH |= dict.fromkeys(("no", "n", "false", "0", "off", "否", "停用", "禁用"), False)
_BETWEEN_GROUPS = re.compile("[,，;；、]")

Lines = tuple[list[str], Iterator[list[str]]]


class BadRows(UserError):
    def __init__(self, faults: list[Phrase]) -> None:
        self.faults = faults[:MAX_FAULTS]
        listed = "\n".join(f"  {fault}" for fault in self.faults)
        super().__init__(phrase("Nothing was saved. Rows to mend: %(count)s.\n%(all)s", count=len(faults), all=listed))


@dataclass
class Changes:
    added: list[str] = field(default_factory=list)
    # Each record's name, and the fields that change.
    updated: dict[str, list[str]] = field(default_factory=dict)
    unchanged: int = 0
    warnings: list[Phrase] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return {"added": len(self.added), "updated": len(self.updated), "unchanged": self.unchanged}

    @property
    def summary(self) -> Phrase:
        return phrase("Rows: %(added)s added, %(updated)s updated, %(unchanged)s unchanged.", **self.counts)

    def note(self, record: Device | Group, *, is_new: bool, changed: Iterable[str]) -> None:
        if is_new:
            self.added.append(str(record))
        elif changed:
            self.updated[str(record)] = list(changed)
        else:
            self.unchanged += 1


def of_phones(phones: QuerySet[Device]) -> Lines:
    listed = list(phones.prefetch_related("groups"))
    names = sorted({name for phone in listed for name in phone.values})
    header = [*_header(PHONE_COLUMNS), *(VALUE + name for name in names)]
    cells = ((phone, _cells(phone, [group.name for group in phone.groups.all()])) for phone in listed)
    return header, ([*own.values(), *(phone.values.get(name, "") for name in names)] for phone, own in cells)


def of_groups(groups: QuerySet[Group]) -> Lines:
    return _header(GROUP_COLUMNS), ([group.name, group.description] for group in groups)


def put_phones(content: bytes, *, preview: bool = False) -> Changes:
    """A column that the table lacks is left as it is, and no phone is removed."""
    audit.current_actor().require("devices.change_device")
    table = table_reader.read(content, [*PHONE_COLUMNS, _PORT], lenient=True)
    if not {"name", "address", "fingerprint"} & set(table.keys):
        raise table_reader.BadTable(phrase("The table needs a column “address”, “name” or “fingerprint”."))
    known = [column.key for column in PHONE_COLUMNS] + [_PORT.key, *_value_columns(table.keys)]
    running = {settings.HOST_NAME, *heard_hosts().values_list("host", flat=True)}
    return _put(table, known, partial(_put_phone, running_hosts=running), preview)


def put_groups(content: bytes, *, preview: bool = False) -> Changes:
    audit.current_actor().require("devices.change_group")
    return _put(table_reader.read(content, GROUP_COLUMNS, lenient=True), ["name", "description"], _put_group, preview)


def _put(
    table: table_reader.Table, known: list[str], put_row: Callable[[Row, Batch, Changes], object], preview: bool
) -> Changes:
    rows = []
    for row in table:
        rows.append(row)
        if len(rows) > MAX_ROWS:
            raise table_reader.BadTable(phrase("The table has more than %(limit)s rows. Divide it.", limit=MAX_ROWS))
    warnings = [*table.warnings]
    if unknown := [key for key in table.keys if key not in known]:
        warnings.append(phrase("These columns were not read: %(names)s.", names=", ".join(unknown)))

    def attempt(take_lock: Callable[[], None]) -> Changes:
        batch, changes, faults, row_of = Batch(), Changes(warnings=[*warnings]), [], dict[int, int]()
        for row in rows:
            if row.fault:
                faults.append(row.fault)
                continue
            try:
                if (first := row_of.setdefault(id(put_row(row, batch, changes)), row.number)) != row.number:
                    raise UserError(phrase("It is the same one as row %(row)s.", row=first))
            except Forbidden:
                raise
            except UserError as problem:
                faults.append(_in_row(row, problem.phrase))
        if faults:
            raise BadRows(faults)
        if not preview:
            with transaction.atomic():
                take_lock()
                batch.save()
        return changes

    return executor.optimistically(attempt, hardware_ids.lock, Batch.version)


def _put_group(row: Row, batch: Batch, changes: Changes) -> Group:
    group = batch.group(row["name"])
    differs = "description" in row.cells and not _same(row["description"], group.description)
    if differs:
        batch.describe(group, row["description"])
    changes.note(group, is_new=group.pk is None, changed=["description"] * differs)
    return group


def _put_phone(row: Row, batch: Batch, changes: Changes, running_hosts: set[str]) -> Device:
    address = _address(row)
    phone = _known_phone(row, address, batch)
    if phone is None:
        if not address:
            raise UserError(phrase("No phone has this name or fingerprint, and a new one needs an address."))
        phone = batch.enroll(address, fingerprint=row["fingerprint"], host=row["host"])
        if phone.host not in running_hosts:
            reason = phrase("No host called %(host)s is running. Leave the cell empty for this one.", host=phone.host)
            changes.warnings.append(_in_row(row, reason))
    edits = _edits(row, phone, batch)
    changed = list(edits)
    place = (row["host"] or phone.host, address or phone.serial)
    moves = place != (phone.host, phone.serial)
    if moves and phone.seen_at:
        # The pool follows a phone as it moves, and a table that was saved last week does not.
        reason = phrase("%(phone)s stays at %(address)s, where it last answered.", phone=phone, address=phone.serial)
        changes.warnings.append(_in_row(row, reason))
    elif moves:
        edits |= {"host": pool.clean_host(place[0]), "serial": place[1]}
        changed.append("serial")
    if edits:
        batch.edit(phone, **edits)
    labels = [str(Device._meta.get_field(name).verbose_name) for name in changed if phone.pk]  # type: ignore[union-attr]
    changes.note(phone, is_new=phone.pk is None, changed=labels)
    return phone


def _address(row: Row) -> str:
    """Join the address and the port, where the table has them apart."""
    typed, port = visible_text(row["address"]).strip(), visible_text(row["port"]).strip()
    if not (typed and port):
        return typed and clean_address(typed)
    if not port.isdecimal() or len(port) > 5 or not 0 < int(port) < 65536:
        raise UserError(phrase("“%(port)s” is not a port from 1 to 65535.", port=port[:60]))
    has_port = re.search(r"[:：] ?\d+$", typed)
    address = clean_address(typed if has_port else f"{typed.rstrip(':：')}:{int(port)}")
    if not address.endswith(f":{int(port)}"):
        raise UserError(phrase("The address %(address)s has another port than %(port)s.", address=address, port=port))
    return address


def _known_phone(row: Row, address: str, batch: Batch) -> Device | None:
    number = hardware_ids.HardwareIds.clean(row["fingerprint"]).serial_number
    if phone := batch.by_fingerprint.get(number):
        return phone
    if phone := batch.by_name.get(row["name"]):
        if number and hardware_ids.serial_number_of(phone) not in ("", number):
            raise UserError(phrase("Another phone is named “%(name)s”.", name=row["name"]))
        return phone
    there = (phone for phone in batch.at(address) if not row["host"] or phone.host in ("", row["host"]))
    found = [phone for phone in there if not (number and phone.fingerprint)]
    if len(found) > 1:
        raise UserError(phrase("Several phones have the address %(address)s. Give the name of one.", address=address))
    return next(iter(found), None)


def _edits(row: Row, phone: Device, batch: Batch) -> dict[str, Any]:
    now = _cells(phone, batch.groups_of(phone))
    differing = [key for key in now if key in row.cells and not _same(row[key], now[key])]
    edits: dict[str, Any] = {key: row[key] for key in ("name", "note") if key in differing}
    if row["enabled"]:
        if (enabled := _SWITCH.get(row["enabled"].lower())) is None:
            raise UserError(phrase("“enabled” takes yes or no, not “%(given)s”.", given=row["enabled"][:60]))
        edits |= {"enabled": enabled} if enabled != phone.enabled else {}
    if "groups" in differing and (names := _group_names(row["groups"], batch)) != set(batch.groups_of(phone)):
        edits["groups"] = sorted(names)
    spelled = {name.lower(): name for name in phone.values} | {name: name for name in phone.values}
    columns = _value_columns(row.cells).items()
    given = {spelled.get(name) or spelled.get(name.lower(), name): row[key] for key, name in columns}
    if given := {name: text for name, text in given.items() if not _same(text, phone.values.get(name, ""))}:
        edits["values"] = {name: text for name, text in (phone.values | given).items() if text or name not in given}
    return edits


def _cells(phone: Device, groups: list[str]) -> dict[str, str]:
    yes, no = ("是", "否") if _in_chinese() else ("yes", "no")
    return {
        "name": phone.name or "",
        "address": phone.serial,
        "host": phone.host,
        "fingerprint": phone.fingerprint or "",
        "enabled": yes if phone.enabled else no,
        "groups": ("\n" if _BETWEEN_GROUPS.search("".join(groups)) else ", ").join(groups),
        "note": phone.note,
    }


def _group_names(cell: str, batch: Batch) -> set[str]:
    is_whole = "\n" in cell or cell in batch.groups
    return {name.strip() for name in (cell.splitlines() if is_whole else _BETWEEN_GROUPS.split(cell))} - {""}


def _value_columns(keys: Iterable[str]) -> dict[str, str]:
    """A heading keeps its case only if “phone.” has: “PHONE.CITY” was capitalised as a whole."""
    headings = {key: key if key.startswith(VALUE) else key.lower() for key in keys}
    return {key: heading.removeprefix(VALUE) for key, heading in headings.items() if heading.startswith(VALUE)}


def _same(cell: str, stored: str) -> bool:
    """A spreadsheet keeps neither outer spaces nor the kind of line break."""
    return cell.splitlines() == stored.strip().splitlines()


def _header(columns: list[Column]) -> list[str]:
    return [column.aliases[0] if _in_chinese() else column.key for column in columns]


def _in_chinese() -> bool:
    return (get_language() or "").startswith("zh")


def _in_row(row: Row, reason: Phrase) -> Phrase:
    return phrase("Row %(row)s: %(reason)s", row=row.number, reason=reason)
