"""Work out when a monitor task next runs, next reports, and counts as having gone quiet."""

from datetime import datetime, timedelta

from core import clock
from monitor.models import Task
from monitor.models.task import Period
from monitor.preferences import QUIET_HOURS, REPORT_HOUR


def next_run_at(task: Task) -> datetime | None:
    return task.slot_after(clock.now()) if task.enabled else None


def next_report_at(task: Task) -> datetime | None:
    if not (task.enabled and task.report):
        return None
    at = f"{REPORT_HOUR.get():02}:00"
    return Task(schedule={task.report: f"mon {at}" if task.report == Period.WEEKLY else at}).slot_after(clock.now())


def quiet_at(task: Task) -> datetime | None:
    """Return when the task counts as quiet. One with neither a schedule nor any data yet never does."""
    now, hours = clock.now(), QUIET_HOURS.get()
    if not (task.enabled and hours and (task.schedule or task.observed_to)):
        return None
    first = task.slot_after(now)
    second = first and task.slot_after(first)
    return max(now + timedelta(hours=hours), (second or now) + timedelta(seconds=task.timeout))
