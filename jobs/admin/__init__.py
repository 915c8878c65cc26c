from jobs.admin import actions, jobs, ledger, locks, runs, sheets, steplog, watchers

__all__ = ["actions", "jobs", "ledger", "locks", "runs", "sheets", "steplog", "watchers"]
