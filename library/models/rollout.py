"""Store rollouts, their installs and holds, and the approvals given in advance."""

from typing import Self, TypeAlias

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Worker
from core.phrases import PhraseField
from core.worker.work_items import WorkItemQuerySet
from devices.models import Device, Group
from library.models.asset import App, Asset


class Grant(models.Model):
    """An approval of rollouts in advance. It never covers an uninstall."""

    group = models.ForeignKey(
        Group, models.CASCADE, verbose_name=_("phone group"), null=True, blank=True, help_text=_("Empty: all phones.")
    )
    app = models.ForeignKey(
        App, models.CASCADE, verbose_name=_("app"), null=True, blank=True, help_text=_("Empty: all apps and media.")
    )
    budget = models.PositiveIntegerField(
        _("install limit"), default=200, help_text=_("How many installs it may approve.")
    )
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    revoked = models.BooleanField(_("is revoked"), default=False, help_text=_("This also stops its rollouts."))

    class Meta:
        verbose_name = _("auto-approval")
        verbose_name_plural = _("auto-approvals")

    def __str__(self) -> str:
        group, app = self.group or _("All phones"), self.app or _("All apps and media")
        return f"{group}: {app}"

    @property
    def is_in_force(self) -> bool:
        return not self.revoked and not (self.expires_at and self.expires_at <= clock.now())

    @property
    def spent(self) -> int:
        free = (Install.State.UNCHANGED, Install.State.CANCELLED)
        return Install.objects.filter(rollout__grant=self).exclude(state__in=free).count()


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def unfinished(self) -> Self:
        return self.filter(finished_at=None)

    def with_decisions(self) -> Self:
        """Filter to the rollouts that hold something back until a person allows it again."""
        return self.filter(pk__in=Hold.objects.exclude(cause=Hold.Cause.FAILED).values("rollout"))


class RolloutState(models.TextChoices):
    PROPOSED = "proposed", _("Waits for approval")
    RUNNING = "running", _("Running")
    PAUSED = "paused", _("Paused")
    HALTED = "failed", _("Halted")
    FINISHED = "done", _("Finished")
    CANCELLED = "cancelled", _("Cancelled")
    VOID = "void", _("Approval void")


class Rollout(models.Model):
    """A plan of installs, and its progress."""

    State: TypeAlias = RolloutState

    title = PhraseField(_("rollout"))
    # The package, or "media", whose subscriptions it serves. Empty if a person asked for it directly.
    topic = models.CharField(max_length=255, blank=True)
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.PROPOSED, db_index=True)
    digest = models.CharField(max_length=64)
    approved_by = models.CharField(_("approved by"), max_length=200, blank=True)
    grant = models.ForeignKey(Grant, models.SET_NULL, null=True)
    wave = models.PositiveIntegerField(default=0)
    # The phones that have failed since it was approved or resumed.
    failures = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(_("planned"))
    finished_at = models.DateTimeField(_("finished"), null=True)

    objects = RolloutQuerySet.as_manager()

    class Meta:
        verbose_name = _("rollout")
        verbose_name_plural = _("rollouts")
        default_permissions = ("view",)
        permissions = [("run_rollout", _("Can install apps, and approve and steer rollouts"))]
        constraints = [models.CheckConstraint(name="rollout_state", condition=models.Q(state__in=RolloutState.values))]

    def __str__(self) -> str:
        return str(self.title)

    def get_absolute_url(self) -> str:
        return reverse("admin:library_rollout_detail", args=[self.pk])


class InstallState(models.TextChoices):
    WAITING = "queued", _("Waiting")
    WORKING = "working", _("Working")
    DONE = "done", _("Done")
    UNCHANGED = "ok", _("Nothing to do")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


class InstallQuerySet(WorkItemQuerySet["Install"]):
    status_field = "state"
    running_status = InstallState.WORKING


class Install(models.Model):
    """One change on one phone: part of a rollout first, and a row of the install log afterwards."""

    class Action(models.TextChoices):
        INSTALL = "install", _("Install")
        UNINSTALL = "uninstall", _("Uninstall")
        REPLACE = "replace", _("Uninstall, then install")
        PUSH = "push", _("Add to the gallery")
        DOWNLOAD = "download", _("Download")

    State: TypeAlias = InstallState
    SUCCEEDED = (InstallState.DONE, InstallState.UNCHANGED)

    class Way(models.TextChoices):
        ROLLOUT = "rollout", _("Rollout")
        STEP = "step", _("Job step")
        STORE = "store", _("On-phone store")

    rollout = models.ForeignKey(Rollout, models.CASCADE, "installs", null=True)
    way = models.CharField(_("way"), max_length=8, choices=Way, default=Way.ROLLOUT)
    device = models.ForeignKey(Device, models.CASCADE, "installs", verbose_name=_("phone"), null=True)
    item = models.CharField(_("package"), max_length=255)
    action = models.CharField(_("action"), max_length=10, choices=Action)
    asset = models.ForeignKey(Asset, models.SET_NULL, null=True)
    # Kept as text, so that the log outlives the file.
    subject = models.CharField(_("app or file"), max_length=320)
    # "The latest" is met by a phone that is ahead of it, as when the app has updated itself since the plan was made.
    or_newer = models.BooleanField(default=False)
    from_code = models.BigIntegerField(_("version before"), null=True)
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.WAITING, db_index=True)
    message = PhraseField(_("detail"))
    # True while a rollout still has to do it, and otherwise NULL, which a unique index passes over.
    active = models.BooleanField(null=True)
    wave = models.PositiveIntegerField(null=True)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True)
    # Written before the phone is told to change anything.
    sent = models.BooleanField(default=False)
    setbacks = models.PositiveIntegerField(default=0)
    not_before = models.DateTimeField(null=True)
    at = models.DateTimeField(_("time"), db_index=True)

    objects = InstallQuerySet.as_manager()

    class Meta:
        verbose_name = _("install")
        verbose_name_plural = _("install log")
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["device", "item", "active"], name="one_active_plan_in_a_slot"),
            models.CheckConstraint(name="install_state", condition=models.Q(state__in=InstallState.values)),
        ]

    def __str__(self) -> str:
        return f"{self.subject}: {self.device or '—'}"

    @property
    def aim(self) -> str:
        return aim_of(self.asset)

    @property
    def lease_holder(self) -> str:
        return f"install:{self.pk}"


class Hold(models.Model):
    """A version, a picture or an uninstall that is not planned for a phone until a person allows it again."""

    class Cause(models.TextChoices):
        FAILED = "failed"
        CANCELLED = "cancelled"
        # A person installed another version than the subscription asks for.
        OVERRIDDEN = "overridden"

    device = models.ForeignKey(Device, models.CASCADE, "+")
    item = models.CharField(max_length=255)
    cause = models.CharField(max_length=10, choices=Cause)
    reason = PhraseField()
    # A person's decision is lifted on this rollout's page. A failure may outlive its rollout.
    rollout = models.ForeignKey(Rollout, models.SET_NULL, "holds", null=True)
    at = models.DateTimeField()
    # Copied from the file, so that the hold survives its deletion and return.
    aim = models.CharField(max_length=64)
    version_code = models.BigIntegerField(null=True)
    version_name = models.CharField(max_length=100, blank=True)
    abis = models.JSONField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.device}: {self.item} {self.version_name}".strip()


def aim_of(asset: Asset | None) -> str:
    """Return what a slot should end up holding: the asset's digest, or "nothing"."""
    return asset.sha256 if asset else "nothing"
