"""Keep restored alerts from being sent again, and tell a person of a restore or a failed backup."""

from collections.abc import Iterator

from django.urls import reverse

from backup import hooks
from core import clock
from core.phrases import Phrase, phrase
from notify.models import Channel, Delivery, Message, Notice
from notify.notifications import BACKUP, BACKUP_EVENT

hooks.keep_access(Channel, "name", ["url", "secret", "enabled", "owners"])
hooks.keep_access_settings("notify.heartbeat_url")


@hooks.around_restore
def cancel_restored_alerts(restoring: hooks.RestoreContext) -> Iterator[None]:
    yield
    Notice.objects.filter(routed=False).update(routed=True)
    Delivery.objects.filter(message=None).delete()
    Message.objects.filter(state=Message.State.WAITING).update(
        state=Message.State.FAILED, error=phrase("Restored from a backup, and not sent again.")
    )
    Channel.objects.update(claimed_until=None)
    _alert("restore", phrase("A backup was restored. Jobs are paused until a superuser has read the report."))


@hooks.on_resume
def close_restore_item() -> None:
    BACKUP.close("restore")


@hooks.after_daily_backup
def report_daily_backup(failure: Phrase) -> None:
    if failure:
        _alert("daily", phrase("The daily backup failed. %(cause)s", cause=failure))
    else:
        BACKUP.close("daily")


def _alert(cause: str, text: Phrase) -> None:
    link = reverse("admin:backup_restore_changelist")
    BACKUP.open(cause, text, link=link)
    BACKUP_EVENT.emit(f"{cause}:{clock.now()}", text, link=link)
