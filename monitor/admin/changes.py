"""Show the change feed, and its card on the dashboard."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core import cards
from core.admin import panel
from monitor import change_log
from monitor.admin.params import number
from monitor.models import Event, Task
from monitor.models.event import Type

PER_PAGE = 50


@admin.register(Event)
class EventAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", changelist, "monitor.view_event", methods=["GET"]),
            self.route("read/", mark_read, "monitor.change_event", methods=["POST"]),
        ]

    def badge(self, request: HttpRequest) -> int | None:
        return change_log.unread_count(Event.objects.all()) or None


def changelist(request: HttpRequest) -> HttpResponse:
    events = _chosen(request)
    page = panel.CappedPaginator(events.select_related("task").order_by("-pk"), PER_PAGE)
    return panel.page(
        request,
        "monitor/changes.html",
        _("Changes"),
        page=page.get_page(request.GET.get("page")),
        unread=change_log.unread_count(events),
        latest=events.order_by("-pk").values_list("pk", flat=True).first(),
        tasks=Task.objects.all(),
        chosen_task=number(request, "task"),
        types=Type.choices,
    )


def mark_read(request: HttpRequest) -> HttpResponse:
    count = change_log.mark_read(_chosen(request), number(request, "up_to"))
    return panel.done(request, _("Marked as read: %(count)d") % {"count": count})


@cards.register("monitor/card.html", permission="monitor.view_event")
def card(request: HttpRequest) -> dict[str, Any] | None:
    if not Task.objects.exists():
        return None
    events = Event.objects.select_related("task").order_by("-pk")
    return {"events": events[:5], "unread": change_log.unread_count(Event.objects.all())}


def _chosen(request: HttpRequest) -> QuerySet[Event]:
    events = Event.objects.all()
    if task_id := number(request, "task"):
        events = events.filter(task_id=task_id)
    if request.GET.get("type") in Type.values:
        events = events.filter(type=request.GET["type"])
    return events.filter(is_read=False) if request.GET.get("unread") else events
