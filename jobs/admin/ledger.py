"""The ledger's viewer. It is here because it filters by job and by phone, of which the ledger knows nothing."""

import sys
import unicodedata
from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock
from core.admin import listing, panel
from core.phrases import UserError, phrase
from dedup import corrections
from dedup.models import Evidence, LedgerEntry, LedgerQuerySet, State
from dedup.periods import Reset, period_at
from dedup.resources import LedgerResource
from jobs.admin.filters import ByJobAndPhone
from jobs.models import Job
from jobs.progress import decisions

FEW_MATCHES = 2000


class LedgerFilters(ByJobAndPhone):
    time_field = "counts_at"
    job_value = "key"
    columns = {"job": "job_key", "phone": "device_id", "state": "state", "evidence": "evidence"}
    field_order = ["q", "job", "phone", "state", "evidence"]

    q = listing.Search(gettext_lazy("Account"), gettext_lazy("Begins with…"))
    state = listing.Choice(gettext_lazy("State"), State.choices)
    evidence = listing.Choice(gettext_lazy("Evidence"), Evidence.choices)

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        if not (start := unicodedata.normalize("NFC", self.cleaned_data["q"])):
            return super().narrow(rows)
        # A range uses the index on both databases, where LIKE does not.
        matches = rows.filter(identity__gte=start, identity__lt=start + chr(sys.maxunicode))
        few = list(matches.values_list("pk", flat=True)[: FEW_MATCHES + 1])
        if len(few) <= FEW_MATCHES:
            return super().narrow(self.among(rows, few))
        # Sorting that many is slower than going back in time until a page is full.
        return super().narrow(rows.alias(start=Left("identity", len(start))).filter(start=start))


@admin.register(LedgerEntry)
class LedgerAdmin(panel.OwnPages):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", changelist, "dedup.view_ledgerentry", methods=["GET"]),
            self.route("export/", export, "dedup.view_ledgerentry", methods=["GET"]),
            self.route("<int:entry_id>/change/", change, "dedup.view_ledgerentry", methods=["GET"]),
            self.route("<int:entry_id>/forget/", forget, "dedup.change_ledgerentry", methods=["POST"]),
            self.route("<int:entry_id>/confirm/", confirm, "dedup.change_ledgerentry", methods=["POST"]),
        ]


def changelist(request: HttpRequest) -> HttpResponse:
    filters = LedgerFilters(request)
    found = filters.slice(LedgerEntry.objects.all())
    job = Job.objects.filter(key=key).first() if (key := filters.cleaned_data.get("job")) else None
    # They say nothing about a search, which is the slowest filter already.
    counts = {} if filters.cleaned_data.get("q") else _counts(job)
    seen = corrections.version_of_all(decisions.current_entries(job)) if job else None
    return panel.page(
        request, "jobs/ledger.html", _("Ledger"), filters=filters, slice=found, job=job, seen=seen, **counts
    )


def _counts(job: Job | None) -> dict[str, object]:
    entries = job.ledger if job else LedgerEntry.objects.all()
    midnight = period_at(clock.now(), clock.zone(), Reset.DAY).start
    today = entries.filter(state=State.DONE, counts_at__gte=midnight, acted_at__gte=midnight)
    name, key = "admin:dedup_ledgerentry_changelist", job.key if job else None
    return {
        "today": today.aggregate(phones=Count("device_id", distinct=True), accounts=Count("identity", distinct=True)),
        "today_link": listing.link(name, job=key, state=State.DONE.value, since=midnight),
        "doubts": entries.filter(state=State.IN_DOUBT).count(),
        "doubts_link": listing.link(name, job=key, state=State.IN_DOUBT.value),
    }


def export(request: HttpRequest) -> HttpResponseBase:
    return LedgerFilters(request).download(LedgerResource(), LedgerEntry.objects.all())


def change(request: HttpRequest, entry_id: int) -> HttpResponse:
    entry = get_object_or_404(LedgerEntry, pk=entry_id)
    return panel.page(request, "jobs/ledger_entry.html", str(entry), entry=entry)


@transaction.atomic
def forget(request: HttpRequest, entry_id: int) -> HttpResponse:
    if not corrections.forget(_as_seen(request, entry_id)):
        raise UserError(phrase("This entry is neither done nor in doubt, so nothing was changed."))
    return panel.done(request, _("Forgotten. If its period has not ended, it will act again in the next run."))


@transaction.atomic
def confirm(request: HttpRequest, entry_id: int) -> HttpResponse:
    if not corrections.confirm(_as_seen(request, entry_id)):
        raise UserError(phrase("This entry is not in doubt, so nothing was changed."))
    return panel.done(request, _("Confirmed as done."))


def _as_seen(request: HttpRequest, entry_id: int) -> LedgerQuerySet:
    corrections.refuse_if_changed(entry := LedgerEntry.objects.filter(pk=entry_id), request.GET.get("seen"))
    return entry
