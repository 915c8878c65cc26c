"""Describe the requests and replies that the routes of account lists, rosters and work lists share."""

from ninja import Schema
from pydantic import Field

from core.api.rest import Text

TABLE = {
    "requestBody": {
        "required": True,
        "description": "A CSV or Excel file.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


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
