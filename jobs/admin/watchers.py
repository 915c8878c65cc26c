"""Manage pop-up watchers in the admin."""

from django.contrib import admin

from core.admin import panel
from jobs.models import Watcher


@admin.register(Watcher)
class WatcherAdmin(panel.ModelAdmin):
    list_display = ["name", "enabled", "shows", "button_text", "button_id", "app"]
    list_filter = ["enabled"]
    search_fields = ["name", "shows", "button_text"]
