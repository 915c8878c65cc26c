"""Show the audit log in the admin."""

import json
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import site_settings
from core.admin import panel
from core.models import AuditEntry, Route, Setting

# What verbs record beside a record's own fields.
DETAIL_NAMES = {
    "accounts": _("accounts"),
    "added": _("Added"),
    "address": _("address"),
    "based_on": _("revision"),
    "choice": _("choice"),
    "column": _("Column"),
    "dedup": _("Period"),
    "first_added": _("First added"),
    "first_removed": _("First removed"),
    "first_updated": _("First updated"),
    "host": _("host"),
    "identity": _("account"),
    "kind": _("kind"),
    "made_at": _("backup made"),
    "minutes": _("For (minutes)"),
    "name": _("name"),
    "note": _("note"),
    "owner": _("owner"),
    "params": _("Parameters"),
    "phone": _("phone"),
    "phones": _("phones"),
    "read_only": _("Only look"),
    "removed": _("Removed"),
    "request": _("request"),
    "rows": _("rows"),
    "runs": _("runs"),
    "schedule": _("Schedule"),
    "score": _("score"),
    "secrets": _("secrets"),
    "state": _("state"),
    "steps": _("Steps"),
    "target": _("Runs on"),
    "unchanged": _("Unchanged"),
    "updated": _("Updated"),
}


@admin.register(AuditEntry)
class AuditAdmin(panel.LogAdmin):
    list_display = ["at", "who", "route", "action", "kind", "record", "summary"]
    list_filter = ["route", "at"]
    search_fields = ["actor", "target"]
    search_help_text = _("Who, action or record")
    fields = readonly_fields = ["at", "who", "route", "action", "kind", "record", "changes"]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        """Also match actions and settings by the words that the page shows, which are not those that are stored."""
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if text := search_term.strip().casefold():
            actions = queryset.order_by().values_list("action", flat=True).distinct()
            settings = [each.name for each in site_settings.registry.values() if text in str(each.label).casefold()]
            found |= queryset.filter(action__in=[action for action in actions if text in str(action).casefold()])
            found |= queryset.filter(target__in=settings, target_type="")
        return found, may_repeat

    @admin.display(description=_("who"))
    def who(self, entry: AuditEntry) -> str:
        return entry.get_route_display() if entry.route == Route.SYSTEM else entry.actor

    @admin.display(description=_("kind"))
    def kind(self, entry: AuditEntry) -> str:
        model = Setting if _setting(entry) else _model(entry)
        return capfirst(str(model._meta.verbose_name)) if model else ""

    @admin.display(description=_("record"))
    def record(self, entry: AuditEntry) -> str:
        return str(setting.label) if (setting := _setting(entry)) else entry.target

    @admin.display(description=_("changes"))
    def summary(self, entry: AuditEntry) -> str:
        rows = [(name, f"{old} → {new}" if old and new else old or new) for name, old, new in _rows(entry)]
        return Truncator("; ".join(f"{name}: {text}" if name else text for name, text in rows if text)).chars(70)

    @admin.display(description=_("changes"))
    def changes(self, entry: AuditEntry) -> str:
        table = {"headers": [_("field"), _("before"), _("after")], "rows": _rows(entry)}
        return render_to_string("unfold/components/table.html", {"table": table})


def _setting(entry: AuditEntry) -> site_settings.Preference[Any] | None:
    return None if entry.target_type else site_settings.registry.get(entry.target)


def _model(entry: AuditEntry) -> type[models.Model] | None:
    try:
        return apps.get_model(entry.target_type)
    except (LookupError, ValueError):
        return None


def _rows(entry: AuditEntry) -> list[list[str]]:
    """Return each change as its name, the value before and the value after, in the words of the record's own form."""
    before, after = (
        side if isinstance(side, dict) else {} if side is None else {"": side} for side in (entry.before, entry.after)
    )
    model = _model(entry)
    fields = {field.name: field for field in (*model._meta.fields, *model._meta.many_to_many)} if model else {}
    rows = []
    for name in before | after:
        field = fields.get(name)
        label = field.verbose_name if field else DETAIL_NAMES.get(name, name.replace("_", " "))
        choices = dict(field.flatchoices) if field else {}
        rows.append([capfirst(str(label)), _text(before.get(name), choices), _text(after.get(name), choices)])
    return [row for row in rows if any(row[1:])]


def _text(value: object, choices: dict[str, object]) -> str:
    match value:
        case None:
            return ""
        case bool():
            return gettext("Yes") if value else gettext("No")
        case str():
            return str(choices.get(value, value))
        case list():
            return ", ".join(_text(item, choices) for item in value)
        case _:
            return json.dumps(value, ensure_ascii=False)
