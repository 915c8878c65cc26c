"""Store jobs with their revisions, drafts and schedule slots."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Self

from django.db import models
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from core import changes, clock
from core.encrypted import EncryptedField
from core.phrases import NotFound, PhraseField, phrase
from dedup.models import LedgerEntry, LedgerQuerySet, counting_in
from dedup.periods import MIDNIGHT, Period, Reset, Rule
from devices.models import Device, Group

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec


class JobQuerySet(models.QuerySet["Job"]):
    def get_by_name(self, reference: str) -> "Job":
        """Find a job by its name or its key. Raises `NotFound`."""
        reference = reference.strip()
        if job := self.filter(name=reference).first() or self.filter(key=reference).first():
            return job
        known = ", ".join(self.filter(archived_at=None).values_list("name", flat=True)[:20])
        raise NotFound(phrase("There is no job named “%(name)s”. Jobs: %(known)s.", name=reference, known=known or "—"))

    def in_use(self) -> Self:
        return self.filter(enabled=True, archived_at=None)


class JobManager(models.Manager["Job"]):
    def lock(self, job_id: int) -> "Job":
        """Lock a job's row.

        Whatever queues, stops or finishes its runs does this, so that each sees what the last one did.
        """
        return self.select_for_update().get(pk=job_id)

    def lock_all(self, job_ids: Collection[int]) -> dict[int, "Job"]:
        """Lock several jobs' rows. All who do go in the same order, so that they can't deadlock."""
        locked = self.select_for_update().filter(pk__in=job_ids).order_by("pk")
        return {job.pk: job for job in locked} if job_ids else {}


class Job(models.Model):
    """A job's current state. Jobs are archived and never deleted, so that a key always finds its ledger."""

    RULE_FIELDS = ("reset", "hours", "starts_at", "block_rules")

    key = models.CharField(_("key"), max_length=120, unique=True)
    name = models.CharField(_("name"), max_length=120, unique=True)
    revision = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+", verbose_name=_("revision"))
    enabled = models.BooleanField(_("enabled"), default=True)
    archived_at = models.DateTimeField(_("archived"), null=True, blank=True)
    paused_because = PhraseField(_("paused because"))
    resumed_at = models.DateTimeField(null=True, blank=True)

    # From the revision. Every run goes by the period that the job has now, and a renamed group stays a target.
    reset = models.CharField(_("period"), max_length=8, choices=Reset.choices, default=Reset.DAY)
    hours = models.PositiveIntegerField(null=True, blank=True)
    starts_at = models.TimeField(default=MIDNIGHT)
    # By ledger name, the rules that are not just once in the job's period. A block that is removed keeps its own.
    block_rules = models.JSONField(default=dict, blank=True)
    all_devices = models.BooleanField(default=True)
    groups = models.ManyToManyField(Group, related_name="jobs", blank=True)
    devices = models.ManyToManyField(Device, related_name="jobs", blank=True)

    next_slot_at = models.DateTimeField(_("next run"), null=True, blank=True)
    # Set once the job has started in a period: when `until_done` looks again, and when the missing are reported.
    next_rerun_at = models.DateTimeField(null=True, blank=True)
    deadline_at = models.DateTimeField(null=True, blank=True)
    # Kept only for a job with a gap between starts.
    last_start_at = models.DateTimeField(null=True, blank=True)
    # The latest `counts_at` of its blanket doubts, so that a run need not look for any on an ordinary day.
    blanket_doubt_at = models.DateTimeField(null=True, blank=True)
    # When records dated in the future were noticed. Null once they have been dealt with.
    clock_jumped_at = models.DateTimeField(null=True, blank=True)
    # An edit or a restore took its schedule away, and nobody has said yet that this was meant.
    lost_schedule = models.BooleanField(default=False)

    objects = JobManager.from_queryset(JobQuerySet)()

    class Meta:
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        ordering = ["name"]
        # The scheduler looks for due timers twice a second.
        indexes = [models.Index(fields=[timer]) for timer in ("next_slot_at", "next_rerun_at", "deadline_at")]
        default_permissions = ("view", "add", "change")
        permissions = [
            ("run_job", _("Can run and stop jobs")),
            ("use_shell", _("Can write shell steps")),
            ("use_http", _("Can write HTTP steps")),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_job_board", args=[self.pk])

    @property
    def published(self) -> "Revision":
        assert self.revision, "A job is saved with its first revision."
        return self.revision

    @property
    def spec(self) -> "JobSpec":
        return self.published.spec

    @property
    def ledger(self) -> LedgerQuerySet:
        return LedgerEntry.objects.filter(job_key=self.key)

    def publish_change(self) -> None:
        """Add the job's state to the change feed. Call it in the transaction that changed the job."""
        state = {"enabled": self.enabled, "archived": bool(self.archived_at), "paused": bool(self.paused_because)}
        changes.publish("job", self.pk, {"revision": self.published.number, **state})

    @property
    def rule(self) -> Rule:
        return Rule(Reset(self.reset), self.hours, self.starts_at)

    def rule_of(self, block: str) -> Rule:
        """Return how often an identity acts in a block, given by its ledger name."""
        return Rule.from_data(self.block_rules[block]) if block in self.block_rules else self.rule

    def set_rules(self, spec: "JobSpec", ledger_names: Mapping[str, str]) -> None:
        """Copy the periods from a revision, without saving. Entries are carried over by `period_changes.adopt`."""
        own = spec.dedup.calendar_rule
        self.reset, self.hours, self.starts_at = own.reset, own.hours, own.starts_at
        rules = self.block_rules | {ledger_names[block.name]: spec.rule_of(block).to_data() for block in spec.blocks}
        self.block_rules = {name: rule for name, rule in rules.items() if rule != own.to_data()}

    def period(self, moment: datetime | None = None) -> Period:
        """Return the job's own period, which its runs, deadlines and reports go by. A block may have another."""
        return self.rule.period(moment or clock.now(), clock.zone())

    def period_of(self, block: str, moment: datetime | None = None) -> Period:
        """Return the period of a block, given by its ledger name."""
        return self.rule_of(block).period(moment or clock.now(), clock.zone())

    def window_of(self, block: str, moment: datetime | None = None) -> Period:
        """Return the span whose entries decide who is due in a block: its period, or what its cooldown covers."""
        moment = moment or clock.now()
        return self.period_of(block, moment).window(moment)

    def windows(self, moment: datetime | None = None) -> list[Period]:
        """List the job's own period, and the window of each block that has a rule of its own."""
        moment = moment or clock.now()
        return [self.period(moment), *(self.window_of(block, moment) for block in self.block_rules)]

    def current_entries(self, moment: datetime | None = None) -> LedgerQuerySet:
        """Select the ledger entries that count at a moment, each by its own block's window."""
        own, *others = windows = self.windows(moment)
        counting = counting_in(own) & ~models.Q(block__in=list(self.block_rules))
        for block, window in zip(self.block_rules, others, strict=True):
            counting |= counting_in(window) & models.Q(block=block)
        # One bound for all of them lets the index do the work.
        return self.ledger.filter(counting, counts_at__gte=min(window.earliest_entry for window in windows))

    def targets(self) -> models.QuerySet[Device]:
        enabled = Device.objects.filter(enabled=True)
        if self.all_devices:
            return enabled
        return enabled.filter(models.Q(jobs=self) | models.Q(groups__jobs=self)).distinct()


class Revision(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField(_("number"))
    # JSON as text: MySQL's own JSON type would reorder the keys of the user's file.
    source = models.TextField()
    # The actions and step defaults that it was saved with, which its runs keep whatever happens to them later.
    resolved = models.TextField(blank=True)
    note = PhraseField(_("note"))
    # A block keeps the name that the ledger first knew it by, whatever it is called in this revision.
    ledger_names = models.JSONField(default=dict)
    author = models.CharField(_("author"), max_length=200, blank=True)
    created_at = models.DateTimeField(_("saved"))

    class Meta:
        verbose_name = _("revision")
        verbose_name_plural = _("revisions")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="revision_number")]

    def __str__(self) -> str:
        return f"#{self.number}"

    @cached_property
    def spec(self) -> "JobSpec":
        return parse_spec(self.source, self.resolved)


