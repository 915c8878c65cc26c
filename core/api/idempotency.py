"""Handle the Idempotency-Key header, so that a client can repeat a POST whose reply it lost."""

import hashlib
import json
from collections.abc import Callable
from typing import Annotated, Any

from django.db import IntegrityError, transaction
from django.http import HttpRequest
from ninja import Header
from ninja.responses import NinjaJSONEncoder

from core import clock
from core.db.executor import retry_on_database_error
from core.models import RememberedReply
from core.phrases import UserError, phrase

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Any unique text. The same request with the same text gets the first reply, and does nothing.",
    ),
]


def idempotently(request: HttpRequest, key: str | None, work: Callable[[], object]) -> Any:
    """Run `work` once for each key of each API key, and return its first result (a schema, or JSON data).

    The work and its reply are committed together, so `work` must use only the database. If it fails, nothing is kept
    and the key may be used again.
    """
    if key is None:
        return transaction.atomic(work)()
    key_digest = _digest(f"{request.auth.pk} {key}".encode())  # type: ignore[attr-defined]
    request_digest = _digest(f"{request.method} {request.get_full_path()}\n".encode() + request.body)
    # Repeats that were waiting for a first try which failed can deadlock each other on MySQL.
    remembered = retry_on_database_error(_first_reply, key_digest, request_digest, work)
    if remembered.request_digest != request_digest:
        raise UserError(phrase("This Idempotency-Key was already used for a different request."))
    return remembered.reply


@transaction.atomic
def _first_reply(key_digest: str, request_digest: str, work: Callable[[], object]) -> RememberedReply:
    try:
        with transaction.atomic():  # The unique index makes a concurrent repeat wait here for the first to end.
            remembered = RememberedReply.objects.create(
                key_digest=key_digest, request_digest=request_digest, created_at=clock.now()
            )
    except IntegrityError:
        return RememberedReply.objects.get(key_digest=key_digest)
    remembered.reply = json.loads(json.dumps(work(), cls=NinjaJSONEncoder))
    remembered.save(update_fields=["reply"])
    return remembered


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
