"""Serve rosters and work lists over the REST API."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status
from pydantic import Field

from accounts.api.schemas import TABLE, ImportOptions, KeysIn, ListIn, RowChangesOut, RowsIn
from accounts.models import Account, AccountList
from core.api.rest import Id, needs, paginated
from jobs.api.parameters import find_job
from jobs.models import Sheet, SheetRow
from jobs.sheets import list_changes, sheet_editing

router = Router(tags=["rosters and work lists"])


class RowOut(Schema):
    key: str = Field(description="The identity, or the item.")
    name: str
    device_id: int | None = None
    values: dict[str, str] = Field(validation_alias="shown_values", description="A secret cell is `***`.")


class RosterRowOut(RowOut):
    key: str = Field(validation_alias="identity", description="The identity.")
    owner: str
    state: str


class ListOut(Schema):
    id: int
    name: str
    columns: list[str]
    size: int


@router.get("/jobs/{int:job_id}/roster", auth=needs("read"), response=list[RosterRowOut])
@paginated(oldest_first=True)
def list_roster(request: HttpRequest, job_id: Id) -> QuerySet[Account]:
    return _roster(job_id).current_rows()


@router.post("/jobs/{int:job_id}/roster", auth=needs("write"), response=RowChangesOut)
def put_roster(request: HttpRequest, job_id: Id, body: RowsIn) -> dict[str, Any]:
    """Add rows, and set the given columns of those that exist."""
    return sheet_editing.put_rows(_roster(job_id), **body.model_dump()).to_data()


@router.post("/jobs/{int:job_id}/roster/import", auth=needs("write"), response=RowChangesOut, openapi_extra=TABLE)
def import_roster(request: HttpRequest, job_id: Id, options: Query[ImportOptions]) -> dict[str, Any]:
    return sheet_editing.put_table(_roster(job_id), request.body, **options.model_dump()).to_data()


@router.post("/jobs/{int:job_id}/roster/remove", auth=needs("write"), response=RowChangesOut)
def remove_from_roster(request: HttpRequest, job_id: Id, body: KeysIn) -> dict[str, Any]:
    return sheet_editing.remove(_roster(job_id), body.keys).to_data()


@router.delete("/jobs/{int:job_id}/roster", auth=needs("write"), response={204: None})
def drop_roster(request: HttpRequest, job_id: Id) -> Status[None]:
    """Let any account act. A roster's rows are removed, and a shared list stays as it is."""
    list_changes.stop_using(find_job(job_id))
    return Status(204, None)


@router.post("/jobs/{int:job_id}/roster/share", auth=needs("write"), response={204: None})
def share_roster(request: HttpRequest, job_id: Id, body: ListIn) -> Status[None]:
    """Turn the roster into an account list of this name, which other jobs can use too."""
    list_changes.share_roster(find_job(job_id), body.name)
    return Status(204, None)


@router.get("/lists", auth=needs("read"), response=list[ListOut])
@paginated(oldest_first=True)
def list_work_lists(request: HttpRequest, name: str = "") -> QuerySet[Sheet]:
    return _lists().filter(name=name) if name else _lists()


@router.post("/lists", auth=needs("write"), response=ListOut)
def make_work_list(request: HttpRequest, body: ListIn) -> Sheet:
    """Make an empty list, or return the one of that name."""
    return _lists().get(pk=sheet_editing.make_list(body.name).pk)


@router.get("/lists/{int:sheet_id}/rows", auth=needs("read"), response=list[RowOut])
@paginated(oldest_first=True)
def list_work_items(request: HttpRequest, sheet_id: Id) -> QuerySet[SheetRow]:
    return _list(sheet_id).current_rows()


@router.post("/lists/{int:sheet_id}/rows", auth=needs("write"), response=RowChangesOut)
def put_work_items(request: HttpRequest, sheet_id: Id, body: RowsIn) -> dict[str, Any]:
    """Add rows, and set the given columns of those that exist."""
    return sheet_editing.put_rows(_list(sheet_id), **body.model_dump()).to_data()


@router.post("/lists/{int:sheet_id}/import", auth=needs("write"), response=RowChangesOut, openapi_extra=TABLE)
def import_work_items(request: HttpRequest, sheet_id: Id, options: Query[ImportOptions]) -> dict[str, Any]:
    return sheet_editing.put_table(_list(sheet_id), request.body, **options.model_dump()).to_data()


@router.post("/lists/{int:sheet_id}/remove", auth=needs("write"), response=RowChangesOut)
def remove_work_items(request: HttpRequest, sheet_id: Id, body: KeysIn) -> dict[str, Any]:
    return sheet_editing.remove(_list(sheet_id), body.keys).to_data()


@router.delete("/lists/{int:sheet_id}", auth=needs("write"), response={204: None})
def delete_work_list(request: HttpRequest, sheet_id: Id) -> Status[None]:
    """Refused while a job uses it."""
    sheet_editing.delete_list(_list(sheet_id))
    return Status(204, None)


def _roster(job_id: int) -> AccountList:
    return sheet_editing.roster_of(find_job(job_id))


def _list(sheet_id: int) -> Sheet:
    return get_object_or_404(Sheet, pk=sheet_id)


def _lists() -> QuerySet[Sheet]:
    return Sheet.objects.with_size()
