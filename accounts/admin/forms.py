"""Build the form that edits one account, with a field for each of its list's further columns."""

import hashlib
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextareaWidget, UnfoldBooleanWidget

from accounts import lists
from accounts.models import Account, AccountList
from accounts.sheets.limits import MAX_CELL, MAX_NAME
from core.phrases import Phrase

OWN_FIELDS = ["name", "state", "owner", "device"]


class OwnerForm(forms.Form):
    owner = forms.CharField(label=_("Owner"), max_length=MAX_NAME, required=False)


class AccountForm(forms.ModelForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            # Only what the person changed is saved, so a form left open undoes nobody else's change.
            field.show_hidden_initial = not isinstance(field.widget, forms.PasswordInput | forms.CheckboxInput)

    def full_clean(self) -> None:
        """Validate the form. If it has to come back, ask again for the secrets, since their boxes come back empty."""
        super().full_clean()
        for name in self.changed_data if self.errors else ():
            if isinstance(self.fields[name].widget, forms.PasswordInput) and name not in self.errors:
                self.add_error(name, _("This was not saved. Type it again."))

    def save_changes(self) -> list[Phrase]:
        """Store the changed fields, and return warnings."""
        account, changed = self.instance, {name: self.cleaned_data[name] for name in self.changed_data}
        own = {name: changed[name] for name in OWN_FIELDS if name in changed}
        if "device" in own:
            own["phone"] = str(own.pop("device") or "")
        values = {}
        for column in account.account_list.all_columns:
            if (name := _field_name(column)) in changed or f"clear_{name}" in changed:
                values[column] = changed.get(name, "")
        return lists.edit(account.account_list, [account.identity], values=values, **own).warnings if changed else []


def cell_fields(account: Account) -> dict[str, forms.Field]:
    account_list: AccountList = account.account_list
    fields: dict[str, forms.Field] = {}
    for column in account_list.all_columns:
        name, field = _field_name(column), forms.CharField(label=column, max_length=MAX_CELL, required=False)
        fields[name] = field
        if column in account_list.columns:
            field.initial, field.widget = account.values.get(column, ""), UnfoldAdminTextareaWidget({"rows": 1})
            continue
        field.widget = UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
        if column in account.secrets:
            field.help_text = _("It is set. Leave blank to keep it.")
            label = _("Clear “%(column)s”") % {"column": column}
            fields[f"clear_{name}"] = forms.BooleanField(label=label, required=False, widget=UnfoldBooleanWidget())
    return fields


def _field_name(column: str) -> str:
    """Name a column's field by its heading, since its position may change while the form is open."""
    return f"cell_{hashlib.sha256(column.encode()).hexdigest()[:12]}"
