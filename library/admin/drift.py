"""Show the status matrix of phones by apps, and its dashboard card."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.translation import gettext as _

from core import cards
from core.admin import panel
from devices.models import Device
from devices.models.device import FAILING
from library import preferences
from library.models import App, Asset, Hold, Rollout, Slot
from library.models.slot import DRIFT
from library.rollouts import planning, plans, scanning

State = Slot.State
WRONG = (*DRIFT, State.BLOCKED, State.FAILED)


class Cell(NamedTuple):
    state: str
    text: object
    version: object = ""
    reason: object = ""
    link: str = ""

    @property
    def tone(self) -> str:
        return "failed" if self.state in WRONG else self.state


@admin.register(Slot)
class SlotAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "library.view_slot", methods=["GET"]),
            self.route("scan/", self.scan, plans.PERMISSION, methods=["POST"]),
            self.route("retry/", self.retry, plans.PERMISSION, methods=["POST"]),
        ]

    def changelist(self, request: HttpRequest) -> HttpResponse:
        phones = Device.objects.in_pool()
        unscanned = phones.filter(Q(inventory__due_at=None) | Q(inventory__scanned_at=None)).count()
        if "drift" in request.GET:
            phones = phones.filter(slots__state__in=WRONG).distinct()
        page = Paginator(phones.select_related("inventory"), 50).get_page(request.GET.get("page"))
        apps, slots = list(App.objects.defer("icon")), defaultdict[int, dict[str, Slot]](dict)
        holds = Hold.objects.filter(device=OuterRef("device"), item=OuterRef("item"), reason=OuterRef("reason"))
        stopped_by = Subquery(holds.order_by("-pk").values("rollout")[:1])
        for slot in Slot.objects.filter(device__in=[phone.pk for phone in page]).annotate(stopped_by=stopped_by):
            slots[slot.device_id][slot.item] = slot
        builds = Asset.objects.exclude(app=None).values_list("app__package", "version_code", "version_name")
        names = {(package, code): name for package, code, name in builds}
        rows = [
            (
                phone,
                [
                    *(_app(phone, slots[phone.pk].get(app.package), names) for app in apps),
                    _media(phone, slots[phone.pk]),
                ],
            )
            for phone in page
        ]
        context = {
            "read_only": preferences.READ_ONLY.get(),
            "has_failures": Hold.objects.filter(cause=Hold.Cause.FAILED, device__retired_at=None).exists(),
            "unscanned": unscanned if apps else 0,
            "plans": Rollout.objects.unfinished()[:10],
        }
        return panel.page(request, "library/drift.html", _("App status"), page=page, apps=apps, rows=rows, **context)

    def scan(self, request: HttpRequest) -> HttpResponse:
        scanning.start(read_only="read_only" in request.GET)
        return panel.done(request, _("The scan has begun."))

    def retry(self, request: HttpRequest) -> HttpResponse:
        return panel.done(request, _("Phones planned again: %(count)d") % {"count": planning.try_again()})


def _app(phone: Device, slot: Slot | None, names: dict[tuple[Any, Any], str]) -> Cell | None:
    if slot is None:
        is_scanned = hasattr(phone, "inventory") and phone.inventory.scanned_at
        return None if is_scanned else Cell(State.UNKNOWN, State.UNKNOWN.label)
    version = (names.get((slot.item, slot.version_code)) or slot.version_code) if slot.seen == Slot.Seen.PRESENT else ""
    if phone.state in FAILING or (slot.seen == Slot.Seen.UNKNOWN and slot.state not in WRONG):
        return Cell(State.UNKNOWN, State.UNKNOWN.label, version, slot.reason, _link(slot))
    if slot.state in (State.OK, State.UNMANAGED):
        return Cell(slot.state, version) if version else None
    return Cell(slot.state, slot.get_state_display(), version, slot.reason, _link(slot))


def _link(slot: Any) -> str:
    """Link to the rollout that stopped a slot, where a cancel is lifted."""
    return reverse("admin:library_rollout_detail", args=[slot.stopped_by]) if slot.stopped_by else ""


def _media(phone: Device, slots: dict[str, Slot]) -> Cell | None:
    managed = [slot for item, slot in slots.items() if item.isdecimal() and slot.state != State.UNMANAGED]
    if not managed:
        return None
    if phone.state in FAILING:
        return Cell(State.UNKNOWN, State.UNKNOWN.label)
    worst = max(managed, key=lambda slot: (bool(slot.reason), slot.state in WRONG, slot.state != State.OK))
    there = sum(slot.state == State.OK for slot in managed)
    return Cell(worst.state, f"{there} / {len(managed)}", reason=worst.reason, link=_link(worst))


@cards.register("library/card.html", permission="library.view_slot")
def card(request: HttpRequest) -> dict[str, Any] | None:
    managed = Slot.objects.filter(device__retired_at=None).exclude(state=State.UNMANAGED)
    if not (phones := set(managed.values_list("device", flat=True))):
        return None
    heard = managed.exclude(device__state__in=FAILING)
    wrong = set(heard.filter(state__in=WRONG).values_list("device", flat=True))
    unsure = managed.filter(Q(device__state__in=FAILING) | ~Q(state=State.OK)).values_list("device", flat=True)
    right = phones - set(unsure)
    plans = Rollout.objects.unfinished()[:3]
    return {"right": len(right), "wrong": len(wrong), "unknown": len(phones - right - wrong), "plans": plans}
