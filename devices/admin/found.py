"""Register the admin page on which found phones are accepted or ignored."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from core.templatetags.panel import when
from devices import preferences
from devices.admin.forms import ScanForm
from devices.admin.helpers import form_page, to_results, with_note
from devices.discovery import candidates
from devices.models import Candidate
from devices.tasks import bulk, operations


class IgnoredFilter(admin.SimpleListFilter):
    title = _("ignored")
    parameter_name = "ignored"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, Any]]:
        return [("yes", _("Show the ignored ones"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Candidate]) -> QuerySet[Candidate]:
        return queryset.filter(ignored=bool(self.value()))


@admin.register(Candidate)
class CandidateAdmin(panel.ReadOnlyAdmin):
    list_display = ["address", "phone", "verdict", "source", "first_seen", "last_seen"]
    list_display_links = None
    list_filter = [IgnoredFilter, "source", "host"]
    list_select_related = ["known_as"]
    list_before_template = "devices/toolbar.html"
    change_list_template = "devices/found.html"
    search_fields = ["serial", "model", "fingerprint"]
    actions = ["accept", "ignore", "stop_ignoring"]

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("scan/", self.scan, operations.ADD, methods=["POST"]),
            self.route("<int:candidate_id>/accept/", self.accept_one, operations.ADD, methods=["POST"]),
        ]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [*self.list_display, "accept_button"] if self.has_accept_permission(request) else [*self.list_display]

    def badge(self, request: HttpRequest) -> int | None:
        return Candidate.objects.filter(ignored=False).count() or None

    def has_accept_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(operations.ADD)

    @admin.display(description=_("address"), ordering="serial")
    def address(self, candidate: Candidate) -> str:
        return with_note(candidate.serial, candidate.host)

    @admin.display(description=_("model"), ordering="model")
    def phone(self, candidate: Candidate) -> str:
        return with_note(candidate.model, candidate.fingerprint or candidate.android_id)

    @admin.display(description=_("phone"))
    def verdict(self, candidate: Candidate) -> str:
        known = candidate.known_as and _("This is %(phone)s") % {"phone": candidate.known_as}
        return with_note(known or _("New"), candidate.to_do)

    @admin.display(description=_("first seen"), ordering="first_seen_at")
    def first_seen(self, candidate: Candidate) -> str:
        return when(candidate.first_seen_at)

    @admin.display(description=_("last seen"), ordering="last_seen_at")
    def last_seen(self, candidate: Candidate) -> str:
        return when(candidate.last_seen_at)

    @admin.display(description="")
    def accept_button(self, candidate: Candidate) -> str:
        link = reverse("admin:devices_candidate_accept_one", args=[candidate.pk])
        return format_html(
            '<button class="ac-button ac-primary" form="act" formaction="{}">{}</button>', link, _("Accept")
        )

    def accept_one(self, request: HttpRequest, candidate_id: int) -> HttpResponseBase:
        return to_results(bulk.accept([get_object_or_404(Candidate, pk=candidate_id)]))

    @admin.action(description=_("Accept"), permissions=["accept"])
    def accept(self, request: HttpRequest, found: QuerySet[Candidate]) -> HttpResponseBase:
        return to_results(bulk.accept(found))

    @admin.action(description=_("Ignore"), permissions=["accept"])
    def ignore(self, request: HttpRequest, found: QuerySet[Candidate]) -> None:
        candidates.ignore(found)
        self.message_user(request, _("Ignored: %(count)s") % {"count": len(found)})

    @admin.action(description=_("Stop ignoring"), permissions=["accept"])
    def stop_ignoring(self, request: HttpRequest, found: QuerySet[Candidate]) -> None:
        candidates.ignore(found, ignored=False)

    def scan(self, request: HttpRequest) -> HttpResponseBase:
        """Scan the subnets of the settings or, where there are none, ask which."""
        if preferences.SUBNETS.get():
            return to_results(bulk.scan_from_every_host())
        likely = "\n".join(candidates.subnets_of_lost_phones())
        form = ScanForm(request.POST if "subnets" in request.POST else None, initial={"subnets": likely})
        if form.is_valid():
            return to_results(bulk.scan_from_every_host(form.cleaned_data["subnets"]))
        return form_page(request, _("Scan now"), form)
