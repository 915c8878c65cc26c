"""Work out a block's expected identities from the roster, its work lists, and what phones have seen."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from django.utils.functional import cached_property

from accounts.models import NOT_EXPECTED, Account, AccountList, AccountState
from dedup import identities
from jobs.models import Job, SheetRow
from jobs.sheets import job_accounts

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec
    from jobs.steps.blocks import Block

# Beyond this many pairs of account and item, an account's untouched items share one line.
MAX_PAIRS = 100_000


class ListedRow(NamedTuple):
    name: str
    device_id: int | None = None
    owner: str = ""
    state: str = AccountState.ACTIVE
    account_id: int | None = None


class ExpectedIdentities:
    def __init__(self, job: Job, spec: "JobSpec", as_of: datetime | None, only: Collection[str] | None = None) -> None:
        """Take the lists as they were at `as_of`, or with None as they are now. `only` limits the accounts."""
        self._job, self._spec, self._as_of, self._only = job, spec, as_of, only
        self._lists: dict[str, dict[str, ListedRow]] = {}

    @cached_property
    def account_list(self) -> AccountList | None:
        return job_accounts.list_of(self._job.pk, self._as_of)

    @property
    def has_roster(self) -> bool:
        return self.account_list is not None

    @cached_property
    def roster(self) -> dict[str, ListedRow]:
        """The list's accounts by identity, in any state."""
        if not self.has_roster:
            return {}
        rows = self._accounts().values_list("identity", "name", "device", "owner", "state_then", "pk")
        return {row[0]: ListedRow(*row[1:]) for row in rows}

    @property
    def columns(self) -> list[str]:
        """The headings of the list's further columns, without the secret ones."""
        return list(self.account_list.columns) if self.account_list else []

    def values(self) -> dict[str, dict[str, str]]:
        return dict(self._accounts().values_list("identity", "values")) if self.columns else {}

    def items(self, list_name: str) -> dict[str, ListedRow]:
        if list_name not in self._lists:
            self._lists[list_name] = {
                key: ListedRow(name) for key, name in self._items(list_name).values_list("key", "name")
            }
        return self._lists[list_name]

    def count(self, block: "Block") -> int | None:
        """Count the block's identities without reading them. Return None if phones may yet meet others."""
        lists = self._spec.work_lists_by_block[block.name]
        open_parts = set(range(len(block.identity_parts or []))) - lists.keys()
        if not block.identity_parts or open_parts - ({0} if self.has_roster else set()):
            return None
        accounts = self._accounts().exclude(state_then__in=NOT_EXPECTED).count() if open_parts else 1
        return int(accounts * prod(self._items(name).count() for name in lists.values()))

    def identities(self, block: "Block", met: set[str], acted: set[str]) -> set[str]:
        parts, lists = len(block.identity_parts or []), self._spec.work_lists_by_block[block.name]
        if not parts:
            return met
        if parts == 1:
            return set(self.items(lists[0]) if lists else self.roster if self.has_roster else met)
        met_by_account = defaultdict(set)
        for identity in met:
            met_by_account[identities.first_part(identity)].add(identity)
        firsts = list(self.items(lists[0]) if 0 in lists else self.roster if self.has_roster else met_by_account)
        if not all(position in lists for position in range(1, parts)):
            # An account has a line of its own until one of its items has been met.
            return {identity for first in firsts for identity in met_by_account[first] - {first} or [first]}
        others = [self.items(lists[position]) for position in range(1, parts)]
        if len(firsts) * (each := prod(map(len, others))) <= MAX_PAIRS:
            return {identities.joined(pair) for pair in product(firsts, *others)}
        touched: dict[str, int] = defaultdict(int)
        for first, *rest in map(identities.parts_of, acted):
            touched[first] += len(rest) == len(others) and all(map(dict.__contains__, others, rest))
        return {first for first in firsts if touched[first] < each}

    def _accounts(self) -> Any:
        accounts = self._then(Account.objects.filter(account_list=self.account_list)).with_state_at(self._as_of)
        return accounts if self._only is None else accounts.filter(identity__in=self._only)

    def _items(self, list_name: str) -> Any:
        return self._then(SheetRow.objects.filter(sheet__name=list_name))

    def _then(self, rows: Any) -> Any:
        return rows.current() if self._as_of is None else rows.as_of(self._as_of)
