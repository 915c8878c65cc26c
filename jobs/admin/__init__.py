from jobs.admin import jobs, ledger, locks, runs, steplog, watchers

__all__ = ["jobs", "ledger", "locks", "runs", "steplog", "watchers"]
