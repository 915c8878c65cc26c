"""Edit the site's settings on one admin page."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext as _
from unfold import widgets

from core import site_settings
from core.admin import panel
from core.models import Setting
from core.site_settings import Preference

WIDGETS = {
    site_settings.SwitchField: widgets.UnfoldBooleanSwitchWidget,
    site_settings.LinesField: lambda: widgets.UnfoldAdminTextareaWidget({"rows": 3}),
    forms.CharField: widgets.UnfoldAdminTextInputWidget,
    forms.IntegerField: widgets.UnfoldAdminIntegerFieldWidget,
    forms.FloatField: lambda: widgets.UnfoldAdminDecimalFieldWidget({"step": "any"}),
    forms.TypedChoiceField: widgets.UnfoldAdminSelectWidget,
    forms.MultipleChoiceField: widgets.UnfoldAdminCheckboxSelectMultipleWidget,
}


class SettingsForm(forms.Form):
    def __init__(self, data: Any, *, editable: bool) -> None:
        super().__init__(data)
        for preference in sorted(site_settings.registry.values(), key=lambda preference: preference.section):
            field = self.fields[preference.name] = preference.form_field()
            field.initial, field.disabled = preference.shown(), not editable
            field.help_text = format_html("{} {}", preference.help, _default_and_range(preference))
            if not preference.secret:
                field.widget = WIDGETS[type(field)]()
                field.widget.choices = preference.choices
                # Only what this person changed is saved, so a page left open doesn't undo a colleague's change.
                field.show_hidden_initial = True

    def sections(self) -> Iterator[tuple[object, list[forms.BoundField]]]:
        for label, fields in groupby(self, key=lambda field: site_settings.registry[field.name].section):
            yield apps.app_configs[label].verbose_name if label in apps.app_configs else label, list(fields)

    def clean(self) -> None:
        for name in set(self.changed_data) & self.cleaned_data.keys():
            try:
                site_settings.registry[name].checked(self.cleaned_data[name])
            except ValidationError as error:
                self.add_error(name, error)

    @transaction.atomic
    def save(self) -> None:
        for name in self.changed_data:
            site_settings.registry[name].set(self.cleaned_data[name])


def _default_and_range(preference: Preference[Any]) -> str:
    default, notes = preference.default, []
    if preference.ge is not None and preference.le is not None:
        notes.append(_("From %(least)s to %(most)s.") % {"least": preference.ge, "most": preference.le})
    if isinstance(default, bool):
        notes.append(_("On by default.") if default else _("Off by default."))
    elif default not in ("", []):
        words = (str(dict(preference.choices).get(v, v)) for v in (default if preference.kind is list else [default]))
        notes.append(_("Default: %(value)s") % {"value": ", ".join(words)})
    return " ".join(notes)


@admin.register(Setting)
class SettingAdmin(panel.ModelAdmin):
    """One page of every declared setting, in place of a list of the stored rows."""

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", self.changelist, "core.view_setting")]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist(self, request: HttpRequest) -> HttpResponse:
        editable = self.has_change_permission(request)
        if request.method == "POST" and not editable:
            raise PermissionDenied
        form = SettingsForm(request.POST if request.method == "POST" else None, editable=editable)
        if form.is_valid():
            form.save()
            messages.success(request, _("Settings changed: %(count)d") % {"count": len(form.changed_data)})
            return HttpResponseRedirect(request.path)
        return panel.page(request, "core/settings.html", _("Settings"), form=form, opts=self.opts)
