"""Filter and search the runs, the step log and the ledger by job and by phone."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, NullIf
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from core.admin.changelist import ChoiceFilter
from devices.models import Device
from jobs.models import Job

SEARCH_HELP = _("Run number, or a job's or phone's whole name")


class JobFilter(ChoiceFilter):
    title = _("Job")
    parameter_name = "job"
    lookup = "job_id"
    # The field of Job that `lookup` holds.
    job_field = "pk"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, str]]:
        return Job.objects.values_list(self.job_field, "name")


class PhoneFilter(ChoiceFilter):
    title = _("Phone")
    parameter_name = "phone"
    lookup = "device_id"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, str]]:
        phones = Device.objects.annotate(shown=Coalesce(NullIf("name", Value("")), "serial"))
        return phones.order_by("shown").values_list("pk", "shown")


def search_by_name(rows: QuerySet[Any], name: str) -> QuerySet[Any] | None:
    """Return the rows of the job or the phones with that name, or None if there is none.

    The name is looked up in the small tables first, so that the large one is read by an index.
    """
    if job_ids := list(Job.objects.filter(name__iexact=name).values_list("pk", flat=True)):
        return rows.filter(job_id__in=job_ids)
    phones = Device.objects.filter(Q(name__iexact=name) | Q(serial=name))
    return rows.filter(device_id__in=ids) if (ids := list(phones.values_list("pk", flat=True))) else None
