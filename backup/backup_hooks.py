"""Declare the backup hooks of Django's own apps and of `core`, which can't import this app."""

from collections.abc import Iterator

from django.contrib.auth.models import Group, User

from backup import hooks
from core import changes
from core.models import ApiKey, AuditEntry, Change, ChangeFeed
from core.phrases import phrase

hooks.leave_out("sessions", "axes", because=phrase("Logins and login attempts belong to one installation."))
hooks.leave_out("core.StoredFile", "core.FileChunk", because=phrase("Stored files are saved as files."))
hooks.leave_out("django_q", because=phrase("The task queue names code to run."))
hooks.leave_out("contenttypes", "auth.Permission", because=phrase("Each installation makes its own."))
hooks.leave_out("core.Deployment", "backup.Restore", "backup.Pause", because=phrase("It describes this installation."))
hooks.leave_out(
    "core.Worker", "core.Change", "core.ChangeFeed", "core.RememberedReply", because=phrase("It is live state.")
)
hooks.keep_access(Group, "name", [])
hooks.keep_access(User, "username", ["password", "is_active", "is_staff", "is_superuser"], mark="date_joined")
hooks.keep_access(ApiKey, "key_hash", ["revoked_at"])
hooks.keep_access_settings("backup.passphrase", "core.private_downloads")
hooks.preview_edits("core.Secret", "core.Setting")


@hooks.around_restore
def keep_the_audit_log(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Merge today's audit entries into the restored ones, so that a restore can't erase what somebody did."""
    today = hooks.spool_to_disk(AuditEntry.objects.all())
    yield
    for entries in today:
        same_moment = AuditEntry.objects.filter(at__in=[entry.at for entry in entries])
        known = set(map(_comparison_key, same_moment))
        missing = [entry for entry in entries if _comparison_key(entry) not in known]
        for entry in missing:
            entry.pk = None
        AuditEntry.objects.bulk_create(missing)


@hooks.around_restore
def invalidate_change_cursors(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Invalidate the change feed's cursors. It can't say what a restore changed, so its readers must start again."""
    yield
    after_all = changes.latest() + 1
    Change.objects.all().delete()
    ChangeFeed.objects.update(numbered_to=after_all, purged_to=after_all)


def _comparison_key(entry: AuditEntry) -> tuple[object, ...]:
    return entry.at, entry.actor, entry.action.template, entry.target_type, entry.target_id
