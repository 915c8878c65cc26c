"""Define conversations with their turns and approvals, and recipes."""

import secrets
from typing import TYPE_CHECKING, Any, Self

from django.conf import settings
from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.models import ApiKey, Worker
from core.phrases import PhraseField
from core.worker.work_items import WorkItemQuerySet
from devices.models import Device
from editor.models import RecordedStep, RecordedStepQuerySet, parse_screen
from jobs.models import Job

if TYPE_CHECKING:
    from devices.screen.dump import Screen


class Status(models.TextChoices):
    IDLE = "idle", _("Finished")
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Working")
    WAITING = "waiting", _("Needs approval")
    STOPPED = "stopped", _("Stopped")
    FAILED = "failed", _("Failed")


BUSY = (Status.QUEUED, Status.RUNNING)


def new_job_key() -> str:
    return f"assistant-{secrets.token_hex(5)}"


class ConversationQuerySet(WorkItemQuerySet["Conversation"]):
    def open_to(self, user: Any) -> Self:
        kept = self.filter(deleted=False)
        return kept if user.is_superuser else kept.filter(owner=user)


class Conversation(models.Model):
    """One exploration, in the console or over MCP. It leads to at most one new job."""

    request = models.TextField(_("request"))
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    # As reservations and the audit log have it.
    actor = models.CharField(_("who"), max_length=200)
    over_mcp = models.BooleanField(default=False)
    api_key = models.ForeignKey(ApiKey, models.CASCADE, null=True, related_name="+")
    device = models.ForeignKey(Device, models.SET_NULL, null=True, related_name="+", verbose_name=_("phone"))
    # False when its owner held the phone already, and so still does afterwards.
    made_reservation = models.BooleanField(default=False)

    status = models.CharField(_("status"), max_length=8, choices=Status.choices, default=Status.IDLE, db_index=True)
    reason = PhraseField()
    stop_requested = models.BooleanField(default=False)
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(_("started"))
    updated_at = models.DateTimeField()
    # Only its recorded steps are left, until no period can count them any more.
    deleted = models.BooleanField(default=False)

    # The screen that the model was last shown, which its element numbers refer to. The picture is a JPEG in base 64.
    hierarchy = models.TextField(blank=True)
    picture = models.TextField(blank=True)

    job_key = models.CharField(max_length=120, unique=True, default=new_job_key)
    # A job's file as JSON text, and other wordings of the request, for its recipe.
    draft = models.TextField(blank=True)
    aliases = models.JSONField(default=list)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    objects = ConversationQuerySet.as_manager()

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        default_permissions = ("view", "add")
        constraints = [models.CheckConstraint(name="conversation_status", condition=models.Q(status__in=Status.values))]

    def __str__(self) -> str:
        return self.request[:80] or "MCP"

    def get_absolute_url(self) -> str:
        return reverse("admin:assistant_conversation_console", args=[self.pk])

    @property
    def is_busy(self) -> bool:
        return self.status in BUSY

    @property
    def row(self) -> ConversationQuerySet:
        return Conversation.objects.filter(pk=self.pk)

    @property
    def screen(self) -> "Screen":
        return parse_screen(self.hierarchy)

    @property
    def steps(self) -> RecordedStepQuerySet:
        return RecordedStep.objects.filter(session=self.job_key)


@receiver(pre_delete, sender=Conversation)
def _delete_recorded_steps(instance: Conversation, **_signal: Any) -> None:
    # The editor is below the assistant, so its table has no foreign key to cascade from.
    instance.steps.delete()


class Role(models.TextChoices):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class Turn(models.Model):
    """A message: what a person asked, what the model said, or what a tool answered."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="turns")
    role = models.CharField(max_length=10, choices=Role.choices)
    text = models.TextField(blank=True)
    # A tool's answer in a line for a person, and the page at which they go on.
    summary = PhraseField()
    link = models.CharField(max_length=200, blank=True)
    # What the model asked for, or the one call that this answers. Each has an id, a name, and arguments as text.
    calls = models.JSONField(default=list)
    # Apart from the text, because only the latest screen is sent to the model.
    elements = models.TextField(blank=True)
    # For the model alone: the recipes and actions that fit a request, or its own reasoning, which some APIs want back.
    aside = models.TextField(blank=True)
    # The reply had a `reasoning_content`, even if an empty one.
    has_reasoning = models.BooleanField(default=False)
    failed = models.BooleanField(default=False)
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["pk"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.role}: {self.text[:60]}"


class Decision(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REFUSED = "refused"
    SPENT = "spent"


class Approval(models.Model):
    """A person's decision on one tool call. `subject` is all that it would do, and only that very text is approved."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="approvals")
    subject = models.TextField()
    digest = models.CharField(max_length=64)
    why = PhraseField()
    decision = models.CharField(max_length=8, choices=Decision.choices, default=Decision.PENDING)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.why)


class Advice(models.TextChoices):
    KEEP = "keep", _("Keep")
    DELETE = "delete", _("Delete")


class Recipe(models.Model):
    """A request that became a job. Its steps are that job's, so they follow every repair."""

    request = models.TextField(_("request"))
    aliases = models.JSONField(default=list)
    job = models.OneToOneField(Job, models.CASCADE, related_name="+", verbose_name=_("job"))
    created_at = models.DateTimeField(_("added"))
    hits = models.PositiveIntegerField(_("times recalled"), default=0)
    score = models.PositiveSmallIntegerField(_("score"), null=True)
    advice = models.CharField(_("advice"), max_length=6, choices=Advice.choices, blank=True)
    reason = PhraseField(_("reason"))
    confirmed = models.BooleanField(default=False)

    class Meta:
        verbose_name = _("past request")
        verbose_name_plural = _("past requests")
        default_permissions = ("view", "change", "delete")

    def __str__(self) -> str:
        return self.request[:80]
