"""Register the monitor's pages."""

from monitor.admin import changes, tags, tasks

__all__ = ["changes", "tags", "tasks"]
