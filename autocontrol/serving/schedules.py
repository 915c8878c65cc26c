"""Turns the chores of `core.worker.periodic` into django-q schedules, and fires them."""

from datetime import timedelta

from django.core.management import call_command
from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ, Schedule, Task
from django_q.scheduler import scheduler
from django_q.tasks import async_task

from core import clock, startup
from core.worker import periodic

NAME = "upkeep"


def schedule() -> None:
    Conf.TIME_ZONE = clock.zone().key  # Where django-q2 looks for the zone of every cron line.
    with startup.alone():
        ours = Schedule.objects.filter(name=NAME)
        ours.exclude(func__in=periodic.chores).delete()
        for chore in periodic.chores.values():
            row = ours.filter(func=chore.path).first() or Schedule(name=NAME, func=chore.path)
            row.schedule_type, row.cron = Schedule.CRON, chore.cron
            if row.next_run > timezone.now():  # One that came due while nothing was running stays due.
                row.next_run = row.calculate_next_run()
            row.save()


def enqueue_those_for_the_start() -> None:
    for chore in periodic.chores.values():
        if chore.at_start:
            async_task(chore.path)


def fire_due() -> None:
    """The scheduler locks the rows that it fires, so of several hosts only one does."""
    if clock.zone().key != Conf.TIME_ZONE:
        schedule()
    if Schedule.objects.filter(next_run__lt=timezone.now()).exists():
        scheduler()


def purge_leftovers() -> None:
    """Django keeps expired logins for ever, and django-q2 its failed tasks and those that no host can take."""
    call_command("clearsessions")
    long_ago = timezone.now() - timedelta(days=14)
    Task.objects.filter(stopped__lt=long_ago).delete()
    OrmQ.objects.filter(lock__lt=long_ago).delete()
