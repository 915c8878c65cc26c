"""Show, search and correct the ledger in the admin."""

import sys
import unicodedata
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core import clock
from core.admin import panel
from core.admin.changelist import ChoiceFilter, InputFilter, LargeTableAdmin, SinceFilter, UntilFilter, filtered_url
from core.phrases import UserError, phrase
from core.templatetags.panel import badge, when, with_subtitle
from dedup import corrections
from dedup.models import LedgerEntry, LedgerQuerySet, State
from dedup.periods import Reset, period_at
from dedup.resources import LedgerResource

FEW_MATCHES = 60_000
COUNTED_AT_ONCE = 10_000

# The ledger knows nothing of jobs and phones, so `jobs.admin.ledger` adds the filters for them here.
# A filter's `summary_template`, if it has one, is drawn above the list.
extra_filters: list[type[InputFilter]] = []


class StateFilter(ChoiceFilter):
    title = _("State")
    parameter_name = lookup = "state"


class EvidenceFilter(ChoiceFilter):
    title = _("Evidence")
    parameter_name = lookup = "evidence"

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        """Only a done entry has evidence. The database would read them all to find that out."""
        found = super().queryset(request, queryset)
        return found.none() if self.value() and request.GET.get("state", "") not in ("", State.DONE) else found


@admin.register(LedgerEntry)
class LedgerAdmin(LargeTableAdmin):
    time_field = "counts_at"
    resource_class = LedgerResource
    change_list_template = "dedup/ledger.html"
    list_display = ["account", "state_badge", "job", "period_and_turn", "device_name", "acted", "evidence_and_note"]
    list_filter = [StateFilter, EvidenceFilter, SinceFilter, UntilFilter]
    search_fields = ["identity__startswith"]
    search_help_text = _("Account begins with…")
    actions = ["confirm_selected", "forget_selected", "export_selected"]
    action_questions = {
        "confirm_selected": _("Record that the selected accounts that are in doubt did act?"),
        "forget_selected": _("Let the selected accounts act again? Any that did act before will have acted twice."),
    }

    def extra_urls(self) -> list[URLPattern]:
        return [
            *super().extra_urls(),
            self.route("<int:entry_id>/change/", self.change, "dedup.view_ledgerentry", methods=["GET"]),
            self.route("<int:entry_id>/forget/", self.forget, "dedup.change_ledgerentry", methods=["POST"]),
            self.route("<int:entry_id>/confirm/", self.confirm, "dedup.change_ledgerentry", methods=["POST"]),
        ]

    def has_correct_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("dedup.change_ledgerentry")

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [*self.list_display, *(["buttons"] if self.has_correct_permission(request) else [])]

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [*extra_filters, *super().get_list_filter(request)]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        """Match the start of an identity by a range, which uses the index on both databases, where LIKE does not."""
        if not (start := unicodedata.normalize("NFC", search_term.strip())):
            return queryset, False
        matching = Q(identity__gte=start, identity__lt=start + chr(sys.maxunicode))
        if LedgerEntry.objects.filter(matching)[FEW_MATCHES:].exists():
            # Sorting that many is slower than going back in time until a page is full.
            return queryset.alias(start=Left("identity", len(start))).filter(start=start), False
        return queryset.filter(matching), False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().changelist_view(request, extra_context)
        context = getattr(response, "context_data", {})
        # The totals say nothing about a search, which is the slowest filter already.
        if "cl" in context and context["cl"].is_first_page and not context["cl"].query:
            context |= _totals(request)
        return response

    @admin.display(description=_("Account"))
    def account(self, entry: LedgerEntry) -> str:
        return str(entry.display_name)

    @admin.display(description=_("State"))
    def state_badge(self, entry: LedgerEntry) -> str:
        return badge(entry.state, entry.get_state_display())

    @admin.display(description=_("Job"))
    def job(self, entry: LedgerEntry) -> str:
        return with_subtitle(entry.job_name, entry.block)

    @admin.display(description=_("Period"))
    def period_and_turn(self, entry: LedgerEntry) -> str:
        return entry.period_and_turn

    @admin.display(description=_("Acted"))
    def acted(self, entry: LedgerEntry) -> str:
        return when(entry.acted_at)

    @admin.display(description=_("Note"))
    def evidence_and_note(self, entry: LedgerEntry) -> str:
        context = {"evidence": entry.evidence, "label": entry.get_evidence_display()}
        return format_html("{} {}", render_to_string("dedup/evidence.html", context), entry.note)

    @admin.display(description=_("Actions"))
    def buttons(self, entry: LedgerEntry) -> str:
        """Draw the row's buttons, and the version that an action on the ticked row must still find."""
        seen = corrections.version_of(entry)
        buttons = render_to_string("dedup/ledger_buttons.html", {"entry": entry, "seen": seen})
        hidden = format_html('<input type="hidden" name="seen-{}" value="{}">', entry.pk, seen)
        return format_html('<div class="ac-row">{}</div>{}', buttons, hidden)

    @admin.action(description=_("It happened"), permissions=["correct"])
    @transaction.atomic
    def confirm_selected(self, request: HttpRequest, entries: LedgerQuerySet) -> None:
        count = corrections.confirm(_selected_if_unchanged(request, entries))
        messages.success(request, _("Entries confirmed: %(count)s.") % {"count": count})

    @admin.action(description=_("Forget"), permissions=["correct"])
    @transaction.atomic
    def forget_selected(self, request: HttpRequest, entries: LedgerQuerySet) -> None:
        count = corrections.forget(_selected_if_unchanged(request, entries))
        messages.success(request, _("Entries forgotten: %(count)d") % {"count": count})

    def change(self, request: HttpRequest, entry_id: int) -> HttpResponse:
        entry = get_object_or_404(LedgerEntry, pk=entry_id)
        seen = corrections.version_of(entry)
        return panel.page(request, "dedup/ledger_entry.html", str(entry), entry=entry, seen=seen)

    @transaction.atomic
    def forget(self, request: HttpRequest, entry_id: int) -> HttpResponse:
        if not corrections.forget(_entry_if_unchanged(entry_id, request.GET.get("seen"))):
            raise UserError(phrase("This entry is neither done nor in doubt, so nothing was changed."))
        return panel.done(request, _("Forgotten. If its period has not ended, it will act again in the next run."))

    @transaction.atomic
    def confirm(self, request: HttpRequest, entry_id: int) -> HttpResponse:
        if not corrections.confirm(_entry_if_unchanged(entry_id, request.GET.get("seen"))):
            raise UserError(phrase("This entry is not in doubt, so nothing was changed."))
        return panel.done(request, _("Confirmed as done."))


