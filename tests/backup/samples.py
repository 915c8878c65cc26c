"""Also the rows of Django's own models, which no page needs but a backup holds."""

import uuid

from django.contrib.admin.models import ADDITION, LogEntry
from django.contrib.auth.models import Group, Permission, User

from backup import preferences
from backup.models import Restore
from core import clock


def make():
    user = User.objects.create_user("样本")
    group = Group.objects.create(name="sample")
    group.permissions.add(Permission.objects.get(codename="view_job"))
    user.groups.add(group)
    user.user_permissions.add(Permission.objects.get(codename="view_run"))
    LogEntry.objects.log_actions(user.pk, [group], ADDITION)
    preferences.KEEP.set(9)
    now = clock.now()
    Restore.objects.create(uid=uuid.uuid4(), restored_at=now, backup_made_at=now, resumed_at=now)
