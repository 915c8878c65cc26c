"""Show the audit log in the admin."""

import json

from django.apps import apps
from django.contrib import admin
from django.template.loader import render_to_string
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from core.models import AuditEntry


@admin.register(AuditEntry)
class AuditAdmin(panel.LogAdmin):
    list_display = ["at", "actor", "route", "action", "kind", "target", "summary"]
    list_filter = ["route", "at"]
    search_fields = ["actor", "target"]
    fields = readonly_fields = ["at", "actor", "route", "action", "kind", "target", "changes"]

    @admin.display(description=_("kind"))
    def kind(self, entry: AuditEntry) -> str:
        try:
            return str(capfirst(apps.get_model(entry.target_type)._meta.verbose_name))
        except (LookupError, ValueError):
            return entry.target_type

    @admin.display(description=_("changes"))
    def summary(self, entry: AuditEntry) -> str:
        rows = [(name, f"{old} → {new}" if old and new else old or new) for name, old, new in _rows(entry)]
        return Truncator("; ".join(f"{name}: {text}" if name else text for name, text in rows if text)).chars(70)

    @admin.display(description=_("changes"))
    def changes(self, entry: AuditEntry) -> str:
        table = {"headers": [_("field"), _("before"), _("after")], "rows": _rows(entry)}
        return render_to_string("unfold/components/table.html", {"table": table})


def _rows(entry: AuditEntry) -> list[list[str]]:
    before, after = (
        side if isinstance(side, dict) else {} if side is None else {"": side} for side in (entry.before, entry.after)
    )
    rows = [[name, _text(before.get(name)), _text(after.get(name))] for name in before | after]
    return [row for row in rows if any(row[1:])]


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
