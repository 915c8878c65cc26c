"""Run each queued conversation of the console in a thread of the worker."""

import logging
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from assistant.agent import conversations
from assistant.agent.loop import Loop
from assistant.models import Conversation, Decision, Status
from assistant.safety import approvals
from core import clock
from core.access.actors import Actor, acting_as
from core.models import Route
from core.phrases import Phrase, phrase
from core.worker import services
from core.worker.poller import Poller
from core.worker.services import WorkerContext

AT_ONCE = 4
POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


class ConversationPoller(Poller[Conversation]):
    def pending_work(self, until: datetime) -> list[QuerySet[Any]]:
        return [Conversation.objects.unfinished()]

    def claim(self) -> Iterator[Conversation]:
        for conversation in (
            Conversation.objects.queued().only("pk").order_by("updated_at")[: AT_ONCE - len(self.active)]
        ):
            if conversation.row.claim(worker=self.worker):
                yield conversation

    def execute(self, claimed: Conversation) -> None:
        conversation = claimed.row.get()
        owner = conversation.owner
        with acting_as(Actor.for_user(owner) if owner else Actor(conversation.actor, Route.COMMAND)):
            try:
                outcome = Loop(conversation, self.worker_context.wait_for_heartbeat).run()
            except Exception:
                logger.exception("Conversation %s failed", conversation.pk)
                outcome = Status.FAILED, phrase("An internal error ended it. The text log has the details.")
            _end(conversation, *outcome)

    def end_orphans(self) -> None:
        for orphan in Conversation.objects.orphaned(self.worker, self.active):
            _end(orphan, Status.FAILED, phrase("Its worker stopped. Write again to go on."))


@services.register
def serve(worker_context: WorkerContext) -> None:
    ConversationPoller(worker_context, POLL_SECONDS).run()


@transaction.atomic
def _end(conversation: Conversation, status: Status, reason: Phrase) -> None:
    mine = conversation.row.running().filter(worker=conversation.worker_id)
    if not (now := mine.select_for_update().first()):
        return
    if status == Status.WAITING and now.stop_requested:
        status = Status.STOPPED
    elif status == Status.WAITING and not conversation.approvals.filter(decision=Decision.PENDING).exists():
        status = Status.QUEUED  # A person was quicker than this thread.
    mine.update(status=status, reason=reason, updated_at=clock.now())
    if status not in (Status.WAITING, Status.QUEUED):
        approvals.withdraw(conversation)
        conversations.release_phone(conversation)
