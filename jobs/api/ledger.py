"""Serve the API routes of the ledger.

Forgetting takes an idempotency key: repeated after the account has acted again, it would make it act once more.
"""

from typing import Any

from django.http import HttpRequest
from ninja import Field, Router, Schema
from pydantic import ConfigDict

from core.api.rest import Id, IdempotencyKey, idempotently, needs, paginated
from dedup import identities
from dedup.models import Evidence, LedgerEntry, LedgerQuerySet, State
from jobs.api.parameters import find_job
from jobs.api.progress import IdentityIn
from jobs.api.schemas import EntryOut
from jobs.progress import decisions

router = Router(tags=["ledger"])


class EntryIn(IdentityIn):
    block: str | None = Field(None, max_length=100, description="Only in the block of this name.")
    version: str | None = Field(None, max_length=100, description="Only if the entry still has this `version`.")

    # A mistyped `block` must not reach every block.
    model_config = ConfigDict(extra="forbid")


class SettleIn(Schema):
    happened: bool = Field(description="True records them as done. False lets them act.")


class SettledOut(Schema):
    settled: int


class ForgottenOut(Schema):
    forgotten: int


class ConfirmedOut(Schema):
    confirmed: int


@router.get("/ledger", auth=needs("read"), response=list[EntryOut])
@paginated()
def list_entries(
    request: HttpRequest,
    job_id: Id | None = None,
    state: State | None = None,
    identity: str = "",
    period: str = "",
    evidence: Evidence | None = None,
) -> LedgerQuerySet:
    """List entries, newest first. Open ones, which are due again, are listed only if `state` asks for them."""
    entries = LedgerEntry.objects.all() if job_id is None else find_job(job_id).ledger
    entries = entries.filter(state=state) if state else entries.exclude(state=State.OPEN)
    entries = entries.filter(identity=identities.normalise(identity)) if identity else entries
    entries = entries.filter(evidence=evidence) if evidence else entries
    return entries.filter(period=period) if period else entries


@router.post("/jobs/{int:job_id}/ledger/forget", auth=needs("write"), response=ForgottenOut)
def forget(request: HttpRequest, job_id: Id, body: EntryIn, key: IdempotencyKey = None) -> Any:
    """Make one identity due again in this period."""
    job = find_job(job_id)
    return idempotently(
        request, key, lambda: {"forgotten": decisions.forget(job, body.identity, body.block, seen=body.version)}
    )


@router.post("/jobs/{int:job_id}/ledger/confirm", auth=needs("write"), response=ConfirmedOut)
def confirm(request: HttpRequest, job_id: Id, body: EntryIn, key: IdempotencyKey = None) -> Any:
    """Say that an action in doubt did happen."""
    job = find_job(job_id)
    return idempotently(
        request, key, lambda: {"confirmed": decisions.confirm(job, body.identity, body.block, seen=body.version)}
    )


@router.post("/jobs/{int:job_id}/ledger/settle", auth=needs("write"), response=SettledOut)
def settle(request: HttpRequest, job_id: Id, body: SettleIn, key: IdempotencyKey = None) -> Any:
    """Settle all of this period's doubts together, as after an edit or a restore."""
    job = find_job(job_id)
    return idempotently(request, key, lambda: {"settled": decisions.settle_doubts(job, happened=body.happened)})


@router.post("/jobs/{int:job_id}/ledger/clear", auth=needs("write"), response=ForgottenOut)
def clear(request: HttpRequest, job_id: Id, key: IdempotencyKey = None) -> Any:
    """Make all of the job's identities due again in this period. Those at work now are left alone."""
    job = find_job(job_id)
    return idempotently(request, key, lambda: {"forgotten": decisions.clear(job)})
