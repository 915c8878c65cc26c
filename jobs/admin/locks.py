"""Manage phones' screen-lock PINs in the admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from jobs.models import ScreenLock


@admin.register(ScreenLock)
class ScreenLockAdmin(panel.ModelAdmin):
    list_display = ["device", "secret_name", "state"]
    list_select_related = ["device"]
    search_fields = ["device__name", "device__serial", "secret_name"]

    @admin.display(description=_("last try"))
    def state(self, lock: ScreenLock) -> object:
        return _("The PIN did not work") if lock.failed_pin else "—"

    def save_model(self, request: HttpRequest, obj: ScreenLock, form: Any, change: bool) -> None:
        obj.failed_pin = ""  # A person has looked at it, so it gets one more try.
        super().save_model(request, obj, form, change)
