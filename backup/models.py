"""Record what holds all jobs back: a restore with its report, or a person's pause."""

from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import Phrase


class RestoreQuerySet(models.QuerySet["Restore"]):
    def unacknowledged(self) -> Self:
        return self.filter(resumed_at=None)


class Restore(models.Model):
    """A completed restore. No job starts until a person has read its report."""

    uid = models.UUIDField(unique=True)
    restored_at = models.DateTimeField(_("restored"))
    backup_made_at = models.DateTimeField(_("backup made"))
    safety_backup = models.CharField(max_length=200)
    findings = models.JSONField(default=list)
    # The backup's users took the place of this site's, as on a fresh machine.
    replaced_access = models.BooleanField(default=False)
    resumed_at = models.DateTimeField(null=True, blank=True)

    objects = RestoreQuerySet.as_manager()

    class Meta:
        verbose_name = _("backup")
        verbose_name_plural = _("backups")
        default_permissions = ()
        permissions = [("manage_backups", _("Can back up and restore, if a superuser"))]

    def __str__(self) -> str:
        return self.restored_at.isoformat()

    @property
    def report(self) -> list[Phrase]:
        return [Phrase.from_data(finding) for finding in self.findings]


class Pause(models.Model):
    """A person's pause of every job. The one row exists only while the pause lasts, and its key decides a race."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    paused_by = models.CharField(max_length=200)
    paused_at = models.DateTimeField()
    note = models.CharField(max_length=200, blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.paused_at.isoformat()