# The scheduler goes through all jobs in turn, and would find none in a cache that can't hold them all.
@lru_cache(maxsize=1024)
def parse_spec(source: str, resolved: str) -> "JobSpec":
    from jobs.spec.job import JobSpec  # Building the step classes would slow the start of every command.
    from jobs.spec.resolver import Resolver

    return JobSpec.model_validate(json.loads(source), context=Resolver.from_text(resolved))


class Draft(models.Model):
    """An edit that does not run yet. The ledger knows nothing of it until it is published."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="draft")
    source = models.TextField()
    # The secret cells of its roster, which `source` has masked. See `jobs.sheets.draft_secrets`.
    secrets = EncryptedField(blank=True)
    # The number of the revision that was published when the edit began.
    based_on = models.PositiveIntegerField()
    version = models.PositiveIntegerField(default=0)
    author = models.CharField(_("author"), max_length=200, blank=True)
    saved_at = models.DateTimeField(_("saved"))

    class Meta:
        verbose_name = _("draft")
        default_permissions = ()

    def __str__(self) -> str:
        return "draft"


class ScheduleSlot(models.Model):
    """A time that a schedule came due. The unique index makes it fire once, whatever the clocks and hosts do."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="slots")
    due_at = models.DateTimeField()
    fired = models.BooleanField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["job", "due_at"], name="slot_once")]

    def __str__(self) -> str:
        return f"{self.job} {self.due_at}"
