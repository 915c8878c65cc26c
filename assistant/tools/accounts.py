"""Define the tools that read accounts and set their state. None reads a list's further columns, secret or not."""

from typing import Any, Literal

from django.db.models import Q
from django.utils.translation import gettext_noop as _
from pydantic import Field

from accounts import states
from accounts.models import Account, AccountList
from accounts.presence import found, problems
from accounts.values import tables
from assistant.models import Conversation
from assistant.tools.base import Result, Tool
from assistant.tools.fleet import MOST_ROWS, require_approval
from core.access.actors import current_actor
from core.phrases import phrase
from jobs.progress import account_day

State = Literal["active", "paused", "signed_out", "retired"]

DAYS_SHOWN = 60


class ListAccounts(Tool):
    """List one account list's accounts or, with no `list`, the lists."""

    tool_name, permissions, only_reads = "list_accounts", ("accounts.view_account",), True
    title = _("List the accounts")

    list: str = Field("", max_length=120)
    search: str = Field("", max_length=200, description="Part of an account, its name or its owner.")
    state: State | None = None

    def run(self, conversation: Conversation) -> Result:
        if not self.list:
            lists = AccountList.objects.shared().with_size().order_by("name").values("name", "size")
            return Result.from_data({"lists": [*lists[:MOST_ROWS]]})
        account_list, text = AccountList.objects.get_by_name(self.list), self.search
        matches = Q(identity__icontains=text) | Q(name__icontains=text) | Q(owner__icontains=text)
        accounts = account_list.current_rows().filter(matches, Q(state=self.state) if self.state else Q())
        new = [each.identity for each in found.find(account_list)[:MOST_ROWS]]
        shown = [_account_data(account) for account in accounts[:MOST_ROWS]]
        return Result.from_data({"count": accounts.count(), "on_phones_but_not_listed": new, "accounts": shown})


class AccountTool(Tool):
    list: str = Field(max_length=120)
    account: str = Field(max_length=200)

    def get_account(self) -> Account:
        return AccountList.objects.get_by_name(self.list).get_account(self.account)


class ReadAccount(AccountTool):
    """One account: its state, its chores in every job now, and its recorded values with their history."""

    tool_name, permissions, only_reads = "read_account", ("accounts.view_account",), True
    title = _("Read an account")

    def run(self, conversation: Conversation) -> Result:
        account = self.get_account()
        chores = account_day.chores_of(account) if current_actor().has_perm("jobs.view_job") else []
        details = {
            "problems": [problems.describe(problem) for problem in account.problems.filter(reported=True)],
            "chores": [chore.to_data() for chore in chores],
            "values": {name: tables.value_data(value) for name, value in tables.latest([account])[account.pk].items()},
            "history": [tables.day_data(day) for day in tables.history([account]).order_by("-day")[:DAYS_SHOWN]],
        }
        return Result.from_data(_account_data(account) | details)


class SetAccountState(AccountTool):
    """Set an account's state, in every job. Only an active account acts."""

    tool_name, permissions = "set_account_state", ("accounts.change_account",)
    title = _("Set an account's state")

    state: State

    def run(self, conversation: Conversation) -> Result:
        account = self.get_account()
        subject: dict[str, object] = {"account": account.identity, "list": self.list, "set its state to": self.state}
        require_approval(conversation, subject, phrase("It changes whether an account acts."))
        states.set_state(account, self.state)
        return Result.from_data(_account_data(account))


def _account_data(account: Account) -> dict[str, Any]:
    own = {"account": account.identity, "name": account.name, "owner": account.owner}
    return own | {"phone": str(account.device or ""), "state": account.state}
