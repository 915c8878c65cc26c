"""What a person decides about one identity of a job."""

from django.db import transaction

from core import audit, clock
from core.phrases import NotFound, Problem, phrase
from dedup import corrections, identities
from dedup.models import LedgerQuerySet
from devices.models import Device
from jobs.board import Board
from jobs.models import Job


def forget(job: Job, typed: str, block: str | None = None) -> int:
    """Make an identity due again in this period."""
    if count := corrections.forget(_entries(job, typed, block)):
        return count
    raise NotFound(phrase("“%(identity)s” is neither done nor in doubt in this period.", identity=typed))


def confirm(job: Job, typed: str, block: str | None = None) -> int:
    """Settle a doubt as done: this period's, or else those of earlier periods."""
    if count := corrections.confirm(_entries(job, typed, block)):
        return count
    if count := corrections.confirm(_entries(job, typed, block, any_period=True)):
        return count
    raise NotFound(phrase("“%(identity)s” is not in doubt.", identity=typed))


def clear(job: Job) -> int:
    """Make everyone due again in this period."""
    return corrections.forget(job.ledger.counting_in(job.period()))


@transaction.atomic
def exempt(job: Job, typed: str, *, for_good: bool) -> None:
    """Excuse an identity for this period, or retire it. It then neither acts nor counts as missing.

    For a phone, the job no longer waits for it to get to the end.
    """
    board = Board(job)
    known = {name for line in board.lines for name in (line.identity, identities.first_part(line.identity))}
    known |= {phone.identity for phone in board.phones}
    identity = next((spelling for spelling in _spellings(typed) if spelling in known), None)
    if identity is None:
        raise NotFound(phrase("%(job)s does not expect “%(identity)s”.", job=job, identity=typed))
    until = None if for_good else board.period.end
    job.exemptions.create(identity=identity, since=clock.now(), until=until, by=audit.current_actor().name)
    action = phrase("Retired an identity") if for_good else phrase("Excused an identity")
    audit.record(action, job, after={"identity": identity})


@transaction.atomic
def expect_again(job: Job, typed: str) -> None:
    now = clock.now()
    spellings = [*_spellings(typed), identities.first_part(typed)]
    if not job.exemptions.in_force(now).filter(identity__in=spellings).update(until=now):
        raise Problem(phrase("“%(identity)s” is neither excused nor retired.", identity=typed))
    audit.record(phrase("Brought an identity back"), job, after={"identity": typed})


def _entries(job: Job, typed: str, block: str | None, *, any_period: bool = False) -> LedgerQuerySet:
    entries = job.ledger if any_period else job.ledger.counting_in(job.period())
    if block is not None:
        entries = entries.filter(block=job.published.ledger_names.get(block, block))
    exact, *as_phone = _spellings(typed)
    # An account may be called the same as a phone, and then the account is meant.
    return entries.filter(identity__in=[exact] if entries.filter(identity=exact).exists() else as_phone)


def _spellings(typed: str) -> list[str]:
    """What a person may mean: the identity itself, or the phone of that name."""
    identity = identities.normalise(typed)
    try:
        device = Device.objects.named(identity)
    except NotFound:
        return [identity]
    return [identity, identities.of_phone(device.pk), identities.unreadable_on(device.pk)]
