"""Store roles' groups, API keys and idempotent replies."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _


class Scope(models.TextChoices):
    READ = "read", _("read: see devices, jobs, runs and logs")
    RUN = "run", _("run: read, and start and stop jobs")
    WRITE = "write", _("write: read, and change devices, jobs and the ledger")
    ADMIN = "admin", _("admin: everything")


class ReadyGroup(models.Model):
    """A role's group and the permissions last given to it. It may have been renamed, edited or deleted since."""

    role = models.CharField(max_length=20, unique=True)
    group = models.OneToOneField("auth.Group", null=True, on_delete=models.SET_NULL, related_name="+")
    given = models.JSONField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.role


class ApiKey(models.Model):
    name = models.CharField(_("name"), max_length=100, help_text=_("What uses it. The audit log shows this name."))
    prefix = models.CharField(_("begins with"), max_length=12, editable=False)
    key_hash = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.JSONField(_("scopes"))
    # Empty for a key that a command made. A deleted user's keys must not pass for those.
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("made by")
    )
    created_at = models.DateTimeField(_("created"))
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        return self.name


class RememberedReply(models.Model):
    """The answer to a request that carried an Idempotency-Key."""

    key_digest = models.CharField(max_length=64, unique=True)
    request_digest = models.CharField(max_length=64)
    reply = models.JSONField(null=True)
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key_digest
