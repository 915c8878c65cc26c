"""Make, rename and delete account lists, and change their owners and columns."""

from collections.abc import Collection, Mapping

from django.db import IntegrityError, transaction

from accounts import states
from accounts.models import Account, AccountList
from accounts.models.account import AccountQuerySet
from accounts.resources import STATE
from accounts.sheets import editing, writing
from accounts.sheets.limits import MAX_NAME
from core import clock
from core.access import audit
from core.db import bulk
from core.phrases import NotFound, Phrase, UserError, phrase
from core.tabular.importing import Changes


def get_list(accountlist_id: int) -> AccountList:
    """Return a shared list or a roster in force by its id. Raises `NotFound`."""
    if account_list := AccountList.objects.visible().filter(pk=accountlist_id).first():
        return account_list
    raise NotFound(phrase("There is no account list %(id)s.", id=accountlist_id))


def list_called(name: str) -> AccountList:
    """Return the list of that name, unsaved if there is none yet."""
    name = _checked_name(name)
    return AccountList.objects.filter(name=name).first() or AccountList(name=name)


@transaction.atomic
def make_list(name: str) -> AccountList:
    """Create an empty list, unless there is one of that name."""
    account_list = list_called(name)
    editing.save_if_new(account_list)
    return account_list


@transaction.atomic
def rename(account_list: AccountList, name: str) -> list[Phrase]:
    """Give a list another name, or a roster its first, which makes it a shared list. Returns warnings."""
    audit.current_actor().require("accounts.change_accountlist")
    name = _checked_name(name)
    account_list.lock()
    before, was_roster = str(account_list), account_list.is_roster
    if name == account_list.name:
        return []
    account_list.name, account_list.job_key, account_list.roster_of = name, None, ""
    try:
        with transaction.atomic():
            account_list.mark_changed()
    except IntegrityError:
        raise UserError(phrase("There is already an account list named “%(name)s”.", name=name)) from None
    if was_roster:
        account_list.accounts.update(from_file=False)
    audit.record(phrase("Changed"), account_list, before={"name": before}, after={"name": name})
    note = phrase(
        "These jobs go on using the list: %(jobs)s. If you keep their files, write “accounts: %(name)s” in them.",
        jobs=(jobs := ", ".join(account_list.job_names())),
        name=name,
    )
    return [note] if jobs else []


@transaction.atomic
def delete(account_list: AccountList) -> None:
    """Delete a list that no job uses. The boards of past periods keep its accounts."""
    audit.current_actor().require("accounts.delete_accountlist")
    account_list.lock()
    if jobs := ", ".join(account_list.job_names()):
        raise UserError(
            phrase("“%(name)s” can't be deleted while it is used by %(users)s.", name=account_list, users=jobs)
        )
    audit.record(phrase("Deleted"), account_list, before={"rows": account_list.current_rows().count()})
    account_list.name = None
    remove_all(account_list)


def remove_all(account_list: AccountList) -> int:
    """Remove every account of a locked list, with its columns, and count them."""
    count = account_list.accounts.current().update(
        present=None, removed_at=clock.now(), secrets={}, secret_used_at=None
    )
    account_list.columns, account_list.secret_columns, account_list.cell_key = [], [], ""
    account_list.mark_changed()
    return count


@transaction.atomic
def edit(
    account_list: AccountList, keys: Collection[str], *, values: Mapping[str, str] | None = None, **own: str | None
) -> Changes:
    """Set further cells of accounts that are in the list, and their `state`, `name`, `owner` or `phone`.

    One that is None stays as it is.
    """
    cells = {STATE if name == "state" else name: text for name, text in own.items() if text is not None}
    if not (cells := {**(values or {}), **cells}):
        raise UserError(phrase("Say what to change: the state, owner, name, phone or a column."))
    if STATE in cells:
        cells[STATE] = states.parse(cells[STATE])
    account_list.lock()
    found = account_list.get_accounts(keys).values_list("identity", flat=True)
    return editing.put_rows(account_list, [cells | {"identity": key} for key in found])


@transaction.atomic
def remove_accounts(accounts: AccountQuerySet) -> int:
    """Remove accounts from their lists, and count them."""
    return sum(
        len(editing.remove(account_list, some.values_list("identity", flat=True)).removed)
        for account_list, some in accounts.by_locked_list()
    )


@transaction.atomic
def set_owner(accounts: AccountQuerySet, owner: str) -> int:
    """Give accounts an owner, or none, and count those that had another."""
    audit.current_actor().require("accounts.change_account")
    if len(owner := owner.strip()) > MAX_NAME:
        raise UserError(phrase("An owner's name has at most %(limit)s characters.", limit=MAX_NAME))
    count = 0
    for account_list, some in accounts.exclude(owner=owner).by_locked_list():
        changed = list(some.only("identity"))
        for account in changed:
            account.owner = owner
        bulk.update(changed, "owner")
        account_list.mark_changed()
        names = [account.identity for account in changed[:100]]
        audit.record(phrase("Changed the owner of accounts"), account_list, after={"owner": owner, "accounts": names})
        count += len(changed)
    return count


@transaction.atomic
def remove_column(account_list: AccountList, heading: str) -> None:
    """Remove a further column with its cells, from removed accounts too."""
    writing.require_change(account_list)
    account_list.lock()
    column = account_list.get_column(heading)
    is_secret = column in account_list.secret_columns
    field = "secrets" if is_secret else "values"
    accounts = Account.objects.filter(account_list=account_list).only(field)
    bulk.update([account for account in accounts if getattr(account, field).pop(column, None)], field)
    (account_list.secret_columns if is_secret else account_list.columns).remove(column)
    if not account_list.secret_columns:
        account_list.cell_key = ""
    account_list.mark_changed()
    audit.record(phrase("Removed a column"), account_list, before={"column": column})


def _checked_name(name: str) -> str:
    if not (0 < len(name := name.strip()) <= 120 and name.isprintable()):
        raise UserError(phrase("An account list's name has 1 to 120 characters, on one line."))
    return name
