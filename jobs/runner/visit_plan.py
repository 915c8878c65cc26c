"""Say which accounts have something due. This is the database's side of `VisitRunner`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q

from accounts.models import AccountState
from core import clock
from core.phrases import Phrase, phrase
from jobs.models import AccountLabel, Job, Run, SeenIdentity
from jobs.progress.tallies import Tallies
from jobs.runner import claiming
from jobs.runner.account_tracker import rechecked
from jobs.sheets import job_accounts
from jobs.steps.blocks import Block
from jobs.steps.visits import ForEachAccount

NOTHING_DUE = phrase("Nothing is due.")
# After this long, a row is tapped again to see whose it is. It may be that of an account which was never due.
LABEL_TRUSTED_FOR = timedelta(days=35)


@dataclass
class Plan:
    due: set[str] = field(default_factory=set)
    # Why each account that may not act is passed over.
    barred: dict[str, Phrase] = field(default_factory=dict)


def known_accounts(run: Run) -> dict[str, str]:
    """Map the accounts that this phone may show to their names: those of the job's list, and those it has shown."""
    seen = SeenIdentity.objects.filter(job=run.job_id or 0, device=run.device_id).values_list("identity", flat=True)
    return dict.fromkeys(seen, "") | dict(job_accounts.accounts_of(run.job_id).values_list("identity", "name"))


def has_no_other_account(run: Run, account: str) -> bool:
    """Tell whether the job's list has this account, and puts every other active one on another phone."""
    here = job_accounts.accounts_of(run.job_id).filter(Q(device=None) | Q(device=run.device_id))
    return list(here.filter(state=AccountState.ACTIVE).values_list("identity", flat=True)[:2]) == [account]


def learned_labels(run: Run) -> dict[str, str]:
    """Map accounts to the labels of the rows that have lately led to them on this phone."""
    labels = AccountLabel.objects.filter(job=run.job_id or 0, device=run.device_id)
    return dict(labels.filter(seen_at__gt=clock.now() - LABEL_TRUSTED_FOR).values_list("identity", "label"))


def learn_label(run: Run, account: str, label: str) -> None:
    if not run.trial_id:
        own = {"job_id": run.job_id, "device_id": run.device_id}
        AccountLabel.objects.filter(**own, label=label).exclude(identity=account).delete()
        AccountLabel.objects.update_or_create(
            **own, identity=account, defaults={"label": label, "seen_at": clock.now()}
        )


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
