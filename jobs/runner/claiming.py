"""Decide whether an identity may enter a block, and claim it. This is the database's side of `BlockRunner`."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from accounts.models import AccountState
from core import clock
from core.db import bulk, plain_sql
from core.phrases import Phrase, phrase
from dedup import claims, identities
from dedup.claims import Claim, Holder, Scope
from dedup.models import FINISHED, LIVE, Evidence, LedgerEntry, State
from dedup.tally import Tally
from jobs.models import BlanketDoubt, Job, Run, SeenIdentity
from jobs.models.run import Trigger
from jobs.progress import blanket_doubts
from jobs.runner.account_tracker import rechecked
from jobs.sheets import job_accounts
from jobs.steps.base import Skipped
from jobs.steps.blocks import Block

# A tap sent this close to midnight could land on either day.
PERIOD_MARGIN_SECONDS = 3.0

# What every action reads. It is read each time, since an edit, a pause or an excuse holds for runs that have started.
_JOB_NOW = "SELECT reset, hours, starts_at, block_rules, blanket_doubt_at FROM jobs_job WHERE id = %s"
_EVER_EXEMPTED = "SELECT 1 FROM jobs_exemption WHERE job_id = %s AND identity IN (%s, %s) LIMIT 1"
_STATE_IN_LIST = """
    SELECT account.state FROM jobs_accountlistuse AS used
    LEFT JOIN accounts_account AS account
        ON account.account_list_id = used.account_list_id AND account.present = 1 AND account.identity = %s
    WHERE used.job_id = %s AND used.ended_at IS NULL"""
_SEEN = (
    "SELECT id, waiting FROM jobs_seenidentity WHERE job_id = %s AND identity = %s AND block = %s AND device_id = %s"
)


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    now: datetime
    # With a doubt, nothing is claimed: the run goes as far as the commit step only to look.
    doubt: LedgerEntry | None = None
    # The job as it is now, with only the fields that claiming needs.
    job: Job | None = None
    # The identity's actions so far. It is counted only in a block with `times` or a cooldown.
    tally: Tally | None = None

    @property
    def seconds_left(self) -> float:
        end = self.claim.scope.period.end
        return (end - self.now).total_seconds() if end else math.inf

    def can_examine(self, entry: LedgerEntry) -> bool:
        """Tell whether an entry is a doubt that the app's screen may still settle."""
        if entry.state != State.IN_DOUBT or (entry.period_end and entry.period_end <= self.now):
            return False
        # A sign that was not seen to be absent may be left from the time before.
        return bool(entry.absent_sign) or not self.claim.is_one_of_several(entry)

    @property
    def doubt_before(self) -> LedgerEntry | None:
        """The turn before the claimed one, if it is a doubt that the screen may settle until the next tap."""
        last = self.tally.last_action if self.tally and not self.doubt else None
        return last if last and self.claim.is_one_of_several(last) and self.can_examine(last) else None

    @property
    def follows_own_action(self) -> bool:
        """Whether an earlier turn of this period may have been sent, so that `verify` may be left from it."""
        tally = self.tally
        if not (tally and tally.period.times and tally.left < tally.period.times):
            return False
        return any(entry.state in FINISHED and entry.evidence != Evidence.ALREADY_SHOWN for entry in tally.entries)


def claim_identity(run: Run, block: Block, identity: str) -> ClaimResult:
    """Claim the identity for this run. Raises `Skipped` with the reason why not."""
    result = build_claim(run, block, identity)
    blankets = _blanket_doubts(run, result)
    first = block.first_part_of(identity)
    obstacle = None
    try:
        if refusal := why_list_refuses(run, block, identity):
            raise Skipped(refusal)
        was_exempted = plain_sql.rows(_EVER_EXEMPTED, run.job_id, identity, first)
        if was_exempted and run.job.exemptions.filter(identity__in=[identity, first]).in_force(result.now).exists():
            raise Skipped(phrase("%(identity)s is excused or retired.", identity=first))
        if blankets:
            blanket_doubts.open_doubt_if_unclear(blankets, result.claim)
        obstacle = result.claim.take()
    finally:
        if block.identity_parts:
            is_held = bool(obstacle and obstacle.state in LIVE and obstacle.run_id != run.pk)
            note_seen_identity(run, block, identity, waiting=is_held)
    if obstacle is None:
        if must_wait_for_a_person(run, block):
            reason = phrase("%(phone)s has acted without an identity, and it may have been this one.", phone=run.device)
            result.claim.release(reason)
            raise Skipped(reason)
        return result
    if block.verify and (result.can_examine(obstacle) or result.claim.is_questioning(obstacle)):
        return replace(result, doubt=obstacle)
    if obstacle.state == State.DONE and result.tally and result.tally.cooldown_ends and result.tally.due_at:
        due_at = f"{result.tally.due_at.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
        raise Skipped(phrase("%(identity)s is due again at %(time)s.", identity=obstacle.display_name, time=due_at))
    raise Skipped(explain(obstacle))


def begin_acting(run: Run, block: Block, claim: Claim, absent_sign: str | None) -> tuple[ClaimResult, bool]:
    """Record that the commit is about to be sent, unless the claim's period is ending. Returns whether it may be.

    Raises `Skipped` if the account has been paused or removed since it was claimed.
    """
    if refusal := why_list_refuses(run, block, claim.scope.identity):
        raise Skipped(refusal)
    current = build_claim(run, block, claim.scope.identity)
    if current.claim.scope.period.label == claim.scope.period.label:
        current = replace(current, claim=current.claim.at_turn(claim.scope.turn))
    is_in_time = current.seconds_left >= PERIOD_MARGIN_SECONDS and current.claim.scope.key == claim.scope.key
    return current, is_in_time and current.claim.begin_acting(absent_sign)


