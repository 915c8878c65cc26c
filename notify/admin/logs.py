"""List alerts and the delivery log in the admin."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display

from core.admin import panel
from notify.events import event_label, events
from notify.models import Message, Notice

LINK = '<a class="text-primary-600 dark:text-primary-500" href="{}">{}</a>'


def wrapped(text: object) -> str:
    """Render text with its line breaks, and break a long word rather than widen the table."""
    return format_html('<span style="white-space: pre-line; overflow-wrap: anywhere">{}</span>', text)


class EventFilter(admin.SimpleListFilter):
    title = _("event")
    parameter_name = "event"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, event_label(name)) for name in events]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Notice]) -> QuerySet[Notice]:
        return queryset.filter(event=self.value()) if self.value() else queryset


@admin.register(Notice)
class NoticeAdmin(panel.LogAdmin):
    list_display = ["created_at", "what", "details", "owner"]
    list_display_links = None
    fields = ["created_at", "event", "severity", "details"]
    list_filter = [EventFilter, "severity", "created_at"]
    search_fields = ["text"]

    @display(description=_("event"), label={"info": "info", "warning": "warning", "error": "danger"})
    def what(self, notice: Notice) -> tuple[str, str]:
        return notice.severity, event_label(notice.event)

    @admin.display(description=_("text"))
    def details(self, notice: Notice) -> str:
        text = wrapped(notice.text)
        return format_html(LINK, notice.link, text) if panel.may_open(notice.link) else text


@admin.register(Message)
class MessageAdmin(panel.LogAdmin):
    list_display = ["created_at", "channel", "__str__", "outcome", "attempts", "last_error"]
    list_select_related = ["channel"]
    list_filter = ["state", "channel", "created_at"]
    fields = ["channel", "purpose", "state", "created_at", "tried_at", "attempts", "last_error", "whole_text"]

    @display(description=_("state"), label={"sent": "success", "waiting": "warning", "failed": "danger"})
    def outcome(self, message: Message) -> tuple[str, str]:
        return message.state, message.get_state_display()

    @admin.display(description=_("last error"))
    def last_error(self, message: Message) -> str:
        return wrapped(message.error)

    @admin.display(description=_("text"))
    def whole_text(self, message: Message) -> str:
        return wrapped(message.text)
