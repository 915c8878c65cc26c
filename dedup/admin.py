from django.contrib import admin

from core import panel
from dedup.models import LedgerEntry


@admin.register(LedgerEntry)
class LedgerAdmin(panel.LogAdmin):
    list_display = ["who", "job_name", "period", "state", "device_name", "acted_at"]
    list_filter = ["state"]
    search_fields = ["identity", "device_name"]