def why_list_refuses(run: Run, block: Block, identity: str) -> Phrase | None:
    """Say why the job's account list keeps an identity from acting now. Returns None if it may act."""
    if not (account := account_in(run, block, identity)):
        return None
    if not run.trial_id:
        # The usual answers take one quick query: it is active in the list, or the job has no list.
        states = [state for (state,) in plain_sql.rows(_STATE_IN_LIST, account, run.job_id)]
        if states == [AccountState.ACTIVE] or not (states or run.revision.spec.accounts):
            return None
    refusal = job_accounts.why_list_refuses(job_accounts.list_for(run), account)
    return refusal if refusal and account not in rechecked(run) else None


def open_doubt_if_due(run: Run, block: Block, identity: str, reason: Phrase) -> None:
    claim = build_claim(run, block, identity).claim
    if claim.take() is None:
        claim.open_doubt(reason)


def pass_over(run: Run, block: Block, untried: list[str], reason: Phrase) -> None:
    """Put the identities on the board, with the reason why this run did not try them."""
    if run.trial_id:
        return
    with suppress(Skipped):  # The board must not come to expect identities in a spelling that was edited away.
        _blanket_doubts(run, result := build_claim(run, block, untried[0]))
        note_seen_identities(run, block, untried)
        first = result.claim.at_turn(1)
        claims.pass_over([replace(first, scope=replace(first.scope, identity=each)) for each in untried], reason)


def note_seen_identities(run: Run, block: Block, met: list[str], *, waiting: bool = False) -> None:
    """Record identities as seen, so that the board expects them from now on."""
    if not run.trial_id:
        common = (run.job_id, run.revision.ledger_names[block.name], run.device_id, clock.now(), waiting)
        names = ("identity", "job", "block", "device", "first_seen_at", "waiting")
        bulk.insert(SeenIdentity, names, [(identity, *common) for identity in sorted(set(met))], skip_existing=True)


def note_seen_identity(run: Run, block: Block, identity: str, *, waiting: bool) -> None:
    """Record one identity as seen. `waiting` says that another run holds it."""
    if run.trial_id:
        return
    # Read first: most have been met before, and a write would take SQLite's lock for nothing.
    block_name = run.revision.ledger_names[block.name]
    if not (found := plain_sql.rows(_SEEN, run.job_id, identity, block_name, run.device_id)):
        note_seen_identities(run, block, [identity], waiting=waiting)
    for pk, was_waiting in found:
        if was_waiting != waiting:
            SeenIdentity.objects.filter(pk=pk).update(waiting=waiting)


def must_wait_for_a_person(run: Run, block: Block) -> bool:
    """Tell whether the phone has acted on an unreadable identity, which may have been any of its accounts."""
    if block.needs_identity or run.trigger == Trigger.MANUAL:
        return False
    return build_claim(run, block, identities.unreadable_on(run.device_id)).claim.finished_by_another_run()


def has_roster(run: Run) -> bool:
    return bool(job_accounts.list_for(run) or (not run.job_id and run.revision.spec.roster))


def account_in(run: Run, block: Block, identity: str) -> str | None:
    """Return the identity's account, or None if it is a phone or a work list's item."""
    return block.first_part_of(identity) if run.revision.spec.names_account(block) else None


def build_claim(run: Run, block: Block, identity: str) -> ClaimResult:
    """Build the claim as it would be now, by the job's current period, without taking it."""
    now = clock.now()
    job = _job_now(run.job_id) if run.job_id else run.job
    name = run.revision.ledger_names[block.name]
    period = job.period_of(name, now)
    if run.trial_id and not (run.job_id and name in run.job.published.ledger_names.values()):
        period = run.revision.spec.rule_of(block).period(now, clock.zone())  # The block is not saved yet.
    holder = Holder(run.pk, run.job.name, run.device_id, str(run.device), run.trial_id)
    claim = Claim(Scope(run.job.key, name, identity, period), holder)
    if not period.has_turns:
        return ClaimResult(claim, now, job=job)
    tally = claim.tally()
    return ClaimResult(claim.at_turn(tally.free_turns(1)[0]), now, job=job, tally=tally)


def explain(obstacle: LedgerEntry) -> Phrase:
    if obstacle.state == State.DONE:
        return phrase("%(identity)s is done, on %(phone)s.", identity=obstacle.display_name, phone=obstacle.device_name)
    if obstacle.state == State.IN_DOUBT:
        return phrase("%(identity)s is in doubt, and waits for a person.", identity=obstacle.display_name)
    return phrase(
        "%(identity)s is being done on %(phone)s.", identity=obstacle.display_name, phone=obstacle.device_name
    )


def _job_now(job_id: int) -> Job:
    ((reset, hours, starts_at, block_rules, blanket_doubt_at),) = plain_sql.rows(_JOB_NOW, job_id)
    rules = {"reset": reset, "hours": hours, "starts_at": starts_at, "block_rules": json.loads(block_rules)}
    return Job(pk=job_id, blanket_doubt_at=plain_sql.read_time(blanket_doubt_at), **rules)


def _blanket_doubts(run: Run, result: ClaimResult) -> list[BlanketDoubt]:
    scope = result.claim.scope
    in_force = blanket_doubts.in_force(result.job or run.job, result.now)
    blankets = [blanket for blanket in in_force if blanket.block == scope.block]
    if not run.trial_id and any(run.revision.number < blanket.revision_number for blanket in blankets):
        raise Skipped(phrase("The block's identity was edited after this run began."))
    return blankets
