"""Find a job's account list, and the jobs of a list."""

from datetime import datetime

from django.db.models import QuerySet

from accounts.models import Account, AccountList, AccountState
from accounts.models.account import AccountQuerySet
from core.phrases import Phrase, phrase
from jobs.models import AccountListUse, Job, Run


def list_of(job_id: int | None, as_of: datetime | None = None) -> AccountList | None:
    """Return the job's shared list or roster, now or at a past moment. With none, any account may act."""
    use = AccountListUse.objects.as_of(as_of).filter(job=job_id or 0).select_related("account_list").last()
    return use.account_list if use else None


def list_for(run: Run) -> AccountList | None:
    """Return the list that a run goes by: its job's, or for a trial the one that its file names."""
    found, name = list_of(run.job_id) if run.job_id else None, run.revision.spec.accounts
    # A job that a restore kept, though the backup lacks it, has no record of any list.
    if name and (run.trial_id or not (found or AccountListUse.objects.filter(job=run.job_id or 0).exists())):
        # If no list has that name any more, nobody acts.
        return AccountList.objects.filter(name=name).first() or AccountList(name=name)
    return found


def own_roster(job: Job) -> AccountList:
    """Return the job's roster, in force or not, and unsaved if it has never had one."""
    return AccountList.objects.filter(job_key=job.key).first() or AccountList(job_key=job.key, roster_of=job.name)


def accounts_of(job_id: int | None) -> AccountQuerySet:
    """Select the accounts that the job's list has now, in any state."""
    uses = AccountListUse.objects.current().filter(job=job_id or 0)
    return Account.objects.current().filter(account_list__in=uses.values("account_list"))


def jobs_using(account_list: AccountList | int) -> QuerySet[Job]:
    """Select the jobs that use the list now, archived ones too."""
    return Job.objects.filter(pk__in=AccountListUse.objects.current().filter(account_list=account_list).values("job"))


def why_not_allowed(job_id: int | None, identity: str) -> Phrase | None:
    """Say why the job's list keeps an account from acting now. Returns None if it may act."""
    return why_list_refuses(list_of(job_id), identity)


def why_list_refuses(account_list: AccountList | None, identity: str) -> Phrase | None:
    if not account_list:
        return None
    state = account_list.current_rows().filter(identity=identity).values_list("state", flat=True).first()
    if state is not None:
        return explain_state(identity, state)
    if account_list.is_roster:
        return phrase("%(identity)s is not on the roster.", identity=identity)
    return phrase("%(account)s is not in the account list %(list)s.", account=identity, list=account_list)


def explain_state(identity: str, state: str) -> Phrase | None:
    """Say why an account in this state does not act. Returns None for an active one."""
    reasons: dict[str, Phrase] = {
        AccountState.PAUSED: phrase("%(account)s is paused.", account=identity),
        AccountState.SIGNED_OUT: phrase("%(account)s is signed out.", account=identity),
        AccountState.RETIRED: phrase("%(account)s is retired.", account=identity),
    }
    return reasons.get(state)
