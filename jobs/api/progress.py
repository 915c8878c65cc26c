"""Serve the API routes of the progress board."""

from typing import Any

from django.http import HttpRequest
from ninja import Field, Router, Schema

from core.api.rest import Id, Moment, needs
from jobs import serializers
from jobs.api.parameters import find_job
from jobs.progress import decisions
from jobs.progress.board import Board

router = Router(tags=["progress"])


class IdentityIn(Schema):
    identity: str = Field(max_length=1000, description="An account, or the name of a phone.")


class ProgressOut(Schema):
    period: str
    complete: bool
    done: list[str]
    working: list[str]
    in_doubt: list[str]
    missing: list[str]
    excused: list[str]
    retired: list[str]
    why: dict[str, str] = Field(description="By identity, why it is missing or in doubt.")
    unconfirmed: list[str] = Field(description="Those in `done` of whom it is only known that the phone took the tap.")
    unseen: list[str] = Field(description="Why phones that have run can't show that they saw every account.")
    warnings: list[str] = Field(description="What keeps the whole job from its work, such as having no phones.")
    phones_not_finished: list[str]


@router.get("/jobs/{int:job_id}/progress", auth=needs("read"), response=ProgressOut)
def get_progress(request: HttpRequest, job_id: Id, at: Moment | None = None) -> dict[str, Any]:
    """Say who is done and who is missing in this period, or in the one that holds `at`."""
    return serializers.board_data(Board(find_job(job_id), at))


@router.post("/jobs/{int:job_id}/progress/excuse", auth=needs("write"), response=ProgressOut)
def excuse(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Let an identity off for this period."""
    decisions.exempt(job := find_job(job_id), body.identity, for_good=False)
    return serializers.board_data(Board(job))


@router.post("/jobs/{int:job_id}/progress/retire", auth=needs("write"), response=ProgressOut)
def retire(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Let an identity off for good."""
    decisions.exempt(job := find_job(job_id), body.identity, for_good=True)
    return serializers.board_data(Board(job))


@router.post("/jobs/{int:job_id}/progress/expect", auth=needs("write"), response=ProgressOut)
def expect_again(request: HttpRequest, job_id: Id, body: IdentityIn) -> dict[str, Any]:
    """Undo excuse or retire."""
    decisions.expect_again(job := find_job(job_id), body.identity)
    return serializers.board_data(Board(job))
