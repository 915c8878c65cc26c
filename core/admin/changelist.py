"""Show tables of millions of rows on the admin's changelist, newest first.

Pages follow a cursor and nothing is counted, so the last page is as quick as the first.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold.views import ChangeList

from core.admin import panel
from core.db import newest_rows
from core.phrases import UserError, phrase
from core.tabular.admin import ExportAdmin

ID_FIELD = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


class TimeField(forms.DateTimeField):
    """A time that every database and time zone can represent."""

    def validate(self, value: datetime | None) -> None:
        if value and not 2001 < value.year < 3000:
            raise forms.ValidationError(self.error_messages["invalid"])


class InputFilter(admin.SimpleListFilter):
    """A list filter whose value a form field validates. A bad value shows an error and no rows, never all rows."""

    template = "panel/changelist_filter.html"
    parameter_name: str
    lookup: str
    field: forms.Field = forms.CharField(required=False, max_length=200)
    input_type = "text"
    error = ""

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return ()

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        return iter(())  # The template draws one control, where the stock one has a link for each choice.

    def shown_value(self) -> object:
        return self.value()

    def clean(self, request: HttpRequest) -> Any:
        return self.field.clean(self.value())

    def apply(self, queryset: QuerySet[Any], value: Any) -> QuerySet[Any]:
        return queryset.filter(**{self.lookup: value})

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        try:
            value = self.clean(request)
        except forms.ValidationError as error:
            self.error = error.messages[0]
            return queryset.none()
        return queryset if value in (None, "") else self.apply(queryset, value)


class ChoiceFilter(InputFilter):
    """A drop-down of `lookups`. By default they are the choices of the model field that `lookup` names."""

    input_type = "select"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[Any, Any]]:
        return list(model_admin.opts.get_field(self.lookup).choices)

    def options(self) -> dict[str, object]:
        return {str(key): label for key, label in self.lookup_choices}

    def shown_value(self) -> object:
        return self.options().get(self.value() or "")

    def clean(self, request: HttpRequest) -> Any:
        return forms.ChoiceField(choices=self.lookup_choices, required=False).clean(self.value())


class _TimeFilter(InputFilter):
    field = TimeField(required=False)
    input_type = "datetime-local"

    def __init__(self, request: HttpRequest, params: Any, model: Any, model_admin: Any) -> None:
        super().__init__(request, params, model, model_admin)
        self.time_field = model_admin.time_field

    def shown_value(self) -> object:
        return (self.value() or "").replace("T", " ")

    def apply(self, queryset: QuerySet[Any], value: datetime) -> QuerySet[Any]:
        return queryset.filter(**{f"{self.time_field}__{self.lookup}": value})


class SinceFilter(_TimeFilter):
    title = _("From")
    parameter_name = "since"
    lookup = "gte"


class UntilFilter(_TimeFilter):
    title = _("Before")
    parameter_name = "until"
    lookup = "lt"


class _CursorFilter(_TimeFilter):
    """The rows after the previous page's last one, which `last_time` and `last_id` name."""

    title = _("Older")
    parameter_name = "last_time"
    input_type = ""

    def __init__(self, request: HttpRequest, params: Any, model: Any, model_admin: Any) -> None:
        super().__init__(request, params, model, model_admin)
        if "last_id" in params:
            self.used_parameters["last_id"] = params.pop("last_id")[-1]

    def clean(self, request: HttpRequest) -> Any:
        self.last_id = ID_FIELD.clean(self.used_parameters.get("last_id")) or 0
        return super().clean(request)

    def apply(self, queryset: QuerySet[Any], value: datetime) -> QuerySet[Any]:
        time = self.time_field
        return queryset.filter(Q(**{f"{time}__lt": value}) | Q(pk__lt=self.last_id), **{f"{time}__lte": value})


class CursorChangeList(ChangeList):
    """A changelist with links to the newest and the next older page, in place of page numbers."""

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[str]:
        return [f"-{self.model_admin.time_field}", "-pk"]

    def get_results(self, request: HttpRequest) -> None:
        rows = newest_rows.fetch(self.queryset, self.model_admin.time_field, self.list_per_page + 1)
        self.result_list = rows[: self.list_per_page]
        # While these two are equal, the header shows no total.
        self.result_count = self.full_result_count = len(self.result_list)
        self.show_admin_actions, self.can_show_all, self.multi_page = True, False, False
        # A new search and an export start from the newest row again.
        self.filter_params.pop("last_id", None)
        self.is_first_page = self.filter_params.pop("last_time", None) is None
        self.first_page_url, self.next_page_url = self.get_query_string(), ""
        if len(rows) > self.list_per_page:
            last = self.result_list[-1]
            time = getattr(last, self.model_admin.time_field).astimezone(UTC).isoformat()
            self.next_page_url = self.get_query_string({"last_time": time, "last_id": last.pk})


class LargeTableAdmin(ExportAdmin, panel.LogAdmin):
    """A read-only table of millions of rows. Each filter is an `InputFilter`, with an index for `newest_rows`."""

    time_field: str
    # What the browser asks before it runs an action, by the action's name.
    action_questions: Mapping[str, Any] = {}
    # How often the first page updates by itself.
    live_seconds: int | None = None

    change_list_template = "panel/changelist.html"
    list_per_page = 50
    list_filter_submit = True
    list_fullwidth = True
    list_disable_select_all = True
    preserve_filters = False  # It resolves an address for each row.
    # With a join, MySQL starts from the small table and sorts every row of the large one. Prefetch instead.
    list_select_related = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return CursorChangeList

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [*self.list_filter, _CursorFilter]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def response_action(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        """Act on exactly the ticked rows, also on one that has since left the filter, and never on a whole table."""
        if forms.BooleanField(required=False).clean(request.POST.get("select_across")):
            raise PermissionDenied
        return super().response_action(request, self.get_queryset(request))

    def get_export_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        changelist: Any = self.get_changelist_instance(request)
        for spec in changelist.filter_specs:
            if spec.error:
                raise UserError(phrase("%(filter)s: %(why)s", filter=spec.title, why=spec.error))
        return changelist.queryset

    @admin.action(description=_("Export to Excel"), permissions=["view"])
    def export_selected(self, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponseBase:
        return self.resource_class().download(queryset, str(self.opts.verbose_name_plural))


def filtered_url(url_name: str, **filters: object) -> str:
    """Return the address of a changelist with these filters set."""
    query = {
        name: f"{timezone.localtime(value):%Y-%m-%dT%H:%M}" if isinstance(value, datetime) else value
        for name, value in filters.items()
        if value is not None
    }
    return reverse(url_name, query=query)
