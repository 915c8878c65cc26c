"""Turn the tasks of `core.worker.periodic` into django-q2 schedules, and fire them."""

from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ, Schedule
from django_q.scheduler import scheduler
from django_q.tasks import async_task

from core import clock, startup
from core.worker import periodic


def schedule() -> None:
    """Make the `Schedule` table match the periodic tasks."""
    Conf.TIME_ZONE = clock.zone().key  # Where django-q2 looks for the zone of every cron line.
    tasks = periodic.discover()
    with startup.alone():
        _drop_obsolete(set(Schedule.objects.exclude(func__in=tasks).values_list("func", flat=True)))
        for task in tasks.values():
            row = Schedule.objects.filter(func=task.path).first() or Schedule(func=task.path)
            row.name, row.schedule_type, row.cron = task.name, Schedule.CRON, task.cron
            if row.next_run > timezone.now():  # One that came due while nothing was running stays due.
                row.next_run = row.calculate_next_run()
            row.save()


def _drop_obsolete(paths: set[str]) -> None:
    """Delete the schedules of an earlier release's functions, and their queued calls, which could only fail."""
    if paths:
        OrmQ.objects.filter(pk__in=[queued.pk for queued in OrmQ.objects.all() if queued.func() in paths]).delete()
        Schedule.objects.filter(func__in=paths).delete()


def enqueue_those_for_the_start() -> None:
    for task in periodic.discover().values():
        if task.at_start:
            async_task(task.path, group=task.name)


def fire_due() -> None:
    """The scheduler locks the rows that it fires, so of several hosts only one does."""
    if clock.zone().key != Conf.TIME_ZONE:
        schedule()
    if Schedule.objects.filter(next_run__lt=timezone.now()).exists():
        scheduler()
