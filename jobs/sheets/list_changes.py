"""Change which account list a job uses, and say who stops or starts acting because of it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.db import transaction

from accounts import lists, states
from accounts.models import NOT_EXPECTED, AccountList, AccountState
from accounts.resources import JobFileResource
from accounts.sheets import editing, writing
from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from core.tabular.importing import Changes
from jobs.models import Job
from jobs.sheets import job_accounts

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec


def follow_file(job: Job, spec: "JobSpec", previous: "JobSpec | None") -> tuple[bool, list[Phrase]]:
    """Give a locked job the list or roster that its file names. Returns whether anything changed, and warnings."""
    current = job_accounts.list_of(job.pk)
    shared = current if current and not current.is_roster else None
    AccountList.objects.filter(job_key=job.key).update(roster_of=job.name)
    if spec.accounts:
        wanted = AccountList.objects.select_for_update().get_by_name(spec.accounts)
        return wanted != current, _use(job, wanted) + _warn_if_empty(wanted)
    if shared and not (previous and previous.accounts):
        # The job's roster was shared, and this file may well be from before that.
        if isinstance(spec.roster, list):
            reason = phrase(
                "This job's roster has become the account list %(list)s. Write “accounts: %(list)s” in place of "
                "“roster”, or first stop using the list on the job's Roster tab.",
                list=shared,
            )
            raise UserError(reason)
        return False, [phrase("The job goes on using the account list %(list)s, its former roster.", list=shared)]
    if spec.roster is None and (shared or not current):
        return bool(shared), _use(job, None)
    changes = _follow_roster(job, spec.roster)
    warnings = _use(job, job_accounts.own_roster(job)) if shared else []
    return bool(changes or shared), changes.warnings + warnings


def _follow_roster(job: Job, rows: Any) -> Changes:
    """Bring in the roster of a job's file. Accounts that came another way stay."""
    roster = job_accounts.own_roster(job)
    if isinstance(rows, Mapping):
        writing.lock(roster)
        start_roster(roster)
        return Changes(warnings=_warn_if_empty(roster))
    changes = JobFileResource(roster).import_rows(editing.numbered(roster, rows or []))
    left = roster.current_rows().count()
    if changes.removed and not left:
        _use(job, None)
    elif (kept := left - len(changes.added) - len(changes.updated) - changes.unchanged) or not left:
        reason = phrase(
            "The roster stays in force, with %(count)s imported rows that this file doesn't name.", count=kept
        )
        changes.warnings.append(reason)
    return changes


def start_roster(account_list: AccountList, **_signal: Any) -> None:
    """Put a roster in force, unless its job uses a list already."""
    job = Job.objects.filter(key=account_list.job_key).first() if account_list.is_roster else None
    if job and not job_accounts.list_of(job.pk):
        _use(job, account_list)


@transaction.atomic
def share_roster(job: Job, name: str) -> AccountList:
    """Turn a job's roster into a shared list, with its accounts, states and history. The job goes on using it."""
    audit.current_actor().require("accounts.add_accountlist")
    roster = job_accounts.list_of(Job.objects.lock(job.pk).pk)
    if not (roster and roster.is_roster):
        raise UserError(phrase("%(job)s has no roster of its own.", job=job))
    lists.rename(roster, name)
    return roster


@transaction.atomic
def stop_using(job: Job) -> list[Phrase]:
    """Let any account act in a job, and return warnings. A roster is emptied, and a shared list stays as it is."""
    actor, current = audit.current_actor(), job_accounts.list_of(Job.objects.lock(job.pk).pk)
    actor.require("accounts.delete_accountlist")
    actor.require("jobs.change_job" if current and not current.is_roster else "accounts.change_account")
    warnings = _use(job, None)
    if current and current.is_roster:
        current.lock()
        audit.record(phrase("Changed rows"), current, after={"removed": lists.remove_all(current)})
    return warnings


def _use(job: Job, new: AccountList | None) -> list[Phrase]:
    old, now = job_accounts.list_of(job.pk), clock.now()
    if old == new:
        return []
    job.account_list_uses.current().update(ended_at=now)
    if new:
        job.account_list_uses.create(account_list=new, started_at=now)
    before, after = ({"accounts": each and str(each)} for each in (old, new))
    audit.record(phrase("Changed a job's accounts"), job, before=before, after=after)
    return _differences(old, new) if old else []


def _differences(old: AccountList, new: AccountList | None) -> list[Phrase]:
    before = dict(old.current_rows().values_list("identity", "state"))
    after = dict(new.current_rows().values_list("identity", "state")) if new else dict.fromkeys(before, "active")
    warnings = [] if new else [phrase("The job no longer uses %(list)s, so any account may act.", list=old)]
    if lost := [
        key for key, state in before.items() if state not in NOT_EXPECTED and after.get(key) in (None, *NOT_EXPECTED)
    ]:
        note = phrase(
            "These accounts of %(old)s no longer act in this job, and are not counted as missing: %(accounts)s.",
            old=old,
            accounts=states.some_of(lost),
        )
        warnings.append(note)
    if freed := [
        key for key, state in before.items() if state in NOT_EXPECTED and after.get(key) == AccountState.ACTIVE
    ]:
        note = phrase(
            "These accounts are paused or retired in %(old)s, and now act in this job: %(accounts)s.",
            old=old,
            accounts=states.some_of(freed),
        )
        warnings.append(note)
    return warnings


def _warn_if_empty(account_list: AccountList) -> list[Phrase]:
    if account_list.current_rows().exists():
        return []
    if account_list.is_roster:
        return [phrase("The roster is empty, so nobody acts until its rows are imported.")]
    return [phrase("The account list %(list)s is empty, so nobody acts yet.", list=account_list)]
