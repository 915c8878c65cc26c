from django.utils import timezone
from django_q.models import Schedule, Task


def make():
    func, name, now = "core.worker.retention.purge", "Delete expired data", timezone.now()
    Schedule.objects.create(name=name, func=func, schedule_type=Schedule.CRON, cron="15 4 * * *")
    result = 'disk <full> : Traceback (most recent call last):\n  File "retention.py", line 1\nOSError: disk <full>'
    Task.objects.create(id="a" * 32, func=func, group=name, started=now, stopped=now, success=False, result=result)
