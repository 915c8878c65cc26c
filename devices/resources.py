"""Import and export phones and groups. An import contacts no phone, and removes none."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from import_export.fields import Field
from import_export.results import RowResult
from import_export.widgets import Widget
from tablib import Dataset

from core.access import audit
from core.db import executor
from core.phrases import Phrase, UserError, phrase
from core.tabular import table_reader
from core.tabular.importing import Cells, Changes, ImportField, ImportResource, ValuesField
from core.text import visible_text
from devices import pool
from devices.discovery import hardware_ids
from devices.discovery.subnets import clean_address
from devices.models import Device, Group
from devices.models.host import heard_hosts
from devices.pool_batch import Batch

# Runs wait while an import writes, which takes a few seconds for this many.
MAX_ROWS = 10_000
# A column of the phones' own values is headed as a job spells it.
VALUE = "phone."

_SWITCH = dict.fromkeys(("yes", "y", "true", "1", "on", "是", "启用"), True)
_SWITCH |= dict.fromkeys(("no", "n", "false", "0", "off", "否", "停用", "禁用"), False)
_BETWEEN_GROUPS = re.compile("[,，;；、]")


class PoolChanges(Changes):
    """Changes with no count of removals."""

    @property
    def counts(self) -> dict[str, int]:
        return {"added": len(self.added), "updated": len(self.updated), "unchanged": self.unchanged}

    @property
    def summary(self) -> Phrase:
        return phrase("Rows: %(added)s added, %(updated)s updated, %(unchanged)s unchanged.", **self.counts)


class PoolResource(ImportResource):
    """The base of phones and groups. A column that the table lacks is left as it is.

    A field's first alias is its heading in a Chinese export.
    """

    permission: str
    preview_headings = [_("Name"), _("What changes")]

    @classmethod
    def get_result_class(cls) -> type[Changes]:
        return PoolChanges

    def import_file(self, content: bytes | str, *, preview: bool = False) -> Changes:
        audit.current_actor().require(self.permission)
        table = table_reader.read(content, self.columns(), lenient=True)
        unknown = self.check_columns(table.keys)
        rows = list(islice(table, MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            raise table_reader.BadTable(phrase("The table has more than %(limit)s rows. Divide it.", limit=MAX_ROWS))
        if unknown:
            table.warnings.append(phrase("These columns were not read: %(names)s.", names=", ".join(unknown)))
        changes = self.import_rows(rows, preview=preview)
        changes.warnings[:0] = table.warnings
        return changes

    def check_columns(self, keys: list[str]) -> list[str]:
        """Return the columns that will not be read."""
        return [key for key in keys if key not in self.fields]

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        self.batch = Batch()
        # The labels of the fields that change, by the id of each stored record.
        self.changed_fields: dict[int, list[str]] = {}
        self._first_rows: dict[int, int] = {}

    def skip_row(self, instance: Device | Group, *args: Any) -> bool:
        return instance.pk is not None and not self.changed_fields.get(instance.pk)

    def after_import_row(self, row: Cells, row_result: RowResult, **kwargs: Any) -> None:
        # An unsaved record has no hash, hence `id`.
        if (first := self._first_rows.setdefault(id(row_result.instance), self.row_number)) != self.row_number:
            raise UserError(phrase("It is the same one as row %(row)s.", row=first))

    def save_changes(self, compare: Callable[[], Changes]) -> Changes:
        def attempt(take_lock: Callable[[], None]) -> Changes:
            changes = compare()
            with transaction.atomic():
                take_lock()
                self.batch.save()
            return changes

        return executor.optimistically(attempt, hardware_ids.lock, Batch.version)

    def preview_cells(self, instance: Device | Group) -> list[str]:
        return [str(instance), ", ".join(self.changed_fields.get(instance.pk, []))]

    def iter_queryset(self, queryset: Iterable[Any]) -> Iterator[Any]:
        """Keep the list's own order. A pool is small enough to be read at once."""
        return iter(queryset)

    def get_export_headers(self, selected_fields: Any = None) -> list[str]:
        return [
            own.aliases[0] if isinstance(own, ImportField) and _in_chinese() else own.column_name
            for own in self.get_export_fields(selected_fields)
        ]


