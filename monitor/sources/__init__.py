"""Where records come from. Each source hands them to `monitor.ingest.task_runs`."""
