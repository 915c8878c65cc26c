"""Request and record a person's approval of one exact tool call. That call spends it, and it fits no other."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta
from functools import reduce
from typing import Any

import yaml
from django.conf import settings
from django.db import transaction

from assistant.models import Approval, Conversation, Decision, Status
from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from core.secrets.scrubbing import MASK
from jobs.spec import document

LASTS = timedelta(minutes=15)
MOST_PENDING = 10
MOST_REASONS = 10


class NeedsApproval(UserError):
    """A refusal that did nothing. The same call works once a person has approved it."""


def require(conversation: Conversation, concerns: Iterable[Phrase], subject: dict[str, Any]) -> None:
    """Return if there are no concerns, or if a person has approved `subject`, which says all that would be done."""
    reasons = list({str(concern): concern for concern in concerns}.values())[:MOST_REASONS]
    if not reasons:
        return
    why = reduce(lambda first, second: phrase("%(first)s %(second)s", first=first, second=second), reasons)
    text = document.write(subject)
    digest = hashlib.sha256(text.encode()).hexdigest()
    same = conversation.approvals.filter(digest=digest)
    fresh = same.filter(decided_at__gt=clock.now() - LASTS)
    if fresh.filter(decision=Decision.APPROVED).update(decision=Decision.SPENT):
        return
    if fresh.filter(decision=Decision.REFUSED).exists():
        raise UserError(phrase("A person refused this call. Do not look for another way to do it."))
    if not same.filter(decision=Decision.PENDING).exists():
        if conversation.approvals.filter(decision=Decision.PENDING).count() >= MOST_PENDING:
            raise UserError(phrase("%(limit)s calls are waiting for approval already.", limit=MOST_PENDING))
        conversation.approvals.create(subject=text, digest=digest, why=why)
    link = settings.PUBLIC_URL + conversation.get_absolute_url()
    raise NeedsApproval(
        phrase("Not done. %(why)s A person must approve it at %(link)s. Then send the same call.", why=why, link=link)
    )


@transaction.atomic
def decide(approval: Approval, *, approve: bool) -> None:
    audit.current_actor().require("assistant.add_conversation")
    pending = Approval.objects.filter(pk=approval.pk, decision=Decision.PENDING)
    if not pending.update(decision=Decision.APPROVED if approve else Decision.REFUSED, decided_at=clock.now()):
        raise UserError(phrase("This call is no longer waiting for approval."))
    action = phrase("Approved a model's call") if approve else phrase("Refused a model's call")
    audit.record(action, approval.conversation, after={"call": _without_given_values(approval.subject)})
    approval.conversation.row.filter(status=Status.WAITING).update(status=Status.QUEUED, worker=None)


def withdraw(conversation: Conversation) -> None:
    """Withdraw the open approvals: what was asked or allowed for one request says nothing about the next."""
    conversation.approvals.exclude(decision=Decision.SPENT).delete()


def _without_given_values(subject: str) -> str:
    """Mask an answer's text and a run's parameters for the audit log. Either may be a code or a password."""
    data = yaml.safe_load(subject)
    return document.write(data | {key: MASK for key in ("text", "parameters") if data.get(key)})