class GroupResource(PoolResource):
    permission = "devices.change_group"
    help_text = _("The columns are name and description.")

    name = ImportField("name", ["名称", "group", "分组", "分组名称", "组名"], required=True, is_id=True)
    description = ImportField("description", ["描述", "note", "说明", "备注"])

    def get_instance(self, instance_loader: Any, row: Cells) -> Group | None:
        return self.batch.groups.get(pool.match_group_name(row["name"], self.batch.groups))

    def init_instance(self, row: Cells) -> Group:
        return self.batch.group(row["name"])

    def import_instance(self, instance: Group, row: Cells, **kwargs: Any) -> None:
        if "description" in row and not _same(row["description"], instance.description):
            self.batch.describe(instance, row["description"])
            if instance.pk:
                self.changed_fields[instance.pk] = ["description"]


class _SwitchWidget(Widget):
    def clean(self, value: str, row: Any = None, **kwargs: Any) -> bool:
        if value.lower() not in _SWITCH:
            raise UserError(phrase("“enabled” takes yes or no, not “%(given)s”.", given=value[:60]))
        return _SWITCH[value.lower()]

    def render(self, value: bool, obj: Any = None, **kwargs: Any) -> str:
        yes, no = ("是", "否") if _in_chinese() else ("yes", "no")
        return yes if value else no


class _GroupsWidget(Widget):
    def render(self, value: Any, obj: Any = None, **kwargs: Any) -> str:
        return _join_groups([group.name for group in value.all()])


class PhoneResource(PoolResource):
    permission = "devices.change_device"
    help_text = _("The columns are name, address, groups, enabled and note. A new phone needs only its address.")

    name = ImportField("name", ["名称", "名字", "设备名", "设备名称", "备注名"], is_id=True)
    address = ImportField("serial", ["地址", "serial", "ip", "ip address", "序列号", "IP地址", "设备地址"], is_id=True)
    host = ImportField("host", ["主机"])
    fingerprint = ImportField("fingerprint", ["指纹", "设备指纹"], is_id=True)
    enabled = ImportField("enabled", ["启用", "已启用", "是否启用"], widget=_SwitchWidget())
    groups = ImportField("groups", ["分组", "group", "设备分组", "手机分组"], widget=_GroupsWidget())
    note = ImportField("note", ["备注", "notes"])
    port = ImportField("", ["端口", "端口号", "adb port", "ADB端口"], is_id=True)

    def before_export(self, queryset: QuerySet[Device], **kwargs: Any) -> None:
        names = sorted({name for values in queryset.values_list("values", flat=True) for name in values})
        self.fields |= {VALUE + name: ValuesField(name, VALUE + name) for name in names}

    def filter_export(self, queryset: QuerySet[Device], **kwargs: Any) -> QuerySet[Device]:
        return queryset.prefetch_related("groups")

    def get_export_fields(self, selected_fields: Any = None) -> list[Field]:
        """Leave out the port, which an export has in the address."""
        return [own for own in super().get_export_fields(selected_fields) if own.column_name != "port"]

    def check_columns(self, keys: list[str]) -> list[str]:
        if not {"name", "address", "fingerprint"} & set(keys):
            raise table_reader.BadTable(phrase("The table needs a column “address”, “name” or “fingerprint”."))
        return [key for key in super().check_columns(keys) if not _value_columns([key])]

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        super().before_import(dataset, **kwargs)
        self._running_hosts = {settings.HOST_NAME, *heard_hosts().values_list("host", flat=True)}

    def before_import_row(self, row: Cells, **kwargs: Any) -> None:
        row["address"] = _address(row)
        for key in ("host", "fingerprint"):
            row.setdefault(key, "")

    def get_instance(self, instance_loader: Any, row: Cells) -> Device | None:
        """Find the phone by its fingerprint, else by its name, else by its address."""
        number = hardware_ids.HardwareIds.clean(row["fingerprint"]).serial_number
        if phone := self.batch.by_fingerprint.get(number):
            return phone
        if phone := self.batch.by_name.get(row.get("name", "")):
            if number and hardware_ids.serial_number_of(phone) not in ("", number):
                raise UserError(phrase("Another phone is named “%(name)s”.", name=row["name"]))
            return phone
        address = row["address"]
        there = (phone for phone in self.batch.at(address) if not row["host"] or phone.host in ("", row["host"]))
        found = [phone for phone in there if not (number and phone.fingerprint)]
        if len(found) > 1:
            reason = phrase("Several phones have the address %(address)s. Give the name of one.", address=address)
            raise UserError(reason)
        return next(iter(found), None)

    def init_instance(self, row: Cells) -> Device:
        if not row["address"]:
            raise UserError(phrase("No phone has this name or fingerprint, and a new one needs an address."))
        phone = self.batch.enroll(row["address"], fingerprint=row["fingerprint"], host=row["host"])
        if phone.host not in self._running_hosts:
            reason = phrase("No host called %(host)s is running. Leave the cell empty for this one.", host=phone.host)
            self.warnings.append(self.in_this_row(reason))
        return phone

    def import_instance(self, phone: Device, row: Cells, **kwargs: Any) -> None:
        edits = self._edits(phone, row)
        changed = list(edits)
        host, address = row["host"] or phone.host, row["address"] or phone.serial
        is_elsewhere = (host, address) != (phone.host, phone.serial)
        if is_elsewhere and phone.seen_at:
            # The pool follows a phone as it moves, and a table that was saved last week does not.
            reason = phrase(
                "%(phone)s stays at %(address)s, where it last answered.", phone=phone, address=phone.serial
            )
            self.warnings.append(self.in_this_row(reason))
        elif is_elsewhere:
            edits |= {"host": pool.clean_host(host), "serial": address}
            changed.append("serial")
        if edits:
            self.batch.edit(phone, **edits)
        if phone.pk:
            fields: Iterable[Any] = map(Device._meta.get_field, changed)
            self.changed_fields[phone.pk] = [str(own.verbose_name) for own in fields]

    def _edits(self, phone: Device, row: Cells) -> dict[str, Any]:
        """Return the row's values that differ from the phone's, but for its host and address."""
        texts = {"name": phone.name or "", "note": phone.note}
        edits: dict[str, Any] = {key: row[key] for key, now in texts.items() if key in row and not _same(row[key], now)}
        if row.get("enabled") and (enabled := self.fields["enabled"].clean(row)) != phone.enabled:
            edits["enabled"] = enabled
        groups = self.batch.groups_of(phone)
        is_regrouped = "groups" in row and not _same(row["groups"], _join_groups(groups))
        if is_regrouped and (names := _split_groups(row["groups"], self.batch)) != set(groups):
            edits["groups"] = sorted(names)
        spelled = {name.lower(): name for name in phone.values} | {name: name for name in phone.values}
        columns = _value_columns(row).items()
        given = {spelled.get(name) or spelled.get(name.lower(), name): row[key] for key, name in columns}
        if given := {name: text for name, text in given.items() if not _same(text, phone.values.get(name, ""))}:
            edits["values"] = {name: text for name, text in (phone.values | given).items() if text or name not in given}
        return edits


