"""Declare the expiry of what Django and django-q2 would keep for ever."""

from datetime import timedelta

from django.contrib.sessions.models import Session
from django_q.models import OrmQ, Task

from core.worker import retention

retention.expire(Session.objects.all(), "expire_date", after=timedelta(0))
# Failed tasks, and queued ones that no host can take.
retention.expire(Task.objects.all(), "stopped", after=timedelta(days=14))
retention.expire(OrmQ.objects.all(), "lock", after=timedelta(days=14))
