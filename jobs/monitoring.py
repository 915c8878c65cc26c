"""Register the health check and the metrics of jobs."""

from core.monitoring import health, metrics
from jobs.progress.metrics import of_progress, of_runs
from jobs.scheduling import scheduler

health.register("scheduler", scheduler.keeps_up)
metrics.register(of_runs)
metrics.register(of_progress)
