"""Import and export accounts, with their phones, owners, states and secret columns."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any

from django.db.models import Q
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables
from import_export.fields import Field
from tablib import Dataset

from accounts import headings, secret_columns, states
from accounts.cell_cipher import CellCipher
from accounts.models import Account, AccountList, AccountState
from accounts.sheets.resource import NAME_ALIASES, SheetResource
from accounts.signals import accounts_imported
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from core.secrets.scrubbing import MASK, SHORTEST
from core.tabular.importing import Cells, Changes, ImportField, columns_in
from core.tabular.table_reader import Row, fold
from devices.models import Device

# What the rows call the state while they are compared, since a further column may be headed “state”.
STATE = "account state"


class AccountResource(SheetResource):
    """The accounts of one list. `secret` names further columns to hide, beside those that are headed like secrets."""

    help_text = _(
        "The header names the columns: account, and if you like name, phone, owner, state and any others. A column "
        "such as password is encrypted and hidden. Without a header, each line is an account."
    )
    column_label = _("The column that has the accounts")
    preview_headings = [_("Account"), _("Display name"), _("Further columns")]

    identity = ImportField(
        "identity",
        ["account", "身份", "账号", "帐号", "账户", "账号ID", "用户ID", "account id", "user id", "uid", "id"],
        required=True,
        is_id=True,
    )
    name = ImportField("name", NAME_ALIASES)
    phone = ImportField("device", ["device", "手机", "设备"])

    sheet: AccountList

    def __init__(self, sheet: AccountList, *, secret: Sequence[str] = (), **options: Any) -> None:
        super().__init__(sheet, **options)
        self._marked, self._is_table, self._notes = {fold(name): name for name in secret}, False, list[Phrase]()
        self.own_columns |= {"owner", STATE}

    def get_export_fields(self, selected_fields: Any = None) -> list[Field]:
        """Put the owner and the state after the phone. A roster has each only if one of its accounts needs it."""
        fields = super().get_export_fields()
        return [*fields[:3], *self._owner_and_state, *fields[3:]]

    @cached_property
    def _owner_and_state(self) -> list[Field]:
        accounts, state = self.sheet.current_rows(), STATE if self.sheet.find_column("state") else "state"
        return [
            Field(attribute, heading, readonly=True)
            for attribute, heading, default in (("owner", "owner", ""), ("state", state, AccountState.ACTIVE))
            if not self.sheet.is_roster or accounts.exclude(**{attribute: default}).exists()
        ]

    def is_secret(self, heading: str) -> bool:
        return fold(heading) in self._marked or secret_columns.is_secret(self.sheet, heading)

    @sensitive_variables()
    def import_file(self, content: bytes | str, *, preview: bool = False) -> Changes:
        self._is_table = True
        return super().import_file(content, preview=preview)

    def check_import(self, rows: Sequence[Row]) -> None:
        super().check_import(rows)
        further = {fold(column) for column in columns_in(rows) if column not in self.own_columns}
        for folded, heading in self._marked.items():
            if folded not in further:
                raise UserError(phrase("The table has no further column “%(name)s” to keep secret.", name=heading[:60]))
            if (stored := self.sheet.find_column(heading)) in self.sheet.columns:
                raise UserError(
                    phrase("The list already has the column “%(name)s”. Make it secret first.", name=stored)
                )

    def renamed_columns(self, rows: Sequence[Row]) -> dict[str, str]:
        """Also find the owners and the states. A heading that the list has as a further column stays one."""
        renamed, given = super().renamed_columns(rows), columns_in(rows)
        new = [column for column in given if column not in renamed and column not in self.sheet.all_columns]
        if "owner" not in given and (owner := next(filter(headings.is_owner, new), None)):
            renamed[owner] = "owner"
        if STATE not in given and (state := next(filter(headings.is_state, new), None)):
            if self.holds_states({row[state] for row in rows} - {""}):
                renamed[state] = STATE
            else:
                note = phrase("“%(name)s” does not hold accounts' states, so it is a further column.", name=state)
                self._notes.append(note)
        return renamed

    def holds_states(self, cells: set[str]) -> bool:
        """Tell whether a column that is headed like the state is that. A roster's may mean something else."""
        return not (self.sheet.is_roster and cells) or any(map(headings.state_called, cells))

    def before_import(self, dataset: Dataset, **kwargs: Any) -> None:
        super().before_import(dataset, **kwargs)
        self._phone_id = cache(lambda name: Device.objects.get_by_name(name).pk)
        self._previous_states: dict[str, str] = {}
        self._counts = Counter[str]()
        self._cipher: CellCipher | None = None
        # Why the stored secrets can't be read, once this import has had to make a new key.
        self._lost_key: UserError | None = None
        self._rewritten = Counter[str]()

    def before_import_row(self, row: dict[str, Any], **kwargs: Any) -> None:
        super().before_import_row(row, **kwargs)
        if row.get("phone"):
            row["phone"] = self._phone_id(row["phone"])
        if word := row.get(STATE):
            row[STATE] = states.parse(word)

    def set_cells(self, instance: Account, row: dict[str, Any]) -> None:
        super().set_cells(instance, row)
        instance.owner = row.get("owner", instance.owner)
        if "phone" in row:
            instance.device_id = row["phone"] or None
        if (state := row.get(STATE)) and state != instance.state:
            self.set_state(instance, state)
        for column in self._secret_columns:
            if column in row:
                self._set_secret(instance, column, row[column])
        self.set_origin(instance)

    def set_state(self, instance: Account, state: str) -> None:
        if instance.pk:
            self._previous_states[instance.identity] = instance.state
        instance.state = state

    def set_origin(self, instance: Account) -> None:
        # An account that a person has imported is theirs from then on, whatever a later job file leaves out.
        instance.from_file = False

    @sensitive_variables()
    def _set_secret(self, instance: Account, column: str, text: str) -> None:
        """Store a secret cell. The mask keeps what is stored, and so does a table's empty cell."""
        token = instance.secrets.get(column)
        if text == MASK:
            self._counts["masked"] += not token
        elif text:
            cipher = self._open_cipher()
            self._counts["short"] += len(text) < SHORTEST
            if self._lost_key or not token or cipher.decrypt(token) != text:
                self._rewritten[instance.identity] += bool(token)
                instance.secrets, instance.secret_used_at = instance.secrets | {column: cipher.encrypt(text)}, self._now
        elif not self._is_table:
            instance.secrets = {other: kept for other, kept in instance.secrets.items() if other != column}

    def _open_cipher(self) -> CellCipher:
        if not self._cipher:
            try:
                self._cipher = CellCipher(self.sheet.cell_key)
            except UserError as problem:
                self._cipher, self._lost_key = CellCipher(), problem
        return self._cipher

    def after_import(self, dataset: Dataset, result: Changes, **kwargs: Any) -> None:
        super().after_import(dataset, result, **kwargs)
        if self._lost_key:
            self._refuse_to_orphan_secrets({account.identity for account in result.removed})
        result.warnings += self._notes
        revived = [key for key in self._previous_states if self._stored[key].state == AccountState.ACTIVE]
        if revived and self._is_table:
            note = phrase("Accounts that this makes active again: %(accounts)s.", accounts=states.some_of(revived))
            result.warnings.append(note)
        if count := self._counts["masked"]:
            note = phrase("Secret cells that are *** in the table, and stay empty here: %(count)s.", count=count)
            result.warnings.append(note)
        if count := self._counts["short"]:
            note = phrase(
                "Secrets of fewer than %(limit)s characters, which a log or a saved screen may show: %(count)s.",
                limit=SHORTEST,
                count=count,
            )
            result.warnings.append(note)

    def _refuse_to_orphan_secrets(self, removed: set[str]) -> None:
        """Replace a key that can't be read only if no secret still needs it, since it may yet be put back."""
        stored = self.sheet.current_rows().values_list("identity", "secrets")
        if left := [key for key, tokens in stored if key not in removed and len(tokens) > self._rewritten[key]]:
            reason = phrase(
                "The key of this list's secrets is lost. Put it back, or import all of the secrets again. These "
                "accounts' are missing: %(accounts)s.",
                accounts=states.some_of(left),
            )
            raise UserError(reason) from self._lost_key

    def finish(self, changes: Changes) -> None:
        if changes:
            self.sheet.secret_columns = self._secret_columns
            self.sheet.cell_key = self._cipher.key if self._cipher else self.sheet.cell_key
            self.sheet.save()
        if previous := self._previous_states:
            states.record_changes([self._stored[key] for key in previous], list(previous.values()))
            audit.record(
                phrase("Changed the state of accounts"),
                self.sheet,
                after={key: self._stored[key].state for key in islice(previous, 100)},
            )
        accounts_imported.send(AccountList, account_list=self.sheet)

    def preview_cells(self, instance: Account) -> list[str]:
        state = "" if instance.state == AccountState.ACTIVE else str(instance.get_state_display())
        further = [state, instance.owner, str(instance.device or ""), instance.further]
        return [instance.identity, instance.name, " · ".join(filter(None, further))]


class JobFileResource(AccountResource):
    """The roster in a job's file. Of the accounts that it leaves out, only those go that came from the file."""

    def check_import(self, rows: Sequence[Row]) -> None:
        """Allow it: the file needs the right to save the job, and may empty its roster."""

    def holds_states(self, cells: set[str]) -> bool:
        return cells <= {*AccountState.values}

    def concerned_rows(self, keys: list[str]) -> Q:
        return super().concerned_rows(keys) | Q(from_file=True)

    def init_instance(self, row: Cells) -> Account:
        account: Account = super().init_instance(row)
        account.from_file = True
        return account

    def set_state(self, instance: Account, state: str) -> None:
        """Give only a new account its state, so that loading an old file undoes nobody's decision."""
        if not instance.pk:
            instance.state = state

    def set_origin(self, instance: Account) -> None:
        """Leave it as it is."""

    def goes_if_absent(self, instance: Account) -> bool:
        return instance.from_file

    def after_import(self, dataset: Dataset, result: Changes, **kwargs: Any) -> None:
        super().after_import(dataset, result, **kwargs)
        if count := sum(not account.from_file for account in result.updated):
            result.warnings.append(phrase("This file changed %(count)s imported rows of the roster.", count=count))
