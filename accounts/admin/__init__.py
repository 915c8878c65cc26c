"""Show account lists and accounts in the panel."""

from accounts.admin import accounts, lists

__all__ = ["accounts", "lists"]
