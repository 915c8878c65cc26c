"""Serve account lists and their accounts over the REST API. No reply has a secret cell."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status
from pydantic import Field

from accounts import lists, secret_columns, states
from accounts.api.schemas import TABLE, ImportOptions, KeysIn, ListIn, RowChangesOut, RowsIn
from accounts.models import Account, AccountList, AccountState
from accounts.sheets import editing
from core.api.rest import Id, needs, paginated

router = Router(tags=["accounts"])

LIST = "/account-lists/{int:accountlist_id}"


class AccountListOut(Schema):
    id: int
    name: str | None = Field(description="Null for a job's own roster.")
    columns: list[str]
    secret_columns: list[str]
    size: int
    jobs: list[str] = Field(validation_alias="job_names", description="The names of the jobs that use it.")


class AccountOut(Schema):
    id: int
    list_id: int = Field(validation_alias="account_list_id")
    identity: str
    name: str
    owner: str
    state: AccountState
    device_id: int | None
    values: dict[str, str] = Field(validation_alias="shown_values", description="A secret cell is `***`.")


class AccountFilters(Schema):
    identity: str | None = None
    state: AccountState | None = None
    owner: str | None = None
    device_id: Id | None = None
    column: str = Field("", description="A further column, whose cell must be `value`.")
    value: str = ""


class AccountImportOptions(ImportOptions):
    secret: list[str] = Field([], description="Further columns to keep secret, whatever their headings.")


class AccountIn(Schema):
    state: AccountState | None = None
    name: str | None = None
    owner: str | None = None
    phone: str | None = Field(None, description="A phone's name or address.")
    values: dict[str, str] = Field({}, description="Further cells to set, secret ones too. An empty one is cleared.")


class StateIn(KeysIn):
    state: AccountState


class StateOut(Schema):
    changed: int


class ColumnIn(Schema):
    column: str


@router.get("/account-lists", auth=needs("read"), response=list[AccountListOut])
@paginated(oldest_first=True)
def list_account_lists(request: HttpRequest, name: str = "") -> QuerySet[AccountList]:
    """List the shared lists, and the rosters that jobs use."""
    return _lists().filter(name=name) if name else _lists()


@router.post("/account-lists", auth=needs("write"), response=AccountListOut)
def make_account_list(request: HttpRequest, body: ListIn) -> AccountList:
    """Make an empty list, or return the one of that name."""
    return _list(lists.make_list(body.name).pk)


@router.get(LIST, auth=needs("read"), response=AccountListOut)
def get_account_list(request: HttpRequest, accountlist_id: Id) -> AccountList:
    return _list(accountlist_id)


@router.patch(LIST, auth=needs("write"), response=AccountListOut)
def rename_account_list(request: HttpRequest, accountlist_id: Id, body: ListIn) -> AccountList:
    """Its jobs go on using it. A roster that is given a name becomes a shared list."""
    lists.rename(_list(accountlist_id), body.name)
    return _list(accountlist_id)


@router.delete(LIST, auth=needs("write"), response={204: None})
def delete_account_list(request: HttpRequest, accountlist_id: Id) -> Status[None]:
    """Refused while a job uses it."""
    lists.delete(_list(accountlist_id))
    return Status(204, None)


@router.get(f"{LIST}/accounts", auth=needs("read"), response=list[AccountOut])
@paginated(oldest_first=True)
def list_accounts(request: HttpRequest, accountlist_id: Id, filters: Query[AccountFilters]) -> QuerySet[Account]:
    account_list = _list(accountlist_id)
    found = account_list.current_rows().filter(**filters.model_dump(exclude={"column", "value"}, exclude_none=True))
    return found.with_cell(account_list.get_plain_column(filters.column), filters.value) if filters.column else found


@router.post(f"{LIST}/accounts", auth=needs("write"), response=RowChangesOut)
def put_accounts(request: HttpRequest, accountlist_id: Id, body: RowsIn) -> dict[str, Any]:
    """Add accounts, and set the given columns of those that exist."""
    return editing.put_rows(_list(accountlist_id), **body.model_dump()).to_data()


@router.post(f"{LIST}/import", auth=needs("write"), response=RowChangesOut, openapi_extra=TABLE)
def import_accounts(request: HttpRequest, accountlist_id: Id, options: Query[AccountImportOptions]) -> dict[str, Any]:
    return editing.put_table(_list(accountlist_id), request.body, **options.model_dump()).to_data()


@router.post(f"{LIST}/remove", auth=needs("write"), response=RowChangesOut)
def remove_accounts(request: HttpRequest, accountlist_id: Id, body: KeysIn) -> dict[str, Any]:
    return editing.remove(_list(accountlist_id), body.keys).to_data()


@router.post(f"{LIST}/state", auth=needs("write"), response=StateOut)
def set_accounts_state(request: HttpRequest, accountlist_id: Id, body: StateIn) -> dict[str, int]:
    """It holds at once, in every job that uses the list."""
    return {"changed": states.set_state(_list(accountlist_id).get_accounts(body.keys), body.state)}


@router.post(f"{LIST}/columns/secret", auth=needs("write"), response=AccountListOut)
def make_column_secret(request: HttpRequest, accountlist_id: Id, body: ColumnIn) -> AccountList:
    """Encrypt and hide a column. It can't be undone."""
    secret_columns.make_secret(_list(accountlist_id), body.column)
    return _list(accountlist_id)


@router.post(f"{LIST}/columns/remove", auth=needs("write"), response=AccountListOut)
def remove_column(request: HttpRequest, accountlist_id: Id, body: ColumnIn) -> AccountList:
    lists.remove_column(_list(accountlist_id), body.column)
    return _list(accountlist_id)


@router.get("/accounts/{int:account_id}", auth=needs("read"), response=AccountOut)
def get_account(request: HttpRequest, account_id: Id) -> Account:
    return get_object_or_404(Account.objects.current(), pk=account_id)


@router.patch("/accounts/{int:account_id}", auth=needs("write"), response=AccountOut)
def edit_account(request: HttpRequest, account_id: Id, body: AccountIn) -> Account:
    account = get_object_or_404(Account.objects.current(), pk=account_id)
    lists.edit(account.account_list, [account.identity], **body.model_dump())
    return Account.objects.get(pk=account_id)


def _lists() -> QuerySet[AccountList]:
    return AccountList.objects.visible().with_size()


def _list(accountlist_id: int) -> AccountList:
    return get_object_or_404(_lists(), pk=accountlist_id)
