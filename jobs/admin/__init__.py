from jobs.admin import jobs, ledger, runs, steplog

__all__ = ["jobs", "ledger", "runs", "steplog"]
