"""Export runs and the step log. Import and export work lists."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from accounts.sheets.resource import NAME_ALIASES, SheetResource
from core.tabular.exporting import ExportField, ExportResource
from core.tabular.importing import ImportField
from devices.models import Device
from jobs.models import Job, Run, StepRecord


class RunResource(ExportResource):
    newest_first_by = "queued_at"

    number = ExportField("pk", _("Run number"))
    job = ExportField("job_id", _("Job"))
    phone = ExportField("device_id", _("Phone"))
    attempt = ExportField("attempt", _("Attempt"))
    status = ExportField("status", _("Status"), Run.Status.choices)
    trigger = ExportField("trigger", _("Started by"), Run.Trigger.choices)
    queued = ExportField("queued_at", pgettext_lazy("time", "Queued"))
    started = ExportField("started_at", _("Started"))
    finished = ExportField("finished_at", pgettext_lazy("time", "Finished"))
    step = ExportField("failed_step", _("Step"))
    reason = ExportField("reason", _("Why"))

    def filter_export(self, queryset: QuerySet[Run], **kwargs: Any) -> QuerySet[Any, Any]:
        self._job_name, self._phone_name = _name_finder(Job), _name_finder(Device)
        return self.only_columns(queryset)

    def dehydrate_job(self, run: Any) -> str:
        return self._job_name(run.job_id)

    def dehydrate_phone(self, run: Any) -> str:
        return self._phone_name(run.device_id)


def _name_finder(model: type[Job | Device]) -> Callable[[int], str]:
    """Return a function from an id to its record's name. A join would make MySQL sort the whole table of runs."""
    names = {record.pk: str(record) for record in model.objects.all()}
    return lambda pk: names.get(pk) or str(model.objects.get(pk=pk))  # It may be newer than the export.


class StepResource(ExportResource):
    newest_first_by = "started_at"

    time = ExportField("started_at", _("Time"))
    job = ExportField("job_name", _("Job"))
    phone = ExportField("device_name", _("Phone"))
    run = ExportField("run_id", _("Run number"))
    step = ExportField("path", _("Step"))
    type = ExportField("type", _("Type"))
    label = ExportField("label", _("Label"))
    selector = ExportField("selector", _("Selector"))
    result = ExportField("result", _("Result"), StepRecord.Result.choices)
    detail = ExportField("detail", _("Detail"))
    duration = ExportField("duration_ms", _("Duration (ms)"))

    def filter_export(self, queryset: QuerySet[StepRecord], **kwargs: Any) -> QuerySet[Any, Any]:
        return self.only_columns(queryset)


class WorkListResource(SheetResource):
    help_text = _(
        "The header names the columns: item, and if you like name and any others. Without a header, each line is an "
        "item."
    )
    column_label = _("The column that has the items")
    preview_headings = [_("Item"), _("Display name"), _("Further columns")]

    item = ImportField("key", ["条目", "link", "链接", "url", "网址", "项目", "id"], required=True, is_id=True)
    name = ImportField("name", NAME_ALIASES)
