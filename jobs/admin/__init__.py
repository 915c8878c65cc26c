"""Register the admin pages and the dashboard cards of jobs."""

from jobs.admin import actions, cards, jobs, ledger, locks, runs, sheets, steplog, watchers

__all__ = ["actions", "cards", "jobs", "ledger", "locks", "runs", "sheets", "steplog", "watchers"]
