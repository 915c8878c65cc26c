"""Find a job's account list, and the jobs of a list."""

from datetime import datetime

from django.db.models import QuerySet

from accounts.models import Account, AccountList, AccountState
from accounts.models.account import AccountQuerySet
from core.phrases import Phrase, phrase
from jobs.models import AccountListUse, Job


def list_of(job_id: int | None, as_of: datetime | None = None) -> AccountList | None:
    """Return the job's shared list or roster, now or at a past moment. With none, any account may act."""
    use = AccountListUse.objects.as_of(as_of).filter(job=job_id or 0).select_related("account_list").last()
    return use.account_list if use else None


def accounts_of(job_id: int | None) -> AccountQuerySet:
    """Select the accounts that the job's list has now, in any state."""
    uses = AccountListUse.objects.current().filter(job=job_id or 0)
    return Account.objects.current().filter(account_list__in=uses.values("account_list"))


def jobs_using(account_list: AccountList | int) -> QuerySet[Job]:
    """Select the jobs that use the list now, archived ones too."""
    return Job.objects.filter(pk__in=AccountListUse.objects.current().filter(account_list=account_list).values("job"))


def why_not_allowed(job_id: int | None, identity: str) -> Phrase | None:
    """Say why the job's list keeps an account from acting now. Returns None if it may act."""
    if not (account_list := list_of(job_id)):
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
