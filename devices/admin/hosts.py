"""Register the admin page for hosts."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from core.templatetags.panel import badge, when
from devices import hosts
from devices.admin.helpers import with_note
from devices.models import Host
from devices.models.host import not_running


@admin.register(Host)
class HostAdmin(panel.ModelAdmin):
    list_display = ["name", "state", "heard", "pool", "scanned", "system"]
    fields = ["name", "system", "scanned_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Host]:
        return hosts.overview()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("state"))
    def state(self, host: Any) -> str:
        if host.is_running:
            return with_note(badge("online", _("Running")), host.adb_trouble)
        return with_note(badge("offline", _("Stopped")), not_running(host.name))

    @admin.display(description=_("last heard"), ordering="heard_at")
    def heard(self, host: Any) -> str:
        return when(host.heard_at, "seconds")

    @admin.display(description=_("last scan"), ordering="scanned_at")
    def scanned(self, host: Host) -> str:
        return when(host.scanned_at)

    @admin.display(description=_("phones"), ordering="phones")
    def pool(self, host: Any) -> str:
        link = reverse("admin:devices_device_changelist", query={"host": host.name})
        return format_html('<a class="ac-link" href="{}">{}</a>', link, host.phones)
