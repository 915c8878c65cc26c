"""Put accounts in doubt when the ledger can't say whether they have acted.

After an identity is edited, or a backup is restored elsewhere, nobody knows yet which texts the phones will show. So
the doubt is stored for the whole block, and becomes an ordinary doubt of each identity as a run meets it.
"""

import re
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from core import changes, clock
from core.phrases import Phrase, phrase
from dedup import identities
from dedup.claims import Claim, Scope
from dedup.models import MAY_HAVE_ACTED, LedgerEntry, LedgerQuerySet, State
from dedup.notifications import IN_DOUBT_EVENT
from dedup.periods import Period
from jobs import notifications
from jobs.models import BlanketDoubt, Job
from jobs.progress.tallies import Tallies

Kind = BlanketDoubt.Kind
SHAPES_COMPARED = 200
_AT_ONCE = 500


def add(job: Job, block: str, kind: Kind, reason: Phrase, *, revision_number: int = 0) -> BlanketDoubt:
    """Store a blanket doubt for a block, by its ledger name. The job must be locked."""
    now = _touch(job)
    # A person's "Do it again" from before says nothing of what may have happened since.
    job.ledger.filter(block=block, state=State.OPEN, do_again=True).update(do_again=None)
    return job.blanket_doubts.create(
        block=block, kind=kind, reason=reason, revision_number=revision_number, since=now, counts_at=now
    )


def carry_over(job: Job, block: str, old: Period) -> None:
    """Keep a block's blanket doubts of the old kind of period for the rest of the new one."""
    if (blankets := job.blanket_doubts.filter(block=block).counting_in(old)).exists():
        blankets.update(counts_at=_touch(job))


def in_force(job: Job, now: datetime | None = None) -> list[BlanketDoubt]:
    """List a job's blanket doubts, each by its own block's window. For nearly every job this takes no query."""
    if not job.blanket_doubt_at:
        return []
    now = now or clock.now()
    if job.blanket_doubt_at < (since := min(window.start for window in job.windows(now))):
        return []
    recent = job.blanket_doubts.filter(counts_at__gte=since).order_by("pk")
    return [blanket for blanket in recent if blanket.counts_at >= job.window_of(blanket.block, now).start]


def unresolved(job: Job) -> list[BlanketDoubt]:
    """List the blanket doubts that would put a new account in doubt now."""
    return [blanket for blanket in in_force(job) if _is_unclear(blanket, job, job.window_of(blanket.block))]


@transaction.atomic
def open_doubt_if_unclear(blankets: list[BlanketDoubt], claim: Claim) -> None:
    """Put the identity in doubt, unless the ledger can vouch for it. Call it before the claim is taken."""
    job, scope, device_id = Job.objects.lock(blankets[0].job_id), claim.scope, claim.holder.device_id
    own = job.ledger.filter(block=scope.block, identity=scope.identity).counting_in(scope.window)
    deciding = own.filter(~Q(state=State.OPEN) | Q(do_again=True))
    unrecorded_since = [blanket.since for blanket in blankets if blanket.kind == Kind.UNRECORDED]
    if scope.period.has_turns and unrecorded_since:  # An earlier turn says nothing of those that may have followed.
        deciding = deciding.filter(claimed_at__gte=max(unrecorded_since))
    is_decided = deciding.exists()
    # Read again under the lock: a person may have lifted them.
    for blanket in job.blanket_doubts.filter(pk__in=[each.pk for each in blankets]).order_by("-pk"):
        known = blanket.identities.filter(identity=scope.identity)
        if not known.update(read_since=True):
            blanket.identities.create(identity=scope.identity, device_id=device_id, read_since=True)
        if not (is_decided or known.filter(trusted=True).exists()) and _may_have_acted(blanket, job, claim):
            open_doubts(job, blanket, [(scope.identity, device_id, claim.holder.device_name)])
            is_decided = True
        # No tap is on its way, so whichever phone shows the account may settle the doubt by looking.
        own.filter(state=State.IN_DOUBT, note=blanket.reason).update(
            device_id=device_id, device_name=claim.holder.device_name
        )
    if is_decided:
        for blanket in blankets:
            blanket.identities.filter(identity=scope.identity).update(trusted=True)


