"""Serve the API routes of recorded values and their thresholds."""

from datetime import date, datetime

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Router, Schema, Status
from pydantic import ConfigDict

from accounts.lists import get_list
from accounts.models import AccountValue, DailyValue, ValueColumn
from accounts.values import recording, tables
from core.api.rest import Id, needs, paginated

router = Router(tags=["accounts"])

PRECISION = "Of a number: `exact`, `rounded` by the app, or a `floor` such as 99+. Empty for a text."


class ValueOut(Schema):
    identity: str = Field(alias="account.identity")
    name: str
    value: int | float | str = Field(alias="plain")
    precision: str = Field(description=PRECISION)
    change: int | float | None = Field(alias="plain_change", description="Since the day before. Null if not known.")
    beyond: str = Field(description="`above` or `below` while it is past a threshold.")
    recorded_at: datetime


class DayOut(Schema):
    identity: str = Field(alias="value.account.identity")
    name: str = Field(alias="value.name")
    day: date
    value: int | float | str = Field(alias="plain")
    precision: str = Field(description=PRECISION)


class ThresholdsOut(Schema):
    name: str
    above: float | None
    below: float | None


class ThresholdsIn(Schema):
    name: str
    above: float | None = Field(None, allow_inf_nan=False)
    below: float | None = Field(None, allow_inf_nan=False)

    # A mistyped key must not take a threshold away.
    model_config = ConfigDict(extra="forbid")


@router.get("/account-lists/{int:accountlist_id}/values", auth=needs("read"), response=list[ValueOut])
@paginated(oldest_first=True)
def list_values(request: HttpRequest, accountlist_id: Id, identity: str = "", name: str = "") -> QuerySet[AccountValue]:
    """List the latest of each value of each account. One that was never recorded is not listed."""
    values = AccountValue.objects.filter(account__in=tables.accounts_of(get_list(accountlist_id), identity))
    return (values.filter(name=name) if name else values).select_related("account")


@router.get("/account-lists/{int:accountlist_id}/values/history", auth=needs("read"), response=list[DayOut])
@paginated(related=["value__account"])
def list_value_history(
    request: HttpRequest, accountlist_id: Id, identity: str = "", name: str = ""
) -> QuerySet[DailyValue]:
    """List the last of each value on each day, newest first."""
    days = tables.history(tables.accounts_of(get_list(accountlist_id), identity))
    return days.filter(value__name=name) if name else days


@router.delete("/account-lists/{int:accountlist_id}/values", auth=needs("write"), response={204: None})
def delete_value(request: HttpRequest, accountlist_id: Id, name: str) -> Status[None]:
    """Delete one value of every account, with its history and its thresholds."""
    recording.delete_column(get_list(accountlist_id), name)
    return Status(204, None)


@router.get("/account-lists/{int:accountlist_id}/thresholds", auth=needs("read"), response=list[ThresholdsOut])
def list_thresholds(request: HttpRequest, accountlist_id: Id) -> QuerySet[ValueColumn]:
    return get_list(accountlist_id).value_columns.all()


@router.put("/account-lists/{int:accountlist_id}/thresholds", auth=needs("write"), response=ThresholdsOut)
def set_thresholds(request: HttpRequest, accountlist_id: Id, body: ThresholdsIn) -> ValueColumn:
    """Set both thresholds of one value. One that is null or left out is taken away."""
    above, below = ("" if limit is None else f"{limit:.8f}" for limit in (body.above, body.below))
    return recording.set_thresholds(get_list(accountlist_id), body.name, above=above, below=below)
