"""Serve the API routes of the accounts that phones show and a list lacks."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Router, Schema

from accounts.lists import get_list
from accounts.presence import found
from core.api.rest import Id, needs

router = Router(tags=["accounts"])


class FoundAccountOut(Schema):
    identity: str
    phone: str
    seen_at: datetime
    ignored: bool


class FoundAccountsIn(Schema):
    identities: list[str] | None = Field(description="Null stands for all that wait for a decision.")


class DecidedOut(Schema):
    count: int


@router.get("/account-lists/{int:accountlist_id}/found", auth=needs("read"), response=list[FoundAccountOut])
def list_found_accounts(request: HttpRequest, accountlist_id: Id, ignored: bool = False) -> list[dict[str, object]]:
    """List the accounts on the phones that wait for a decision or, with `ignored`, the ignored ones."""
    return [each.to_data() for each in found.find(get_list(accountlist_id), ignored=ignored)]


@router.post("/account-lists/{int:accountlist_id}/found/accept", auth=needs("write"), response=DecidedOut)
def accept_found_accounts(request: HttpRequest, accountlist_id: Id, body: FoundAccountsIn) -> dict[str, int]:
    return {"count": found.accept(get_list(accountlist_id), body.identities)}


@router.post("/account-lists/{int:accountlist_id}/found/ignore", auth=needs("write"), response=DecidedOut)
def ignore_found_accounts(request: HttpRequest, accountlist_id: Id, body: FoundAccountsIn) -> dict[str, int]:
    return {"count": found.ignore(get_list(accountlist_id), body.identities)}
