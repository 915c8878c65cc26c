from django.contrib import admin

from core import panel
from jobs.models import Run, StepRecord


@admin.register(Run)
class RunAdmin(panel.LogAdmin):
    list_display = ["id", "job", "device", "attempt", "status", "started_at"]
    list_filter = ["status", "job", "device"]
    exclude = ["screenshot", "hierarchy"]


@admin.register(StepRecord)
class StepRecordAdmin(panel.LogAdmin):
    list_display = ["started_at", "job_name", "device_name", "path", "type", "selector", "result", "duration_ms"]
    list_filter = ["result"]
