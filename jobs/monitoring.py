"""Register the health check and the metrics of jobs."""

from core.monitoring import health, metrics
from jobs.progress.metrics import progress_metrics, run_metrics
from jobs.scheduling import scheduler

health.register("scheduler", scheduler.keeps_up)
metrics.register(run_metrics)
metrics.register(progress_metrics)
