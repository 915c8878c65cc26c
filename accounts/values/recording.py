"""Record an account's value, and alert its owner when it crosses a threshold."""

from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from accounts import notifications
from accounts.models import Account, AccountList, AccountValue, DailyValue, ValueColumn
from accounts.models.values import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from core import clock, counts
from core.access import audit
from core.phrases import NotFound, UserError, phrase
from notify.escaping import for_storage

MAX_COLUMNS = 30
PERMISSION = "accounts.change_accountlist"


class Measurement(NamedTuple):
    """The fields of a value, as they are stored."""

    text: str
    number: float | None = None
    precision: str = ""


def as_text(shown: str) -> Measurement | None:
    """Take what an app shows as a text, without secrets. Return None for a blank."""
    text = for_storage(shown.strip())[:MAX_TEXT_LENGTH]
    return Measurement(text) if text else None


def as_number(shown: str) -> Measurement | None:
    """Take what an app shows as a number. Return None unless it has exactly one."""
    numbers = counts.numbers(shown)
    if len(numbers) != 1 or abs(numbers[0]) > counts.MAX_VALUE:
        return None
    number, count = round(numbers[0], 8).normalize() + 0, counts.parse(shown)
    return Measurement(f"{number:f}", float(number), count.kind if count else counts.Kind.EXACT)


@transaction.atomic
def record(account: Account, name: str, measured: Measurement) -> AccountValue:
    now = clock.now()
    column, day = _column(account.account_list, name), now.astimezone(clock.zone()).date()
    fields = measured._asdict() | {"recorded_at": now}
    before = DailyValue.objects.filter(value__account=account, value__name=name, day=day - timedelta(days=1)).first()
    value, _ = AccountValue.objects.update_or_create(
        account=account, name=name, defaults=fields | {"change": _change(before, measured)}
    )
    value.days.update_or_create(day=day, defaults=fields)
    if (beyond := _side_of_thresholds(value, column)) != value.beyond:
        value.beyond = beyond
        value.save(update_fields=["beyond"])
        if beyond:
            _alert(account, value, column)
    return value


@transaction.atomic
def set_thresholds(
    account_list: AccountList, name: str, *, above: str | None = None, below: str | None = None
) -> ValueColumn:
    """Set a value's thresholds, each as a person types a number. A blank takes one away, and None leaves it."""
    audit.current_actor().require(PERMISSION)
    column = _column(account_list, name.strip())
    before = column.thresholds
    column.above = column.above if above is None else _parse_threshold(above)
    column.below = column.below if below is None else _parse_threshold(below)
    if column.above is not None and column.below is not None and column.below > column.above:
        raise UserError(phrase("The lower threshold can't be greater than the upper one."))
    column.save()
    changed = [side for side, limit in column.thresholds.items() if limit != before[side]]
    # A value that is past the new threshold has yet to be alerted for it.
    _values_in(column).filter(beyond__in=changed).update(beyond="")
    audit.record(phrase("Set the thresholds of %(name)s", name=column), account_list, before, column.thresholds)
    return column


@transaction.atomic
def delete_column(account_list: AccountList, name: str) -> None:
    """Delete one value of all the list's accounts, with its history and thresholds."""
    audit.current_actor().require(PERMISSION)
    column = get_column(account_list, name)
    audit.record(phrase("Deleted the value %(name)s", name=column), account_list)
    _values_in(column).delete()
    column.delete()


def get_column(account_list: AccountList, name: str) -> ValueColumn:
    if column := account_list.value_columns.filter(name=name).first():
        return column
    raise NotFound(phrase("%(list)s has no value called “%(name)s”.", list=account_list, name=name))


def _values_in(column: ValueColumn) -> QuerySet[AccountValue]:
    return AccountValue.objects.filter(account__account_list=column.account_list_id, name=column.name)


def _column(account_list: AccountList, name: str) -> ValueColumn:
    columns = {column.name: column for column in account_list.value_columns.all()}
    if name in columns:
        return columns[name]
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(phrase("A value's name has 1 to %(limit)s characters.", limit=MAX_NAME_LENGTH))
    if len(columns) >= MAX_COLUMNS:
        raise UserError(phrase("A list has at most %(limit)s values. Delete one first.", limit=MAX_COLUMNS))
    return account_list.value_columns.get_or_create(name=name)[0]


def _parse_threshold(typed: str) -> float | None:
    if not typed.strip():
        return None
    if measured := as_number(typed):
        return measured.number
    raise UserError(phrase("“%(text)s” is not one number.", text=typed[:60]))


def _change(before: DailyValue | None, now: Measurement) -> float | None:
    if before and {before.precision, now.precision} <= {counts.Kind.EXACT, counts.Kind.ROUNDED}:
        return float(Decimal(now.text) - Decimal(before.text))
    return None


def _side_of_thresholds(value: AccountValue, column: ValueColumn) -> str:
    if value.number is None:
        return value.beyond
    if column.above is not None and value.number > column.above:
        return "above"
    is_below = column.below is not None and value.number < column.below
    if value.precision == counts.Kind.FLOOR:
        # "99+" may be any higher number. All that it can show is that the value is no longer low.
        return "" if value.beyond == "below" and not is_below else value.beyond
    return "below" if is_below else ""


def _alert(account: Account, value: AccountValue, column: ValueColumn) -> None:
    facts: dict[str, object] = {"list": account.account_list, "account": account.label, "name": column, "value": value}
    facts["limit"] = f"{column.thresholds[value.beyond]:,}"
    if value.beyond == "above":
        text = phrase("%(list)s: %(name)s of %(account)s is %(value)s, above %(limit)s.", **facts)
    else:
        text = phrase("%(list)s: %(name)s of %(account)s is %(value)s, below %(limit)s.", **facts)
    key = f"{value.pk}:{value.recorded_at}"
    notifications.THRESHOLD_EVENT.emit(key, text, account.get_absolute_url(), owner=account.owner)
