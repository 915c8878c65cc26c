"""Define the forms that add, pair, edit and replace phones."""

import re
from typing import Any

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextareaWidget

from core.phrases import UserError
from devices import pool
from devices.discovery import subnets
from devices.models import Device, Group
from devices.models.host import heard_hosts


class ValuesField(forms.CharField):
    """A mapping as `name = text` lines. A line break inside a text is shown as an indented line."""

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return "\n".join(f"{name} = {text}".replace("\n", "\n\t") for name, text in value.items())
        return value

    def clean(self, value: Any) -> dict[str, str]:
        values: dict[str, str] = {}
        for line in filter(str.strip, re.split(r"\n(?!\t)", super().clean(value).replace("\r\n", "\n"))):
            name, *text = (part.strip() for part in re.split("[=＝]", line, maxsplit=1))
            if not text or name in values:
                message = _("Write “%(line)s” as name = text, and give each name once.")
                raise ValidationError(message, params={"line": line[:60]})
            values[name] = text[0].replace("\n\t", "\n")
        return values

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (self.prepare_value(initial) or "").splitlines() != (data or "").splitlines()


class DeviceForm(forms.ModelForm):
    values = ValuesField(
        label=_("Values"),
        required=False,
        widget=UnfoldAdminTextareaWidget({"rows": 4}),
        help_text=_("Text of this phone's own for jobs to use, as name = text, one on each line."),
    )

    def clean_enabled(self) -> bool:
        if self.cleaned_data["enabled"] and self.instance.retired_at:
            raise ValidationError(_("It is retired. Add it again to use it."))
        return self.cleaned_data["enabled"]


class OnHostForm(forms.Form):
    """A form with a choice of host, where there is more than one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if others := sorted(set(heard_hosts()) - {settings.HOST_NAME}):
            choices = [(name, name) for name in [settings.HOST_NAME, *others]]
            self.fields["host"] = forms.ChoiceField(label=_("Host"), choices=choices, required=False)


class AddForm(OnHostForm):
    address = forms.CharField(
        label=_("Address"), max_length=200, help_text=_("A USB serial, or IP:port such as 192.168.1.20:5555.")
    )
    name = forms.CharField(label=_("Name"), max_length=80, required=False)
    group = forms.ModelChoiceField(Group.objects.all(), label=_("Group"), required=False)


class PairForm(OnHostForm):
    address = forms.CharField(
        label=_("IP address and port in the pairing dialog"),
        max_length=200,
        help_text=_("On the phone: Developer options, Wireless debugging, Pair device with pairing code."),
    )
    code = forms.CharField(label=_("Pairing code"), max_length=20)
    connect_to = forms.CharField(
        label=_("IP address and port on the Wireless debugging page"),
        max_length=200,
        required=False,
        help_text=_("Its port is another one. Leave it empty to have adb look for it."),
    )


class ScanForm(forms.Form):
    subnets = forms.CharField(
        label=_("Subnets to scan for phones"),
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text=_(
            "One on each line, such as 192.168.1.0/24. With none, only USB and mDNS are searched. "
            "Subnets that you list in Settings are scanned all the time."
        ),
    )

    def clean_subnets(self) -> list[str]:
        typed = self.cleaned_data["subnets"].split()
        try:
            subnets.hosts_in(typed)
        except UserError as problem:
            raise ValidationError(str(problem)) from None
        return typed


class GroupForm(forms.ModelForm):
    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        others = list(Group.objects.exclude(pk=self.instance.pk).values_list("name", flat=True))
        if name != self.instance.name and (alike := pool.match_group_name(name, others)) in others:
            raise ValidationError(_("There is already a group named “%(name)s”."), params={"name": alike})
        return name


class ReplaceForm(forms.Form):
    new = forms.ModelChoiceField(
        Device.objects.in_pool(),
        label=_("The new phone"),
        help_text=_("Add it first. It takes this phone's name, groups, values and jobs, and this one is retired."),
    )
    keep_ledger = forms.TypedChoiceField(
        label=_("What the old phone has done"),
        coerce=lambda choice: choice == "keep",
        choices=[
            ("keep", _("Counts as done: the new phone takes over its ledger and history")),
            ("fresh", _("Is due again: the new phone starts afresh")),
        ],
        help_text=_("This concerns jobs that act once for each phone. An account that is done stays done either way."),
    )
