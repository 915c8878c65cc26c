"""Whether an identity may enter a block. This is the database's side of the guard."""

from dataclasses import dataclass, replace
from datetime import datetime

from core import clock
from core.phrases import Phrase, phrase
from dedup import identities
from dedup.claims import Claim, Holder, Scope
from dedup.models import LIVE, LedgerEntry, State
from jobs.models import Exemption, Job, Run, Sheet, Sighting
from jobs.models.run import Trigger
from jobs.steps.base import Skipped
from jobs.steps.blocks import Block

AT_ONCE = 500


@dataclass(frozen=True)
class Admission:
    claim: Claim
    now: datetime
    # With a doubt, nothing is claimed: the run goes as far as the commit step only to look.
    doubt: LedgerEntry | None = None


def admit(run: Run, block: Block, identity: str) -> Admission:
    """Claim the identity for this run. Raises `Skipped` with the reason why not."""
    admission = prepare(run, block, identity)
    first = _first_part(block, identity)
    roster = Sheet.objects.roster_in_force(run.job_id) if run.job_id and account_in(run, block, identity) else None
    obstacle = None
    try:
        if roster and not roster.rows.current().filter(key=first).exists():
            raise Skipped(phrase("%(identity)s is not on the roster.", identity=first))
        if Exemption.objects.filter(job=run.job_id, identity__in={identity, first}).in_force(admission.now).exists():
            raise Skipped(phrase("%(identity)s is excused or retired.", identity=first))
        obstacle = admission.claim.take()
    finally:
        if block.identity_parts:
            note_sightings(run, block, [identity], waiting=bool(obstacle and obstacle.state in LIVE))
    if obstacle is None:
        if must_wait_for_a_person(run, block):
            reason = phrase("%(phone)s has acted without an identity, and it may have been this one.", phone=run.device)
            admission.claim.release(reason)
            raise Skipped(reason)
        return admission
    if obstacle.state == State.IN_DOUBT and block.verify:
        return replace(admission, doubt=obstacle)
    raise Skipped(explain(obstacle))


def note_sightings(run: Run, block: Block, met: list[str], *, waiting: bool | None = None) -> None:
    """The board expects these from now on. `waiting` says whether another run holds them, if that is known."""
    if run.is_try:
        return
    where: dict[str, object] = {
        "job_id": run.job_id,
        "block": run.revision.ledger_names[block.name],
        "device_id": run.device_id,
    }
    for start in range(0, len(met), AT_ONCE):
        batch = met[start : start + AT_ONCE]
        rows = Sighting.objects.filter(identity__in=batch, **where)
        # Read first: most have been met before, and a write would take SQLite's lock for nothing.
        known = dict(rows.values_list("identity", "waiting"))
        if new := set(batch) - known.keys():
            fields = where | {"first_seen_at": clock.now(), "waiting": bool(waiting)}
            Sighting.objects.bulk_create([Sighting(identity=each, **fields) for each in new], ignore_conflicts=True)
        if waiting is not None and any(was != waiting for was in known.values()):
            rows.update(waiting=waiting)


def must_wait_for_a_person(run: Run, block: Block) -> bool:
    """Once a phone has acted on an unreadable identity, any of its accounts may be the one that did."""
    if block.needs_identity or run.trigger == Trigger.MANUAL:
        return False
    return prepare(run, block, identities.unreadable_on(run.device_id)).claim.finished_by_another_run()


def has_roster(run: Run) -> bool:
    return Sheet.objects.roster_in_force(run.job_id) is not None if run.job_id else bool(run.revision.spec.roster)


def account_in(run: Run, block: Block, identity: str) -> str | None:
    """None if the identity is a phone, or a work list's item."""
    return _first_part(block, identity) if run.revision.spec.names_account(block) else None


def prepare(run: Run, block: Block, identity: str) -> Admission:
    """The claim as it would be now, by the period that the job has now."""
    now = clock.now()
    period = (Job.objects.only("reset", "hours").get(pk=run.job_id) if run.job_id else run.job).period(now)
    scope = Scope(run.job.key, run.revision.ledger_names[block.name], identity, period)
    return Admission(Claim(scope, Holder(run.pk, run.job.name, run.device_id, str(run.device))), now)


def explain(obstacle: LedgerEntry) -> Phrase:
    if obstacle.state == State.DONE:
        return phrase("%(identity)s is done, on %(phone)s.", identity=obstacle.who, phone=obstacle.device_name)
    if obstacle.state == State.IN_DOUBT:
        return phrase("%(identity)s is in doubt, and waits for a person.", identity=obstacle.who)
    return phrase("%(identity)s is being done on %(phone)s.", identity=obstacle.who, phone=obstacle.device_name)


def _first_part(block: Block, identity: str) -> str:
    return identities.first_part(identity) if len(block.identity_parts or []) > 1 else identity
