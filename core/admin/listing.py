"""Lists of millions of rows, newest first. Nothing is counted or skipped, so the last page is as quick as the first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from core.phrases import UserError, phrase

PER_PAGE = 50
PER_BATCH = 2000
LARGEST_ID = 2**63 - 1


class _Select(forms.Select):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        # Django renders a template for each option, which a thousand phones make slow.
        choices: Iterable[tuple[Any, Any]] = self.choices
        options = ((key, " selected" if str(key) == value else "", label) for key, label in choices)
        listed = format_html_join("", '<option value="{}"{}>{}</option>', options)
        return format_html('<select name="{}"><option value="">{}</option>{}</select>', name, _("All"), listed)


class Choice(forms.ChoiceField):
    widget = _Select

    def __init__(self, label: Any, choices: Any = ()) -> None:
        super().__init__(label=label, choices=choices, required=False)


class Moment(forms.DateTimeField):
    def __init__(self, label: Any = None, widget: Any = None) -> None:
        super().__init__(label=label, required=False, widget=widget or forms.TextInput({"type": "datetime-local"}))

    def validate(self, value: datetime | None) -> None:
        if value and not 2001 < value.year < 3000:
            raise forms.ValidationError(self.error_messages["invalid"])


class Id(forms.IntegerField):
    def __init__(self, label: Any = None, widget: Any = None) -> None:
        super().__init__(label=label, required=False, widget=widget, min_value=0, max_value=LARGEST_ID)


class Search(forms.CharField):
    def __init__(self, label: Any, hint: Any = "") -> None:
        widget = forms.SearchInput({"placeholder": hint})
        super().__init__(label=label, required=False, max_length=200, widget=widget)


@dataclass(frozen=True)
class Slice:
    rows: list[Any]
    # The query strings of the first page and of the next, where there is one to go to.
    newest: str = ""
    older: str = ""


class Filters(forms.Form):
    """The filters above a list, for `panel/list.html`. Each needs an index that ends in `time_field`."""

    time_field: str
    # Form fields, and the columns that must equal them.
    columns: dict[str, str] = {}

    since = Moment(_("From"))
    until = Moment(_("Before"))
    last_time = Moment(widget=forms.HiddenInput)
    last_id = Id(widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET, auto_id=False)
        self.query = request.GET.copy()
        self.order_fields(self.field_order or [name for name in self.fields if name not in Filters.base_fields])

    def offer(self, name: str, choices: Iterable[tuple[Any, Any]]) -> None:
        self.fields[name].choices = list(choices)  # type: ignore[attr-defined]

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        lookups = self.columns | {"since": f"{self.time_field}__gte", "until": f"{self.time_field}__lt"}
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}
        return rows.filter(**{lookup: given[name] for name, lookup in lookups.items() if name in given})

    def among(self, rows: QuerySet[Any], ids: list[int]) -> QuerySet[Any]:
        """For `narrow`: only these few rows. SQLite would rather walk a filter's whole index, so those are hidden."""
        unindexed = {
            f"plain_{column}": Coalesce(column, column) for column in [*self.columns.values(), self.time_field]
        }
        self.columns = {name: f"plain_{column}" for name, column in self.columns.items()}
        self.time_field = f"plain_{self.time_field}"
        return rows.filter(pk__in=ids).annotate(**unindexed)

    def matching(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Every page's rows, to `walk` through. A filter that can't be read is refused, not passed over."""
        for name, errors in self.errors.items():
            raise UserError(phrase("%(filter)s: %(why)s", filter=self.fields[name].label or name, why=errors[0]))
        return self.narrow(rows)

    def walk(self, rows: QuerySet[Any]) -> Iterator[Any]:
        """In batches: MySQL's driver would hold all of one query's result in memory."""
        last_time, last_id = None, 0
        while batch := list(self._older(rows, last_time, last_id)[:PER_BATCH]):
            yield from batch
            last_time, last_id = getattr(batch[-1], self.time_field), batch[-1].pk

    def _older(self, rows: QuerySet[Any], last_time: datetime | None, last_id: int) -> QuerySet[Any]:
        time = self.time_field
        if last_time:
            rows = rows.filter(Q(**{f"{time}__lt": last_time}) | Q(pk__lt=last_id), **{f"{time}__lte": last_time})
        return rows.order_by(f"-{time}", "-pk")

    def slice(self, rows: QuerySet[Any]) -> Slice:
        if not self.is_valid():
            return Slice([])
        rows = self.narrow(rows)
        time = self.time_field
        last_time, last_id = self.cleaned_data["last_time"], self.cleaned_data["last_id"] or 0
        found = list(self._older(rows, last_time, last_id)[: PER_PAGE + 1])
        query = self.query.copy()
        query.pop("last_time", None)
        query.pop("last_id", None)
        newest = f"?{query.urlencode()}" if last_time else ""
        if len(found) <= PER_PAGE:
            return Slice(found, newest)
        last = found[PER_PAGE - 1]
        query.update({"last_time": getattr(last, time).astimezone(UTC).isoformat(), "last_id": last.pk})
        return Slice(found[:PER_PAGE], newest, f"?{query.urlencode()}")


def link(url_name: str, **filters: object) -> str:
    """The address of a list with these filters set."""
    query = {
        name: f"{timezone.localtime(value):%Y-%m-%dT%H:%M}" if isinstance(value, datetime) else value
        for name, value in filters.items()
        if value is not None
    }
    return reverse(url_name, query=query)
