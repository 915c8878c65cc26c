"""Define the models of account lists and their accounts."""

from accounts.models.account import Account, AccountList, AccountState, StateChange

__all__ = ["Account", "AccountList", "AccountState", "StateChange"]
