from jobs.admin import jobs, runs

__all__ = ["jobs", "runs"]
