"""Store doubts that cover a whole block, after an edit or a restore."""

from typing import Self

from django.db import models

from core.phrases import PhraseField
from dedup import identities
from dedup.periods import Period
from jobs.models.job import Job


class BlanketDoubtQuerySet(models.QuerySet["BlanketDoubt"]):
    def counting_in(self, period: Period) -> Self:
        return self.filter(counts_at__gte=period.start)


class BlanketDoubt(models.Model):
    """A record that an edit or a restore left it unclear who has acted in a block."""

    class Kind(models.TextChoices):
        # Actions may have happened that this block's ledger does not have.
        UNRECORDED = "unrecorded"
        # The ledger has them, under identities that may read differently now.
        IDENTITY = "identity"
        # The same, but only the way to find the element changed, so the text is probably as it was.
        SELECTOR = "selector"

    job = models.ForeignKey(Job, models.CASCADE, related_name="blanket_doubts")
    block = models.CharField(max_length=100, blank=True)
    kind = models.CharField(max_length=12, choices=Kind.choices)
    reason = PhraseField()
    # Runs of revisions before this one may no longer enter the block.
    revision_number = models.PositiveIntegerField(default=0)
    # A person has said that nobody it covers has acted.
    lifted = models.BooleanField(default=False)
    since = models.DateTimeField()
    # As on a ledger entry: it holds in the period of this moment, which a change of period moves on.
    counts_at = models.DateTimeField()

    objects = BlanketDoubtQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.reason)


class BlanketIdentity(models.Model):
    """A blanket doubt's record of one identity on one phone."""

    blanket = models.ForeignKey(BlanketDoubt, models.CASCADE, related_name="identities")
    identity = models.CharField(max_length=identities.MAX_LENGTH)
    device_id = models.BigIntegerField(null=True, blank=True)
    # Its own ledger entry can be believed: the job knew this text before the edit, or it has been doubted since.
    trusted = models.BooleanField(default=False)
    # The edited job has read this text too, so an entry under it still finds its account.
    read_since = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["blanket", "identity"])]

    def __str__(self) -> str:
        return self.identity
