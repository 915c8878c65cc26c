"""Say which accounts have something due. This is the database's side of `VisitRunner`."""

from collections.abc import Collection
from dataclasses import dataclass, field

from accounts.models import AccountState
from core import clock
from core.phrases import Phrase, phrase
from jobs.models import Job, Run, SeenIdentity
from jobs.progress.tallies import Tallies
from jobs.runner import claiming
from jobs.runner.account_tracker import rechecked
from jobs.sheets import job_accounts
from jobs.steps.blocks import Block
from jobs.steps.visits import ForEachAccount

NOTHING_DUE = phrase("Nothing is due.")


@dataclass
class Plan:
    due: set[str] = field(default_factory=set)
    # Why each account that may not act is passed over.
    barred: dict[str, Phrase] = field(default_factory=dict)


def known_accounts(run: Run) -> dict[str, str]:
    """Map the accounts that this phone may show to their names: those of the job's list, and those it has shown."""
    seen = SeenIdentity.objects.filter(job=run.job_id or 0, device=run.device_id).values_list("identity", flat=True)
    return dict.fromkeys(seen, "") | dict(job_accounts.accounts_of(run.job_id).values_list("identity", "name"))


def plan(run: Run, step: ForEachAccount, accounts: Collection[str]) -> Plan:
    """Sort accounts into those that are due, those that may not act, and the rest. Each block checks again."""
    barred = _barred(run, accounts)
    allowed = {account for account in accounts if account not in barred}
    if not step.chores:
        return Plan(allowed, barred)
    job = Job.objects.get(pk=run.job_id) if run.job_id else run.job
    tallies = Tallies(job, allowed)
    due = set()
    for block in step.chores:
        due |= _due_in(run, block, tallies, allowed)
    return Plan(due, barred)


def _barred(run: Run, accounts: Collection[str]) -> dict[str, Phrase]:
    if not run.job_id:
        return {}
    excused = run.job.exemptions.filter(identity__in=accounts).in_force(clock.now()).values_list("identity", flat=True)
    barred = {account: phrase("%(identity)s is excused or retired.", identity=account) for account in excused}
    if job_accounts.list_of(run.job_id):
        listed = job_accounts.accounts_of(run.job_id).filter(identity__in=accounts, state=AccountState.ACTIVE)
        for account in set(accounts).difference(listed.values_list("identity", flat=True)):
            if (reason := job_accounts.why_not_allowed(run.job_id, account)) and account not in rechecked(run):
                barred[account] = reason
    return barred


def _due_in(run: Run, block: Block, tallies: Tallies, accounts: set[str]) -> set[str]:
    if not block.enabled:
        return set()
    if block.has_items:  # Only the visit itself finds out which items there are.
        return accounts
    # A toast is gone by the next run, so it settles no doubt.
    can_look = bool(block.verify and not all(each.is_toast for each in block.verify.alternatives()))
    due = set()
    for account in accounts:
        tally = tallies.of(run.revision.ledger_names[block.name], account)
        if tally.is_working:
            claiming.note_seen_identity(run, block, account, waiting=True)
        elif tally.due or (tally.in_doubt and can_look):
            due.add(account)
    return due
