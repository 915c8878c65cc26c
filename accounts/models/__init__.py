"""Define the models of account lists and their accounts."""

from accounts.models.account import NOT_EXPECTED, Account, AccountList, AccountState, StateChange

__all__ = ["NOT_EXPECTED", "Account", "AccountList", "AccountState", "StateChange"]