def _entry_if_unchanged(entry_id: int, seen: str | None) -> LedgerQuerySet:
    corrections.refuse_if_changed(entry := LedgerEntry.objects.filter(pk=entry_id), seen)
    return entry


def _selected_if_unchanged(request: HttpRequest, entries: LedgerQuerySet) -> LedgerQuerySet:
    for pk in entries.order_by("pk").values_list("pk", flat=True):
        _entry_if_unchanged(pk, request.POST.get(f"seen-{pk}"))
    return entries


def is_counted_later(request: HttpRequest, entries: LedgerQuerySet) -> bool:
    """Tell whether the list should come first, and the open page then ask for a figure over these many entries."""
    return not panel.is_update(request) and entries[COUNTED_AT_ONCE:].exists()


def _totals(request: HttpRequest) -> dict[str, object]:
    """Count who is done today and who is in doubt, in one job or in all."""
    job_key, name = request.GET.get("job") or None, "admin:dedup_ledgerentry_changelist"
    entries = LedgerEntry.objects.filter(job_key=job_key) if job_key else LedgerEntry.objects.all()
    midnight = period_at(clock.now(), clock.zone(), Reset.DAY).start
    recent = entries.filter(counts_at__gte=midnight)
    links: dict[str, object] = {
        "today_link": filtered_url(name, job=job_key, state=State.DONE.value, since=midnight),
        "doubts_link": filtered_url(name, job=job_key, state=State.IN_DOUBT.value),
    }
    if is_counted_later(request, recent):
        return links
    # With the state in the WHERE clause, SQLite would go through every job's entries that are done.
    done = Q(state=State.DONE, acted_at__gte=midnight)
    today = recent.aggregate(
        phones=Count("device_id", distinct=True, filter=done), accounts=Count("identity", distinct=True, filter=done)
    )
    return links | {"today": today, "doubts": entries.filter(state=State.IN_DOUBT).count()}