def open_doubts(job: Job, blanket: BlanketDoubt, met: Sequence[tuple[str, int | None, str]]) -> None:
    """Write a doubt for each identity, with its phone's id and name. They share one inbox item and one alert."""
    now, block = clock.now(), blanket.block
    period = job.period_of(block, now)
    # A cooldown runs from when the action may have happened, and not from when a run met the account.
    counts_at = now if period.times else blanket.counts_at
    fields = {"state": State.IN_DOUBT, "note": blanket.reason, "claimed_at": now, "counts_at": counts_at}
    fields |= {"job_key": job.key, "job_name": job.name, "block": block, "quiet_from": now}
    tallies = Tallies(job, [identity for identity, *_ in met], now, ("period", "turn"))
    entries = []
    for identity, device_id, device_name in met:
        turns = [1]
        if period.has_turns:  # Any of the turns that are left may have been taken.
            tally = tallies.of(block, identity)
            turns = tally.free_turns(tally.left if period.times else 1)
        whose = {"identity": identity, "device_id": device_id, "device_name": device_name}
        scopes = (Scope(job.key, block, identity, period, turn) for turn in turns)
        entries += [LedgerEntry(scope_key=scope.key, **scope.filing(now), **whose, **fields) for scope in scopes]
    for start in range(0, len(entries), _AT_ONCE):
        some = entries[start : start + _AT_ONCE]
        stored = LedgerEntry.objects.filter(scope_key__in=[entry.scope_key for entry in some])
        stored.filter(state=State.OPEN).delete()
        LedgerEntry.objects.bulk_create(some, ignore_conflicts=True)
        changes.publish_all("ledger", {entry.pk: entry.change_data(entry.state) for entry in stored})
    if entries:
        text = phrase("%(job)s: accounts wait in doubt. %(reason)s", job=job, reason=blanket.reason)
        notifications.MANY_IN_DOUBT.open(job.key, text, link=job.get_absolute_url())
        IN_DOUBT_EVENT.emit(f"{job.key}:{job.blanket_doubt_at}", text, link=job.get_absolute_url())


def doubts_of(job: Job) -> LedgerQuerySet:
    """Select the doubts that a blanket doubt opened, in any period."""
    return job.ledger.filter(state=State.IN_DOUBT, note__in=[blanket.reason for blanket in job.blanket_doubts.all()])


def lift(job: Job) -> None:
    """Let accounts that have not been met yet act, on a person's word."""
    job.blanket_doubts.filter(pk__in=[blanket.pk for blanket in in_force(job)]).update(lifted=True)


def close_inbox_item_if_settled(job: Job) -> None:
    if job.blanket_doubt_at and not doubts_of(job).exists():
        notifications.MANY_IN_DOUBT.close(job.key)


def unaccounted_for(blanket: BlanketDoubt, job: Job, period: Period) -> tuple[LedgerQuerySet, list[str]]:
    """Find the entries, and the excused or retired accounts, whose text the edited job has not read yet."""
    read = blanket.identities.filter(read_since=True).values("identity")
    acted = job.ledger.counting_in(period).filter(block=blanket.block, state__in=MAY_HAVE_ACTED)
    exempt = job.exemptions.in_force(clock.now()).filter(since__lte=blanket.since).exclude(identity__in=read)
    return (
        acted.filter(claimed_at__lte=blanket.since).exclude(identity__in=read),
        [
            identity
            for identity in exempt.values_list("identity", flat=True)
            if identities.parse_device_id(identity) is None
        ],
    )


def _is_unclear(blanket: BlanketDoubt, job: Job, period: Period) -> bool:
    if blanket.lifted or blanket.kind == Kind.UNRECORDED:
        return not blanket.lifted
    entries, exempt = unaccounted_for(blanket, job, period)
    return bool(exempt) or entries.exists()


def _may_have_acted(blanket: BlanketDoubt, job: Job, claim: Claim) -> bool:
    if not _is_unclear(blanket, job, claim.scope.window):
        return False
    if blanket.kind != Kind.SELECTOR:
        return True
    # After a mend, a new account is due if it looks like the earlier ones and none of those was on its phone.
    entries, exempt = unaccounted_for(blanket, job, claim.scope.window)
    seen_here = blanket.identities.filter(device_id=claim.holder.device_id)
    if (
        entries.filter(Q(device_id=claim.holder.device_id) | Q(identity__in=seen_here.values("identity"))).exists()
        or seen_here.filter(identity__in=exempt).exists()
    ):
        return True
    earlier = [*entries.values_list("identity", flat=True)[:SHAPES_COMPARED], *exempt]
    return _shape(claim.scope.identity) not in map(_shape, earlier)


def _shape(identity: str) -> str:
    """Reduce "ID: 10001" to "a: 00000"."""
    return re.sub(r"\d", "0", re.sub(r"[^\W\d]+", "a", identity))


def _touch(job: Job) -> datetime:
    job.blanket_doubt_at = clock.now()
    job.save(update_fields=["blanket_doubt_at"])
    return job.blanket_doubt_at
