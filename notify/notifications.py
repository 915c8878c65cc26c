"""Declare the events and the kinds of inbox item about channels, and about backups, which are a layer below."""

from django.utils.translation import gettext_lazy as _

from notify.events import Event
from notify.inbox import Choice, Kind
from notify.models import Severity

BACKUP_EVENT = Event("backup", _("A backup failed, or a restore has paused the jobs"), Severity.ERROR)

BACKUP = Kind("backup", label=_("Backups"), priority=1, permission="backup.manage_backups")
CHANNEL_FAILING = Kind(
    "channel_failing",
    label=_("Alerts are not getting through"),
    priority=10,
    permission="notify.change_channel",
    view_permission="notify.view_inboxitem",
    choices=[Choice("retry", _("Try again"))],
)
