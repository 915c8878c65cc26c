"""Serve rosters and work lists over the REST API."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status
from pydantic import Field

from core.api.rest import Id, Text, needs, paginated
from jobs.api.parameters import find_job
from jobs.models import Sheet, SheetRow
from jobs.sheets import sheet_editing

router = Router(tags=["rosters and work lists"])

TABLE = {
    "requestBody": {
        "required": True,
        "description": "A CSV or Excel file.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class RowOut(Schema):
    key: str = Field(description="The identity, or the item.")
    name: str
    device_id: int | None
    values: dict[str, str]


class RowsIn(Schema):
    rows: list[str | dict[str, str]] = Field(description="Bare values, or columns with `identity` or `item`.")
    replace: bool = Field(False, description="Also remove the rows that are not given.")
    preview: bool = Field(False, description="Only count what would change.")


class ImportOptions(Schema):
    column: str = Field(
        "", description="The column of identities or items: its heading or, with no header, its number."
    )
    replace: bool = Field(False, description="Also remove the rows that the table doesn't have.")
    preview: bool = Field(False, description="Only count what would change.")


class KeysIn(Schema):
    keys: list[str]


class RowChangesOut(Schema):
    added: int
    updated: int
    removed: int
    unchanged: int
    warnings: list[Text]


class ListIn(Schema):
    name: str


class ListOut(Schema):
    id: int
    name: str
    columns: list[str]
    size: int


@router.get("/jobs/{int:job_id}/roster", auth=needs("read"), response=list[RowOut])
@paginated(oldest_first=True)
def list_roster(request: HttpRequest, job_id: Id) -> QuerySet[SheetRow]:
    return _roster(job_id).current_rows()


@router.post("/jobs/{int:job_id}/roster", auth=needs("write"), response=RowChangesOut)
def put_roster(request: HttpRequest, job_id: Id, body: RowsIn) -> dict[str, Any]:
    """Add rows, and set the given columns of those that exist."""
    return _put(_roster(job_id), body)


@router.post("/jobs/{int:job_id}/roster/import", auth=needs("write"), response=RowChangesOut, openapi_extra=TABLE)
def import_roster(request: HttpRequest, job_id: Id, options: Query[ImportOptions]) -> dict[str, Any]:
    return sheet_editing.put_table(_roster(job_id), request.body, **options.model_dump()).to_data()


@router.post("/jobs/{int:job_id}/roster/remove", auth=needs("write"), response=RowChangesOut)
def remove_from_roster(request: HttpRequest, job_id: Id, body: KeysIn) -> dict[str, Any]:
    return sheet_editing.remove(_roster(job_id), body.keys).to_data()


@router.delete("/jobs/{int:job_id}/roster", auth=needs("write"), response={204: None})
def drop_roster(request: HttpRequest, job_id: Id) -> Status[None]:
    """Remove every row, and let any account act."""
    sheet_editing.drop(_roster(job_id))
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
    return _put(_list(sheet_id), body)


@router.post("/lists/{int:sheet_id}/import", auth=needs("write"), response=RowChangesOut, openapi_extra=TABLE)
def import_work_items(request: HttpRequest, sheet_id: Id, options: Query[ImportOptions]) -> dict[str, Any]:
    return sheet_editing.put_table(_list(sheet_id), request.body, **options.model_dump()).to_data()


@router.post("/lists/{int:sheet_id}/remove", auth=needs("write"), response=RowChangesOut)
def remove_work_items(request: HttpRequest, sheet_id: Id, body: KeysIn) -> dict[str, Any]:
    return sheet_editing.remove(_list(sheet_id), body.keys).to_data()


@router.delete("/lists/{int:sheet_id}", auth=needs("write"), response={204: None})
def delete_work_list(request: HttpRequest, sheet_id: Id) -> Status[None]:
    """Refused while a job uses it."""
    sheet_editing.drop(_list(sheet_id))
    return Status(204, None)


def _roster(job_id: int) -> Sheet:
    return sheet_editing.roster_of(find_job(job_id))


def _list(sheet_id: int) -> Sheet:
    return get_object_or_404(Sheet, pk=sheet_id, job=None)


def _lists() -> QuerySet[Sheet]:
    return Sheet.objects.filter(job=None).with_size()


def _put(sheet: Sheet, body: RowsIn) -> dict[str, Any]:
    return sheet_editing.put_rows(sheet, body.rows, replace=body.replace, preview=body.preview).to_data()
