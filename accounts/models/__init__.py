"""Define the models of account lists and their accounts."""

from accounts.models.account import NOT_EXPECTED, Account, AccountList, AccountState, StateChange
from accounts.models.presence import IgnoredAccount, Problem, Sighting
from accounts.models.values import AccountValue, DailyValue, ValueColumn

__all__ = [
    "NOT_EXPECTED",
    "Account",
    "AccountList",
    "AccountState",
    "AccountValue",
    "DailyValue",
    "IgnoredAccount",
    "Problem",
    "Sighting",
    "StateChange",
    "ValueColumn",
]
