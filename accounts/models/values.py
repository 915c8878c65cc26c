"""Store the values that jobs record for accounts, their daily history, and the thresholds on them."""

from decimal import Decimal

from django.db import models

from accounts.models.account import Account, AccountList
from core import counts

MAX_NAME_LENGTH = 40
MAX_TEXT_LENGTH = 500

_MARKS: dict[str, str] = {counts.Kind.ROUNDED: "≈", counts.Kind.FLOOR: "≥"}


class BaseValue(models.Model):
    # A number is spelled out here too, exactly. `number` is for sorting, comparing and drawing.
    text = models.CharField(max_length=MAX_TEXT_LENGTH)
    number = models.FloatField(null=True)
    # A `counts.Kind`. It is empty for a text.
    precision = models.CharField(max_length=10, blank=True)
    recorded_at = models.DateTimeField(db_index=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.text if self.number is None else f"{_MARKS.get(self.precision, '')}{Decimal(self.text):,f}"

    @property
    def plain(self) -> str | int | float:
        """The value for a spreadsheet or for JSON."""
        return plain_value(self.text, self.number)


class AccountValue(BaseValue):
    """The latest of one of an account's values."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="recorded")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    # The difference from the last number of the day before. Null if either is not known.
    change = models.FloatField(null=True)
    # "above" or "below" while it is past a threshold that was alerted.
    beyond = models.CharField(max_length=5, blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["account", "name"], name="account_value_once")]

    @property
    def plain_change(self) -> int | float | None:
        return None if self.change is None else plain_number(self.change)

    @property
    def shown_change(self) -> str:
        return "" if self.change is None else f"{self.plain_change:+,}" if self.change else "0"


class DailyValue(BaseValue):
    """The last that was recorded of a value on one day, in the site's time zone."""

    value = models.ForeignKey(AccountValue, models.CASCADE, related_name="days")
    day = models.DateField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["value", "day"], name="daily_value_once")]


class ValueColumn(models.Model):
    """A name under which a list's accounts have values, with the thresholds that a person has set on it."""

    account_list = models.ForeignKey(AccountList, models.CASCADE, related_name="value_columns")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    above = models.FloatField(null=True, blank=True)
    below = models.FloatField(null=True, blank=True)

    class Meta:
        default_permissions = ()
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["account_list", "name"], name="value_column_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def thresholds(self) -> dict[str, int | float | None]:
        limits = {"above": self.above, "below": self.below}
        return {side: None if limit is None else plain_number(limit) for side, limit in limits.items()}


def plain_value(text: str, number: float | None) -> str | int | float:
    return text if number is None else plain_number(text)


def plain_number(number: str | float) -> int | float:
    exact = Decimal(str(number))
    return int(exact) if exact == exact.to_integral_value() else float(exact)
