"""Build a job's boards for many past periods, from what is read once for all of them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from accounts.models import Account, AccountList
from accounts.models.account import StateChange
from jobs.models import Job
from jobs.progress.board import Board
from jobs.progress.expected import ListedRow
from jobs.progress.ledger_dates import LedgerDates
from jobs.scheduling.timetable import Timetable


class JobHistory:
    """A job's lists, exemptions and days off from `since` on. Only the ledger is read again for each period."""

    def __init__(self, job: Job, since: datetime, only: Collection[str] | None = None) -> None:
        self._timetable = Timetable.of(job)
        self._job, self._since, self._only = job, since, only
        earliest = min(window.earliest_entry for window in job.windows(since))
        # A few accounts' entries are found by their identities, sooner than the whole ledger's dates.
        self._ledger_dates = LedgerDates(job, earliest) if only is None else None
        self._exemptions = list(job.exemptions.exclude(until__lte=since).order_by("pk"))
        self._uses = list(job.account_list_uses.select_related("account_list").order_by("-pk"))
        self._lists: dict[int, _ListHistory] = {}

    def board(self, moment: datetime) -> Board:
        """Return what `Board(job, moment, only=only)` does."""
        board = Board(self._job, moment, only=self._only)
        board.timetable, board.ledger_dates = self._timetable, self._ledger_dates
        if not board.is_current:
            then = board.as_of
            board.exemptions = {
                each.identity: each for each in self._exemptions if _holds(each.since, each.until, then)
            }
            used = next((use.account_list for use in self._uses if _holds(use.started_at, use.ended_at, then)), None)
            board.expected.account_list = used
            board.expected.roster = self._history_of(used).roster_at(then) if used else {}
        return board

    def _history_of(self, account_list: AccountList) -> "_ListHistory":
        if account_list.pk not in self._lists:
            self._lists[account_list.pk] = _ListHistory(account_list, self._since, self._only)
        return self._lists[account_list.pk]


class _ListHistory:
    """The accounts that a list has had from `since` on, and the changes of their states."""

    def __init__(self, account_list: AccountList, since: datetime, only: Collection[str] | None) -> None:
        accounts = Account.objects.filter(account_list=account_list).exclude(removed_at__lte=since)
        accounts = accounts if only is None else accounts.filter(identity__in=only)
        rows = accounts.values_list("identity", "added_at", "removed_at", "name", "device", "owner", "state", "pk")
        self._accounts = [(*row[:3], ListedRow(*row[3:])) for row in rows]
        changes = StateChange.objects.filter(account__in=accounts, at__gt=since).order_by("at", "pk")
        self._changes: dict[int | None, list[tuple[datetime, str]]] = defaultdict(list)
        for account_id, at, previous in changes.values_list("account", "at", "previous"):
            self._changes[account_id].append((at, previous))

    def roster_at(self, moment: datetime) -> dict[str, ListedRow]:
        return {
            identity: self._with_state_at(row, moment) if row.account_id in self._changes else row
            for identity, added, removed, row in self._accounts
            if _holds(added, removed, moment)
        }

    def _with_state_at(self, row: ListedRow, moment: datetime) -> ListedRow:
        later = (previous for at, previous in self._changes[row.account_id] if at > moment)
        return row._replace(state=next(later, row.state))


def _holds(start: datetime, end: datetime | None, moment: datetime) -> bool:
    return start <= moment and (end is None or moment < end)
