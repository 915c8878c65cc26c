from typing import Any

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce, NullIf
from django.http import HttpRequest, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from core.admin import listing
from core.tabular.exporting import ExportResource
from devices.models import Device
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

    def download(self, resource: ExportResource, rows: QuerySet[Any]) -> HttpResponseBase:
        name = str(rows.model._meta.verbose_name_plural)
        return resource.download(self.matching(rows), name, as_csv="csv" in self.query)
