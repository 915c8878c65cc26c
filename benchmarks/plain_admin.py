"""The baseline of `pages`: the three large lists as an engineer who knows the admin's traps would declare them.

They have our theme, rows and indexes. Nothing counts a whole table, no filter reads its choices from one, the order has
an index, no join comes before the LIMIT, and a search is exact or by prefix. The price is that pages end at row 10,000.
"""

from django.contrib import admin
from django.urls import include, path
from unfold.admin import ModelAdmin

from core.admin.panel import CappedPaginator
from dedup.models import LedgerEntry
from devices.models import Device
from jobs.models import Job, Run, StepRecord


def by(name, lookup, choices=lambda: [("-", "-")]):
    class Filter(admin.SimpleListFilter):
        title = parameter_name = name

        def lookups(self, request, model_admin):
            return choices()

        def queryset(self, request, queryset):
            return queryset.filter(**{lookup: self.value()}) if self.value() else queryset

    return Filter


JOB = by("job", "job_id", lambda: Job.objects.values_list("pk", "name"))
JOB_KEY = by("job", "job_key", lambda: Job.objects.values_list("key", "name"))
PHONE = by("phone", "device_id", lambda: Device.objects.values_list("pk", "name"))


class PlainAdmin(ModelAdmin):
    paginator = CappedPaginator
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_select_related = ()
    sortable_by = ()


class StepAdmin(PlainAdmin):
    list_display = ["path", "result", "detail", "job_name", "device_name", "run_id", "started_at", "duration_ms"]
    list_filter = [JOB, PHONE, "result", by("step", "path"), by("until", "started_at__lt")]
    search_fields = ["run_id"]
    ordering = ["-started_at", "-pk"]

    def get_search_results(self, request, queryset, search_term):
        # For `run_id__exact` the admin would cast the column to text, and so use no index.
        return queryset.filter(run_id=search_term) if search_term.isdecimal() else queryset, False


class LedgerAdmin(PlainAdmin):
    list_display = ["identity", "state", "job_name", "period", "device_name", "acted_at", "evidence", "note"]
    list_filter = [JOB_KEY, PHONE, "state", "evidence", by("until", "counts_at__lt")]
    search_fields = ["identity"]
    ordering = ["-counts_at", "-pk"]

    def get_search_results(self, request, queryset, search_term):
        # Django's LIKE uses no index on SQLite.
        return queryset.filter(
            identity__range=(search_term, search_term + "\uffff")
        ) if search_term else queryset, False


class RunAdmin(PlainAdmin):
    list_display = ["id", "job", "status", "device", "trigger", "queued_at", "reason"]
    list_filter = [JOB, PHONE, "status", by("until", "queued_at__lt")]
    search_fields = ["id"]
    ordering = ["-queued_at", "-pk"]

    def get_queryset(self, request):
        return super().get_queryset(request).prefetch_related("job", "device")

    def get_search_results(self, request, queryset, search_term):
        return queryset.filter(pk=search_term) if search_term.isdecimal() else queryset, False


urlpatterns = [
    path(
        f"plain/{model._meta.app_label}/{model._meta.model_name}/",
        admin.site.admin_view(model_admin(model, admin.site).changelist_view),
    )
    for model, model_admin in [(StepRecord, StepAdmin), (LedgerEntry, LedgerAdmin), (Run, RunAdmin)]
] + [path("", include("autocontrol.urls"))]
