"""Say which accounts have something due. This is the database's side of `VisitRunner`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q

from accounts.models import AccountState, AccountValue
from core import clock
from core.phrases import Phrase, phrase
from jobs.models import AccountLabel, Exemption, Job, Run, SeenIdentity
from jobs.models.run import Trigger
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
        own: dict[str, Any] = {"job_id": run.job_id, "device_id": run.device_id}
        AccountLabel.objects.filter(**own, label=label).exclude(identity=account).delete()
        AccountLabel.objects.update_or_create(
            **own, identity=account, defaults={"label": label, "seen_at": clock.now()}
        )


def plan(run: Run, step: ForEachAccount, accounts: Collection[str], *, needs_switch: bool) -> Plan:
    """Sort accounts into those that are due, those that may not act, and the rest. Each block checks again.

    Once the phone has been through the job in this period, a switch is made only for what is left.
    """
    job = Job.objects.get(pk=run.job_id) if run.job_id else run.job
    period_start = job.period().start
    passes = Run.objects.filter(job=run.job_id or 0, device=run.device_id, finished_pass=True)
    is_catch_up = needs_switch and passes.filter(queued_at__gte=period_start).exists()
    is_retry = run.trigger in (Trigger.RETRY, Trigger.RECOVERY, Trigger.RESUME)
    # Somebody who starts the job by hand may just have signed an account in again.
    barred = barred_accounts(run, accounts, rechecks=not is_catch_up or run.trigger == Trigger.MANUAL)
    allowed = {account for account in accounts if account not in barred}
    if not (step.chores or (is_retry and step.records)):
        return Plan(allowed, barred)
    tallies = Tallies(job, allowed)
    due = _without_values(run, step.records, allowed, period_start) if is_retry or not is_catch_up else set()
    for block in step.chores:
        due |= _due_in(run, block, tallies, allowed)
    return Plan(due, barred)


def barred_accounts(run: Run, accounts: Collection[str], *, rechecks: bool = True) -> dict[str, Phrase]:
    """Map those of the accounts that may not act to the reason."""
    excused = Exemption.objects.filter(job=run.job_id or 0, identity__in=accounts).in_force(clock.now())
    barred = {each.identity: phrase("%(identity)s is excused or retired.", identity=each.identity) for each in excused}
    if account_list := job_accounts.list_for(run):
        active = account_list.current_rows().filter(identity__in=accounts, state=AccountState.ACTIVE)
        others = set(accounts).difference(active.values_list("identity", flat=True))
        for account in others - rechecked(run) if others and rechecks else others:
            if reason := job_accounts.why_list_refuses(account_list, account):
                barred[account] = reason
    return barred


def _without_values(run: Run, names: set[str], accounts: set[str], since: datetime) -> set[str]:
    if not names:
        return set()
    listed = job_accounts.accounts_of(run.job_id).filter(identity__in=accounts)
    values = AccountValue.objects.filter(account__in=listed, name__in=names, recorded_at__gte=since)
    recorded = set(values.values_list("account__identity", "name"))
    return {account for account in accounts if any((account, name) not in recorded for name in names)}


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
