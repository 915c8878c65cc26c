"""Register the admin pages and the dashboard cards of jobs."""

from jobs.admin import (
    actions,
    calendars,
    cards,
    jobs,
    ledger,
    locks,
    record_cards,
    reports,
    runs,
    sheets,
    steplog,
    watchers,
)

__all__ = [
    "actions",
    "calendars",
    "cards",
    "jobs",
    "ledger",
    "locks",
    "record_cards",
    "reports",
    "runs",
    "sheets",
    "steplog",
    "watchers",
]
