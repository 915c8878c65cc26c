"""Report an account that has vanished from its phone or is signed out, once, and close the report when that ends."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts import notifications, states
from accounts.models import Account, AccountState, Problem, StateChange
from accounts.models.account import AccountQuerySet
from core import clock
from core.phrases import Phrase, phrase
from devices.models import Device

# How long the other phones of a job get to show an account that has left its own, if the job's runs go on and on.
WAIT_FOR_OTHER_PHONES = timedelta(minutes=15)

_REPORTS = {
    Problem.Kind.VANISHED.value: (notifications.VANISHED, notifications.VANISHED_EVENT),
    Problem.Kind.SIGNED_OUT.value: (notifications.SIGNED_OUT, notifications.SIGNED_OUT_EVENT),
}
# A problem lasts only while its account has the state that goes with it.
_STILL_APPLIES = Q(account__present=True) & (
    Q(kind=Problem.Kind.VANISHED, account__state=AccountState.ACTIVE)
    | Q(kind=Problem.Kind.SIGNED_OUT, account__state=AccountState.SIGNED_OUT)
)


def begin(account: Account, kind: str, device: Device) -> Problem:
    new = {"device_name": str(device), "since": clock.now()}
    return Problem.objects.get_or_create(account=account, kind=kind, defaults=new)[0]


def end(problems: QuerySet[Problem]) -> None:
    for problem in problems:
        _REPORTS[problem.kind][0].close(str(problem.account_id))
        problem.delete()


@transaction.atomic
def mark_signed_out(account: Account, device: Device, job_name: str) -> None:
    reason = phrase("%(job)s found it signed out on %(phone)s.", job=job_name, phone=device)
    if states.set_state(account, AccountState.SIGNED_OUT, reason=reason, only_from=[AccountState.ACTIVE]):
        _report(begin(account, Problem.Kind.SIGNED_OUT, device))


def marked_signed_out(accounts: AccountQuerySet) -> AccountQuerySet:
    """Select the accounts that a job found signed out, as against those that a person gave that state."""
    return accounts.filter(state=AccountState.SIGNED_OUT, problems__kind=Problem.Kind.SIGNED_OUT)


def mark_working(accounts: AccountQuerySet, device: Device) -> None:
    reason = phrase("It works again on %(phone)s.", phone=device)
    states.set_state(marked_signed_out(accounts), AccountState.ACTIVE, reason=reason)


def report_vanished(accounts: AccountQuerySet) -> None:
    """Report those of the accounts that have vanished. Call it once every phone has had its turn to show them."""
    _report_all(Problem.objects.filter(account__in=accounts))


def report_overdue() -> None:
    """Report the vanished accounts whose job has yet to end, and close the items of removed accounts."""
    end(Problem.objects.exclude(_STILL_APPLIES))
    _report_all(Problem.objects.filter(since__lt=clock.now() - WAIT_FOR_OTHER_PHONES))


def describe(problem: Problem) -> Phrase:
    account = problem.account
    values = {"account": account.label, "list": account.account_list, "phone": problem.device_name}
    if problem.kind == Problem.Kind.VANISHED:
        return phrase("%(list)s: %(account)s is no longer on %(phone)s, and no other phone has shown it.", **values)
    return phrase("%(list)s: %(account)s is signed out on %(phone)s. Sign it in again.", **values)


def end_with_state(changes: Sequence[StateChange], **_signal: Any) -> None:
    """End the problems that these changes of state have settled."""
    lists = {change.account.account_list_id for change in changes}
    end(Problem.objects.filter(account__account_list__in=lists).exclude(_STILL_APPLIES))


def _report_all(problems: QuerySet[Problem]) -> None:
    for problem in problems.filter(_STILL_APPLIES, reported=False).select_related("account__account_list"):
        _report(problem)


@transaction.atomic
def _report(problem: Problem) -> None:
    if Problem.objects.filter(pk=problem.pk, reported=False).update(reported=True):
        (kind, event), account, text = _REPORTS[problem.kind], problem.account, describe(problem)
        kind.open(str(account.pk), text, link=account.get_absolute_url())
        event.emit(f"{account.pk}:{problem.since}", text, account.get_absolute_url(), owner=account.owner)
