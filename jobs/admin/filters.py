from typing import Any

from django.db.models import Value
from django.db.models.functions import Coalesce, NullIf
from django.http import HttpRequest, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from core.admin import listing
from core.tabular import table_writer
from devices.models import Device
from jobs.exports import Export
from jobs.models import Job


class ByJobAndPhone(listing.Filters):
    # The column of Job that the rows know it by.
    job_value = "pk"
    # Its list has an `export/` page that calls `download`.
    has_export = True

    job = listing.Choice(_("Job"))
    phone = listing.Choice(_("Phone"))

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.offer("job", Job.objects.values_list(self.job_value, "name"))
        phones: Any = Device.objects.annotate(shown=Coalesce(NullIf("name", Value("")), "serial"))
        self.offer("phone", phones.order_by("shown").values_list("pk", "shown"))

    def download(self, export: Export) -> HttpResponseBase:
        rows = self.matching(export.rows)
        name, kind = rows.model._meta.verbose_name_plural, table_writer.kind_for(rows, as_csv="csv" in self.query)
        return table_writer.download(str(name), export.get_export_headers(), export.lines(self.walk(rows)), kind)
