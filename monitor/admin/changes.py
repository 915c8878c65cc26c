"""Show the change feed, and its card on the dashboard."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.views import ChangeList

from core import cards
from core.admin import panel
from core.admin.changelist import ID_FIELD, ChoiceFilter, InputFilter
from core.templatetags.panel import badge, when, with_subtitle
from monitor import change_log
from monitor.models import Event, Task
from monitor.templatetags.monitor_pages import as_status


class TaskFilter(ChoiceFilter):
    title = _("Task")
    parameter_name = lookup = "task"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return Task.objects.values_list("pk", "name")


class TypeFilter(ChoiceFilter):
    title = _("Type")
    parameter_name = lookup = "type"


class UnreadFilter(ChoiceFilter):
    title = _("Show")
    parameter_name = "unread"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return [("1", _("Unread"))]

    def apply(self, queryset: QuerySet[Event], value: str) -> QuerySet[Event]:
        return queryset.filter(is_read=False)


class UpToFilter(InputFilter):
    """The events up to the last one that the reader was shown. It has no control."""

    title = input_type = ""
    parameter_name, lookup, field = "up_to", "pk__lte", ID_FIELD


class EventChangeList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        # Before the rows, so that the button never marks one that the page does not show yet.
        self.latest_id = self.queryset.values_list("pk", flat=True).first()
        self.unread = change_log.unread_count(self.queryset)
        super().get_results(request)


@admin.register(Event)
class EventAdmin(panel.LogAdmin):
    change_list_template = "monitor/changes.html"
    list_display = ["time", "kind", "what_happened"]
    list_display_links = None
    fields = ["created_at", "task", "type", "text"]
    list_filter = [TaskFilter, TypeFilter, UnreadFilter, UpToFilter]
    list_filter_submit = True
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return super().get_queryset(request).prefetch_related("task")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return EventChangeList

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": _("Changes")})

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("read/", self.mark_read, "monitor.change_event", methods=["POST"])]

    def badge(self, request: HttpRequest) -> int | None:
        return change_log.unread_count(Event.objects.all()) or None

    def mark_read(self, request: HttpRequest) -> HttpResponse:
        """Mark the events that the list's filters match."""
        count = change_log.mark_read(self.get_changelist_instance(request).queryset)
        return panel.done(request, gettext("Marked as read: %(count)d") % {"count": count})

    @admin.display(description=_("Time"))
    def time(self, event: Event) -> str:
        return when(event.created_at)

    @admin.display(description=_("Type"))
    def kind(self, event: Event) -> str:
        return badge(as_status(event.severity), event.get_type_display())

    @admin.display(description=_("What happened"))
    def what_happened(self, event: Event) -> str:
        link = format_html('<a href="{}">{}</a>', event.get_absolute_url(), event.text)
        if event.is_read:
            return with_subtitle(link, event.task)
        return with_subtitle(format_html("<strong>{}</strong>", link), " · ".join([str(event.task), gettext("Unread")]))


@cards.register("monitor/card.html", permission="monitor.view_event")
def card(request: HttpRequest) -> dict[str, Any] | None:
    if not Task.objects.exists():
        return None
    events = Event.objects.prefetch_related("task").order_by("-pk")  # With a join, MySQL may sort every event.
    return {"events": events[:5], "unread": change_log.unread_count(Event.objects.all())}
