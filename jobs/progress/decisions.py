"""Apply a person's decisions about a job's identities. `seen` is the version that their page showed, if any."""

from django.db import transaction

from accounts import states
from accounts.models import AccountState
from core import clock
from core.access import audit
from core.phrases import NotFound, UserError, phrase
from dedup import corrections, identities
from dedup.models import LedgerQuerySet, State
from devices.models import Device
from jobs.models import Job
from jobs.progress import blanket_doubts, clock_jumps
from jobs.progress.board import Board
from jobs.sheets import job_accounts


@transaction.atomic
def forget(job: Job, typed: str, block: str | None = None, *, seen: str | None = None) -> int:
    """Make an identity due again in this period."""
    corrections.refuse_if_changed(entries := entries_of(job, typed, block), seen)
    if count := corrections.forget(corrections.doubts_first(entries)):
        return count
    raise NotFound(phrase("“%(identity)s” is neither done nor in doubt in this period.", identity=typed))


@transaction.atomic
def confirm(job: Job, typed: str, block: str | None = None, *, seen: str | None = None) -> int:
    """Settle a doubt as done: this period's, or else those of earlier periods."""
    corrections.refuse_if_changed(entries := entries_of(job, typed, block), seen)
    if count := corrections.confirm(entries):
        return count
    if count := corrections.confirm(entries_of(job, typed, block, any_period=True)):
        return count
    raise NotFound(phrase("“%(identity)s” is not in doubt.", identity=typed))


@transaction.atomic
def clear(job: Job, *, seen: str | None = None) -> int:
    """Make everyone due again in this period."""
    job = Job.objects.lock(job.pk)
    if seen not in (None, corrections.version_of_all(current_entries(job))):
        raise corrections.out_of_date()
    blanket_doubts.lift(job)
    count = corrections.forget(current_entries(job))
    blanket_doubts.close_inbox_item_if_settled(job)
    return count


@transaction.atomic
def settle_doubts(job: Job, *, happened: bool, seen: str | None = None, only_blanket: bool = False) -> int:
    """Settle this period's doubts together. If they did not happen, accounts that are yet to be met may act too."""
    job = Job.objects.lock(job.pk)
    if seen not in (None, version_of_doubts(job)):
        raise corrections.out_of_date()
    doubts = blanket_doubts.doubts_of(job) if only_blanket else current_entries(job).filter(state=State.IN_DOUBT)
    count = corrections.confirm(doubts) if happened else corrections.forget(doubts)
    if not happened and blanket_doubts.unresolved(job):
        blanket_doubts.lift(job)
        audit.record(phrase("Let accounts act that the ledger can't vouch for"), job)
    blanket_doubts.close_inbox_item_if_settled(job)
    return count


def version_of_doubts(job: Job) -> str:
    doubts = corrections.version_of_all(current_entries(job).filter(state=State.IN_DOUBT))
    return f"{doubts}.{job.blanket_doubt_at.timestamp() if job.blanket_doubt_at else 0}"


def current_entries(job: Job) -> LedgerQuerySet:
    """Select the entries that decide who is due now. After a clock jump, some are dated in the future."""
    return job.current_entries() | clock_jumps.blocking_entries(job)


@transaction.atomic
def exempt(job: Job, typed: str, *, for_good: bool) -> None:
    """Excuse an identity for this period, or retire it. It then neither acts nor counts as missing.

    An account of the job's list is retired there, and so in every job of that list. For a phone, the job no longer
    waits for it to get to the end.
    """
    meant = spellings(typed)
    board = Board(job, only={*meant, identities.first_part(meant[0])})
    known = {name for row in board.rows for name in (row.identity, row.account)}
    known |= set(map(identities.for_phone, board.target_ids))
    identity = next((spelling for spelling in meant if spelling in known), None)
    if identity is None:
        raise NotFound(phrase("%(job)s does not expect “%(identity)s”.", job=job, identity=typed))
    if for_good and (listed := job_accounts.accounts_of(job.pk).filter(identity=identity)).exists():
        states.set_state(listed, AccountState.RETIRED)
        return
    until = None if for_good else board.period.end
    job.exemptions.create(identity=identity, since=clock.now(), until=until, by=audit.current_actor().name)
    action = phrase("Retired an identity") if for_good else phrase("Excused an identity")
    audit.record(action, job, after={"identity": identity})


@transaction.atomic
def expect_again(job: Job, typed: str, *, seen: str | None = None) -> None:
    """Undo excusing or retiring an identity. An account that is paused or retired in its list becomes active."""
    now, meant = clock.now(), spellings(typed)
    meant.append(identities.first_part(meant[0]))
    exemptions = job.exemptions.in_force(now).filter(identity__in=meant)
    let_off = (AccountState.PAUSED, AccountState.RETIRED)
    listed = job_accounts.accounts_of(job.pk).filter(identity__in=meant, state__in=let_off)
    shown = {*map(str, exemptions.values_list("pk", flat=True)), *listed.values_list("state", flat=True)}
    if seen is not None and seen not in shown:
        raise corrections.out_of_date()
    if not shown:
        raise UserError(phrase("“%(identity)s” is neither excused nor retired.", identity=typed))
    if exemptions.update(until=now):
        audit.record(phrase("Brought an identity back"), job, after={"identity": typed})
    if listed.exists():
        states.set_state(listed, AccountState.ACTIVE, only_from=let_off)


def entries_of(job: Job, typed: str, block: str | None, *, any_period: bool = False) -> LedgerQuerySet:
    entries = job.ledger if any_period else current_entries(job)
    if block is not None:
        entries = entries.filter(block=job.published.ledger_names.get(block, block))
    exact, *as_phone = spellings(typed)
    # An account may be called the same as a phone, and then the account is meant.
    return entries.filter(identity__in=[exact] if entries.filter(identity=exact).exists() else as_phone)


def spellings(typed: str) -> list[str]:
    """List what a person may mean: the identity itself, or the phone of that name."""
    identity = identities.normalise(typed)
    try:
        device = Device.objects.get_by_name(identity)
    except NotFound:
        return [identity]
    return [identity, identities.for_phone(device.pk), identities.unreadable_on(device.pk)]
