"""Define the ledger's entries and their states."""

from typing import Any, Self

from django.db import connection, models, transaction
from django.utils.translation import gettext_lazy as _

from core import changes
from core.phrases import Phrase, PhraseField
from dedup import identities
from dedup.periods import Period, Reset

_BATCH = 500


class State(models.TextChoices):
    OPEN = "open", _("Open")
    CLAIMED = "claimed", _("Claimed")
    ACTING = "acting", _("Acting")
    DONE = "done", _("Done")
    IN_DOUBT = "in_doubt", _("In doubt")


class Evidence(models.TextChoices):
    """What a "done" rests on."""

    CONFIRMED = "confirmed", _("The app confirmed it")
    ALREADY_SHOWN = "already_shown", _("The app already showed it")
    PERSON = "person", _("A person said so")
    SENT = "sent", _("Only that the phone took the tap")


LIVE = (State.CLAIMED, State.ACTING)
FINISHED = (State.DONE, State.IN_DOUBT)
MAY_HAVE_ACTED = (State.ACTING, *FINISHED)


def counting_in(period: Period) -> models.Q:
    overlapping = models.Q(counts_at__gte=period.start)
    if period.end:
        overlapping &= models.Q(claimed_at__lt=period.end)
    # The outer bound only lets the index do the work.
    return (overlapping | models.Q(period=period.label)) & models.Q(counts_at__gte=period.earliest_entry)


def change_data(job_key: str, block: str, identity: str, period: str, state: str) -> dict[str, str]:
    """Describe an entry for the change feed."""
    return {"job_key": job_key, "block": block, "identity": identity, "period": period, "state": str(state)}


def with_turn(period: str, turn: int | None) -> str:
    return f"{period} #{turn}" if turn else period


class LedgerQuerySet(models.QuerySet["LedgerEntry"]):
    def counting_in(self, period: Period) -> Self:
        """Filter to a period's own entries, and those made in it under another kind of period or time zone."""
        return self.filter(counting_in(period))

    @transaction.atomic(savepoint=False)
    def transition(self, state: State, note: Phrase, **fields: object) -> list["LedgerEntry"]:
        """Set the state and any further `fields`, and publish the change. Returns the entries as they were."""
        fields = {"state": state, "note": note, "evidence": None, **fields}
        ids = list(self.order_by("pk").values_list("pk", flat=True))
        changed: list[Any] = []
        # On SQLite nobody else is writing, and with the filters it would read all their rows again for each batch.
        matching = self if connection.features.has_select_for_update else LedgerEntry.objects.all()
        for start in range(0, len(ids), _BATCH):
            # Locked by id, and only if they still match: a lock on a range would hold up other claims.
            some = list(matching.filter(pk__in=ids[start : start + _BATCH]).select_for_update())
            LedgerEntry.objects.filter(pk__in=[entry.pk for entry in some]).update(**fields)
            changes.publish_all("ledger", {entry.pk: entry.change_data(state) for entry in some})
            changed += some
        return changed


class LedgerEntry(models.Model):
    """One action of one identity in a block. It has no foreign keys, so that nothing deleted can take it along."""

    State = State

    scope_key = models.CharField(max_length=64, unique=True, editable=False)
    job_key = models.CharField(_("job key"), max_length=120)
    job_name = models.CharField(_("job"), max_length=120)
    block = models.CharField(_("block"), max_length=100, blank=True)
    identity = models.CharField(_("identity"), max_length=identities.MAX_LENGTH)
    reset = models.CharField(_("kind of period"), max_length=8, choices=Reset.choices)
    period = models.CharField(_("period"), max_length=32)
    period_end = models.DateTimeField(_("period ends"), null=True, blank=True)
    state = models.CharField(_("state"), max_length=8, choices=State.choices)
    note = PhraseField(_("note"))
    # These four are nullable and have no default, so that adding them did not rewrite a table of millions of rows.
    # Which of the period's actions it is, from 1. Null in a block that has neither `times` nor a cooldown.
    turn = models.PositiveIntegerField(null=True, blank=True, editable=False)
    # Null unless the entry is done, and for one that was done before this was recorded.
    evidence = models.CharField(_("evidence"), max_length=16, choices=Evidence.choices, null=True, blank=True)  # noqa: DJ001
    # A person asked for the action again, so it is sent even if the app already shows it as done.
    do_again = models.BooleanField(null=True, blank=True, editable=False)
    # A digest of the `verify` selector, if it was not showing just before the commit. Only then can it appear.
    # Empty if it was showing, and null if nobody looked.
    absent_sign = models.CharField(max_length=16, null=True, blank=True, editable=False)  # noqa: DJ001

    run_id = models.BigIntegerField(_("run"), null=True, blank=True)
    # Set in place of `run_id` by a trial in the editor. It has no index, which every claim would pay for.
    trial_id = models.BigIntegerField(null=True, blank=True, editable=False)
    device_id = models.BigIntegerField(null=True, blank=True)
    device_name = models.CharField(_("phone"), max_length=255, blank=True)

    claimed_at = models.DateTimeField(_("claimed"))
    acted_at = models.DateTimeField(_("acted"), null=True, blank=True)
    # The latest moment that the entry speaks for: its claim, its action, or a change of its job's period.
    counts_at = models.DateTimeField()
    # From when a doubt's sender is known to be unable to act. Null while it might only be paused.
    quiet_from = models.DateTimeField(null=True, blank=True)

    objects = LedgerQuerySet.as_manager()

    class Meta:
        verbose_name = _("ledger entry")
        verbose_name_plural = _("ledger")
        default_permissions = ("view", "change")
        indexes = [
            # The columns after the time let the list check its other filters without reading a row.
            models.Index(fields=["identity", "job_key", "counts_at", "state", "evidence", "device_id"]),
            models.Index(fields=["job_key", "counts_at", "id", "state", "evidence", "identity"]),
            models.Index(fields=["counts_at"]),
            models.Index(fields=["state", "counts_at"]),
            models.Index(fields=["device_id", "counts_at", "id", "state", "evidence", "identity", "job_key"]),
            models.Index(fields=["run_id"]),
            models.Index(fields=["evidence", "counts_at"]),
        ]
        constraints = [models.CheckConstraint(name="ledger_state", condition=models.Q(state__in=State.values))]

    def __str__(self) -> str:
        return f"{self.job_name}: {self.display_name} ({self.period_and_turn})"

    def publish_change(self, state: str) -> None:
        """Write to the change feed. Call it in the transaction that gave the entry that `state`."""
        changes.publish("ledger", self.pk, self.change_data(state))

    def change_data(self, state: str) -> dict[str, str]:
        return change_data(self.job_key, self.block, self.identity, self.period, state)

    @property
    def period_and_turn(self) -> str:
        return with_turn(self.period, self.turn)

    @property
    def display_name(self) -> Phrase:
        return identities.describe(self.identity, self.device_name)