def _address(row: Cells) -> str:
    """Join the address and the port, where the table has them apart."""
    typed, port = visible_text(row.get("address", "")).strip(), visible_text(row.get("port", "")).strip()
    if not (typed and port):
        return typed and clean_address(typed)
    if not port.isdecimal() or len(port) > 5 or not 0 < int(port) < 65536:
        raise UserError(phrase("“%(port)s” is not a port from 1 to 65535.", port=port[:60]))
    has_port = re.search(r"[:：] ?\d+$", typed)
    address = clean_address(typed if has_port else f"{typed.rstrip(':：')}:{int(port)}")
    if not address.endswith(f":{int(port)}"):
        raise UserError(phrase("The address %(address)s has another port than %(port)s.", address=address, port=port))
    return address


def _join_groups(names: list[str]) -> str:
    return ("\n" if _BETWEEN_GROUPS.search("".join(names)) else ", ").join(names)


def _split_groups(cell: str, batch: Batch) -> set[str]:
    is_whole = "\n" in cell or cell in batch.groups
    names = {name.strip() for name in (cell.splitlines() if is_whole else _BETWEEN_GROUPS.split(cell))} - {""}
    return {pool.match_group_name(name, batch.groups) for name in names}


def _value_columns(keys: Iterable[str]) -> dict[str, str]:
    """Map each “phone.” heading to its value's name. “PHONE.CITY” was capitalised as a whole, so it gives “city”."""
    headings = {key: key if key.startswith(VALUE) else key.lower() for key in keys}
    return {key: heading.removeprefix(VALUE) for key, heading in headings.items() if heading.startswith(VALUE)}


def _same(cell: str, stored: str) -> bool:
    """Compare texts, ignoring outer spaces and the kind of line break, which a spreadsheet does not keep."""
    return cell.splitlines() == stored.strip().splitlines()


def _in_chinese() -> bool:
    return (get_language() or "").startswith("zh")
