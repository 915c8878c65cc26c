"""Change the states of accounts. A state holds at once, in every job that uses the list."""

from collections.abc import Collection, Sequence

from django.db import transaction

from accounts import headings
from accounts.models import Account, AccountState, StateChange
from accounts.models.account import AccountQuerySet
from accounts.signals import state_changed
from core import changes, clock
from core.access import audit
from core.db import bulk
from core.phrases import Phrase, UserError, phrase

MOST_NAMED = 10
_NO_REASON = Phrase()


def parse(word: str) -> str:
    """Return the state that a word stands for, in English or Chinese."""
    if state := headings.state_called(word):
        return state
    raise UserError(
        phrase("“%(word)s” is not an account's state. Write active, paused, signed_out or retired.", word=word[:40])
    )


def some_of(accounts: Sequence[str]) -> str:
    """Name the first few accounts for a message, with their number if there are more."""
    return ", ".join(accounts[:MOST_NAMED]) + (f"… ({len(accounts)})" if len(accounts) > MOST_NAMED else "")


@transaction.atomic
def set_state(
    accounts: Account | AccountQuerySet, state: str, *, reason: Phrase = _NO_REASON, only_from: Collection[str] = ()
) -> int:
    """Give accounts a state, and count those that had another. With `only_from`, other states are left as they are."""
    audit.current_actor().require("accounts.change_account")
    state, count = parse(state), 0
    chosen = Account.objects.filter(pk=accounts.pk) if isinstance(accounts, Account) else accounts
    changing = chosen.filter(state__in=only_from or AccountState.values).exclude(state=state)
    for account_list, some in changing.by_locked_list():
        if not (found := list(some)):
            continue
        previous = [account.state for account in found]
        for account in found:
            account.state, account.account_list = state, account_list
        bulk.update(found, "state")
        account_list.mark_changed()
        record_changes(found, previous, reason)
        names = [account.identity for account in found[:100]]
        target = found[0] if len(found) == 1 else account_list
        audit.record(phrase("Changed the state of accounts"), target, after={"state": state, "accounts": names})
        count += len(found)
    if count and isinstance(accounts, Account):
        accounts.state = state
    return count


def record_changes(accounts: Sequence[Account], previous: Sequence[str], reason: Phrase = _NO_REASON) -> None:
    """Keep and announce the new states that were just stored for these accounts."""
    now, by = clock.now(), audit.current_actor().name[:200]
    made = [
        StateChange(account=account, at=now, previous=before, state=account.state, by=by, reason=reason)
        for account, before in zip(accounts, previous, strict=True)
    ]
    rows = [(change.account_id, change.previous, change.state) for change in made]
    bulk.insert_like(StateChange(at=now, by=by, reason=reason), ("account_id", "previous", "state"), rows)
    changes.publish_all("account", {each.pk: {"list": each.account_list_id, "state": each.state} for each in accounts})
    state_changed.send(Account, changes=made)
