"""Serve the API routes of the progress board."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from ninja import Field, Query, Router, Schema
from pydantic import ConfigDict

from core import clock
from core.api.rest import Id, IdempotencyKey, Moment, idempotently, needs
from dedup.models import Evidence
from jobs import serializers
from jobs.api.parameters import find_job
from jobs.progress import decisions, hand_marks
from jobs.progress.board import Board
from jobs.progress.exporting import BoardResource
from jobs.progress.filters import BoardFilter
from jobs.progress.rows import ProgressStatus

router = Router(tags=["progress"])


class IdentityIn(Schema):
    identity: str = Field(max_length=1000, description="An account, or the name of a phone.")


class UndoIn(Schema):
    accounts: list[str] = Field(description="Accounts, or the names of phones.")
    chore: str | None = Field(None, max_length=100, description="Only this chore. By default, all.")
    versions: list[str] | None = Field(None, description="Only if each account still has its `version`.")

    # A mistyped `chore` must not reach every chore.
    model_config = ConfigDict(extra="forbid")


class MarkIn(UndoIn):
    note: str = Field("", description="Such as who did it.")


class MarkedOut(Schema):
    marked: int


class UndoneOut(Schema):
    undone: int


class BoardQuery(Schema):
    at: Moment | None = Field(None, description="A moment of the period. By default, now.")
    status: ProgressStatus | None = None
    chore: str = Field("", description="Only this chore's cell, which is then the account's status.")
    owner: str = ""
    column: str = Field("", description="A further column of the account list, which must have `value`.")
    value: str = ""
    search: str = Field("", description="Part of an account, its name, its owner or its phone.")
    unconfirmed: bool = False

    def board_and_filter(self, job_id: int) -> tuple[Board, BoardFilter]:
        wanted = BoardFilter(**self.model_dump(exclude={"at"}, exclude_none=True))
        return Board(find_job(job_id), self.at), wanted


class CellOut(Schema):
    chore: str
    status: ProgressStatus
    period: str = Field(description="The chore's own period.")
    done: int = Field(description="How many of `times` are done.")
    times: int
    acted_at: datetime | None
    due_at: datetime | None = Field(description="When it is due again, while a cooldown runs.")
    evidence: Evidence | None
    by_hand: bool
    proof_id: int | None = Field(description="Its proof picture, at `/pictures/ID`.")
    why: str


class AccountProgressOut(Schema):
    identity: str
    name: str
    owner: str
    phone: str
    status: ProgressStatus = Field(description="`done` once all its chores that are due are.")
    version: str
    cells: list[CellOut]


class ChoreOut(Schema):
    name: str
    period: str
    counts: dict[str, int]


class ProgressOut(Schema):
    period: str
    complete: bool
    is_day_off: bool
    counts: dict[str, int] = Field(description="The number of accounts in each of the lists below.")
    done: list[str]
    working: list[str]
    in_doubt: list[str]
    missing: list[str]
    excused: list[str]
    retired: list[str]
    paused: list[str]
    day_off: list[str]
    why: dict[str, str] = Field(description="By account, why it is missing or in doubt.")
    unconfirmed: list[str] = Field(description="Those in `done` of whom it is only known that the phone took the tap.")
    unseen: list[str] = Field(description="Why phones that have run can't show that they saw every account.")
    warnings: list[str] = Field(description="What keeps the whole job from its work, such as having no phones.")
    phones_not_finished: list[str]
    chores: list[ChoreOut]
    accounts: list[AccountProgressOut] = Field(description="The board's rows. Filters and `limit` apply only to these.")


@router.get("/jobs/{int:job_id}/progress", auth=needs("read"), response=ProgressOut)
def get_progress(
    request: HttpRequest, job_id: Id, query: Query[BoardQuery], limit: Annotated[int | None, Field(ge=0)] = None
) -> dict[str, Any]:
    """Say who is done and who is missing in this period, or in the one that holds `at`."""
    return serializers.board_data(*query.board_and_filter(job_id), limit)


@router.get("/jobs/{int:job_id}/progress/export", auth=needs("read"))
def export_progress(
    request: HttpRequest, job_id: Id, query: Query[BoardQuery], format: Literal["xlsx", "csv"] = "xlsx"
) -> HttpResponseBase:
    """Download the board's rows as a table, with names, owners and reasons."""
    with timezone.override(clock.zone()):
        return BoardResource(*query.board_and_filter(job_id)).as_download(as_csv=format == "csv")


@router.post("/jobs/{int:job_id}/progress/done", auth=needs("write"), response=MarkedOut)
def mark_done(request: HttpRequest, job_id: Id, body: MarkIn, key: IdempotencyKey = None) -> Any:
    """Mark accounts as done by hand. It is refused as a whole if a phone is working on one of them."""
    mark = partial(
        hand_marks.mark_done, find_job(job_id), body.accounts, body.chore, note=body.note, seen=body.versions
    )
    return idempotently(request, key, lambda: {"marked": mark()})


@router.post("/jobs/{int:job_id}/progress/undo-done", auth=needs("write"), response=UndoneOut)
def undo_done(request: HttpRequest, job_id: Id, body: UndoIn, key: IdempotencyKey = None) -> Any:
    """Take back marks made by hand."""
    undo = partial(hand_marks.undo, find_job(job_id), body.accounts, body.chore, seen=body.versions)
    return idempotently(request, key, lambda: {"undone": undo()})


@router.post("/jobs/{int:job_id}/progress/excuse", auth=needs("write"), response=ProgressOut)
def excuse(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Let an account off for this period."""
    decisions.exempt(job := find_job(job_id), body.identity, for_good=False)
    return serializers.board_data(Board(job))


@router.post("/jobs/{int:job_id}/progress/retire", auth=needs("write"), response=ProgressOut)
def retire(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Let an account off for good."""
    decisions.exempt(job := find_job(job_id), body.identity, for_good=True)
    return serializers.board_data(Board(job))


@router.post("/jobs/{int:job_id}/progress/expect", auth=needs("write"), response=ProgressOut)
def expect_again(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Undo excuse or retire."""
    decisions.expect_again(job := find_job(job_id), body.identity)
    return serializers.board_data(Board(job))
