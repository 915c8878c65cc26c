"""Turn the tasks of `core.worker.periodic` into django-q2 schedules, and fire them."""

from django.utils import timezone
from django_q.models import OrmQ, Schedule
from django_q.tasks import async_task

from autocontrol.serving import django_q_internals
from core import clock, startup
from core.worker import periodic


def sync() -> None:
    """Make the `Schedule` table match the periodic tasks."""
    django_q_internals.set_time_zone(clock.zone().key)
    tasks = periodic.discover()
    with startup.alone():
        _drop_obsolete(set(Schedule.objects.exclude(func__in=tasks).values_list("func", flat=True)))
        for task in tasks.values():
            row = Schedule.objects.filter(func=task.path).first() or Schedule(func=task.path)
            row.name, row.schedule_type, row.cron = task.name, Schedule.CRON, task.cron
            _reschedule(row)


def _follow_time_zone() -> None:
    """Work out each schedule's next time again. Unlike `sync`, this imports no task."""
    django_q_internals.set_time_zone(clock.zone().key)
    with startup.alone():
        for row in Schedule.objects.all():
            _reschedule(row)


def _reschedule(row: Schedule) -> None:
    if row.next_run > timezone.now():  # One that came due while nothing was running stays due.
        row.next_run = row.calculate_next_run()
    row.save()


def _drop_obsolete(paths: set[str]) -> None:
    """Delete the schedules of an earlier release's functions, and their queued calls, which could only fail."""
    if paths:
        OrmQ.objects.filter(pk__in=[queued.pk for queued in OrmQ.objects.all() if queued.func() in paths]).delete()
        Schedule.objects.filter(func__in=paths).delete()


def enqueue_startup_tasks() -> None:
    for task in periodic.discover().values():
        if task.at_start:
            async_task(task.path, group=task.name)


def fire_due() -> None:
    """Queue the periodic tasks that are due, in the time zone that the site has now."""
    if clock.zone().key != django_q_internals.get_time_zone():
        _follow_time_zone()
    if Schedule.objects.filter(next_run__lt=timezone.now()).exists():
        django_q_internals.fire_due_schedules()
