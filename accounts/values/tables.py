"""Read recorded values: a list's table, an account's trends, and the rows of an export."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils.translation import gettext as _

from accounts.models import Account, AccountList, AccountValue, DailyValue
from accounts.models.account import AccountQuerySet
from accounts.models.values import plain_number, plain_value
from core import charts, clock

TREND_DAYS = 90


class Export(NamedTuple):
    header: list[str]
    rows: Iterator[list[Any]]


def accounts_of(account_list: AccountList, identity: str) -> AccountQuerySet:
    """Select all of a list's accounts or, given an identity, that one. Raises `NotFound`."""
    accounts = account_list.current_rows()
    return accounts.filter(pk=account_list.get_account(identity).pk) if identity else accounts


def latest(accounts: Iterable[Account]) -> dict[int, dict[str, AccountValue]]:
    """Map each account's id to its values by name. One that was never recorded is left out."""
    found: dict[int, dict[str, AccountValue]] = defaultdict(dict)
    for value in AccountValue.objects.filter(account__in=accounts).order_by("pk"):
        found[value.account_id][value.name] = value
    return found


def sorted_by(accounts: AccountQuerySet, name: str, *, field: str, descending: bool) -> AccountQuerySet:
    """Sort by a value's `number` or `change`. Accounts that lack it come last, either way."""
    key = Subquery(AccountValue.objects.filter(account=OuterRef("pk"), name=name).values(field))
    order = F("sort_key").desc(nulls_last=True) if descending else F("sort_key").asc(nulls_last=True)
    return accounts.alias(sort_key=key).order_by(order, "pk")


def history(accounts: AccountQuerySet | Sequence[Account]) -> QuerySet[DailyValue]:
    return DailyValue.objects.filter(value__account__in=accounts).select_related("value")


def trends(account: Account) -> list[charts.Trend]:
    """Draw each of the account's numbers over the last days."""
    since, by_name = clock.now() - timedelta(days=TREND_DAYS), defaultdict(list)
    for day in history([account]).filter(recorded_at__gte=since).order_by("value", "day"):
        by_name[day.value.name].append(day)
    return [
        charts.Trend(name, line, str(days[-1]), days[0].recorded_at, days[-1].recorded_at)
        for name, days in by_name.items()
        if len(days) > 1 and (line := charts.line(list(_points(days))))
    ]


def value_data(value: AccountValue) -> dict[str, Any]:
    """Serialize a value for the command, the API and the assistant."""
    facts = {"value": value.plain, "precision": value.precision, "change": value.plain_change}
    return facts | {"beyond": value.beyond, "recorded_at": value.recorded_at}


def day_data(day: DailyValue) -> dict[str, Any]:
    return {"name": day.value.name, "day": day.day, "value": day.plain, "precision": day.precision}


def export_latest(account_list: AccountList, accounts: AccountQuerySet) -> Export:
    """Lay out a row for each account. What is not known is an empty cell."""
    names, values = [column.name for column in account_list.value_columns.all()], latest(accounts.order_by())
    header = [_("Account"), _("Name"), _("Owner")]
    for name in names:
        header += [name, _("%(name)s: change") % {"name": name}, _("%(name)s: recorded") % {"name": name}]

    def rows() -> Iterator[list[Any]]:
        for account in accounts:
            row: list[Any] = [account.identity, account.name, account.owner]
            for value in map(values[account.pk].get, names):
                row += [value.plain, value.plain_change, value.recorded_at] if value else [None] * 3
            yield row

    return Export(header, rows())


def export_history(accounts: AccountQuerySet) -> Export:
    """Lay out a row for each account, value and day."""
    days = history(accounts.order_by()).order_by("value__account", "value", "day")
    own = {account.pk: [account.identity, account.name, account.owner] for account in accounts}
    columns = days.values_list("value__account", "value__name", "day", "text", "number")
    rows = (
        [*own[account_id], name, day, plain_value(text, number)]
        for account_id, name, day, text, number in columns.iterator()
        if account_id in own
    )
    return Export([_("Account"), _("Name"), _("Owner"), _("Recorded value"), _("Date"), _("Value")], rows)


def _points(days: Sequence[DailyValue]) -> Iterator[charts.Point]:
    """Yield a point for each day, and a gap where days were left out."""
    for before, day in zip([days[0], *days], days, strict=False):
        if (day.day - before.day).days > 1:
            yield before.day.toordinal() + 1, None
        yield day.day.toordinal(), None if day.number is None else plain_number(day.text)
