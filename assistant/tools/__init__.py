"""Offer one set of tools to the console and to MCP. None publishes a job, changes the ledger or reads a secret."""

from assistant.tools import accounts, authoring, calendars, fleet, phone, stepping_in
from assistant.tools.base import Result, Tool, call, offered, title_of

__all__ = [
    "Result",
    "Tool",
    "accounts",
    "authoring",
    "calendars",
    "call",
    "fleet",
    "offered",
    "phone",
    "stepping_in",
    "title_of",
]
