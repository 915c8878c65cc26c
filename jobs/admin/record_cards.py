"""Build the cards that jobs add to an account's page and to a phone's page."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest

from accounts.models import Account
from core import cards
from core.admin.changelist import filtered_url
from dedup import identities
from dedup.models import LedgerEntry, State
from devices.models import Device
from jobs.models import Run
from jobs.progress import account_day
from jobs.sheets import job_accounts

ENTRIES_SHOWN = 15
RUNS_SHOWN = 10


@cards.ACCOUNT_PAGE.register("jobs/cards/account_day.html", permission="jobs.view_job", order=10)
def day_of_account(request: HttpRequest, account: Account) -> dict[str, Any] | None:
    return {"account": account, "chores": account_day.chores_of(account)} if account.present else None


@cards.ACCOUNT_PAGE.register("jobs/cards/account_history.html", permission="dedup.view_ledgerentry", order=20)
def history_of_account(request: HttpRequest, account: Account) -> dict[str, Any] | None:
    keys = list(job_accounts.jobs_using(account.account_list).values_list("key", flat=True))
    # An account with an item, as a range, which the index serves on both databases.
    prefix = identities.joined([account.identity, ""])
    own = Q(identity=account.identity) | Q(identity__gt=prefix, identity__lt=f"{prefix[:-1]}!")
    entries = LedgerEntry.objects.filter(own).exclude(state=State.OPEN).filter(job_key__in=keys)
    if shown := list(entries.order_by("-counts_at")[:ENTRIES_SHOWN]):
        return {"entries": shown, "link": filtered_url("admin:dedup_ledgerentry_changelist", q=account.identity)}
    return None


@cards.PHONE_PAGE.register("jobs/cards/phone_runs.html", permission="jobs.view_run", order=20)
def runs_of_phone(request: HttpRequest, device: Device) -> dict[str, Any] | None:
    if runs := list(Run.objects.filter(device=device).select_related("job").order_by("-queued_at")[:RUNS_SHOWN]):
        return {"runs": runs, "link": filtered_url("admin:jobs_run_changelist", phone=device.pk)}
    return None
