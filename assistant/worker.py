"""The worker's side of the console: a thread for each conversation that is at work."""

import logging
import threading

from django.db import connection, transaction

from assistant.agent import conversations
from assistant.models import Conversation, Decision, Status
from assistant.safety import approvals
from core import clock
from core.access.actors import Actor, acting_as
from core.models import Route
from core.phrases import Phrase, phrase
from core.worker import services
from core.worker.services import WorkerContext

AT_ONCE = 4
POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


@services.register
def serve(worker_context: WorkerContext) -> None:
    threads: list[threading.Thread] = []
    while not worker_context.ending.wait(POLL_SECONDS):
        threads = [thread for thread in threads if thread.is_alive()]
        if not Conversation.objects.filter(status__in=[Status.QUEUED, Status.RUNNING]).exists():
            continue
        for orphan in Conversation.objects.filter(status=Status.RUNNING).exclude(
            worker__lost_at=None, worker__isnull=False
        ):
            _end(orphan, Status.FAILED, phrase("Its worker stopped. Write again to go on."))
        queued = Conversation.objects.filter(status=Status.QUEUED)
        for pk in queued.order_by("updated_at").values_list("pk", flat=True)[: AT_ONCE - len(threads)]:
            if queued.filter(pk=pk).update(status=Status.RUNNING, worker=worker_context.worker):
                threads.append(
                    threading.Thread(target=_work, args=(pk, worker_context), name=f"assistant-{pk}", daemon=True)
                )
                threads[-1].start()
    for thread in threads:
        thread.join()


def _work(pk: int, worker_context: WorkerContext) -> None:
    from assistant.agent.loop import Loop

    try:
        conversation = Conversation.objects.get(pk=pk)
        owner = conversation.owner
        with acting_as(Actor.of_user(owner) if owner else Actor(conversation.actor, Route.COMMAND)):
            try:
                outcome = Loop(conversation, worker_context.wait_for_heartbeat).run()
            except Exception:
                logger.exception("Conversation %s failed", pk)
                outcome = Status.FAILED, phrase("An internal error ended it. The text log has the details.")
            _end(conversation, *outcome)
    finally:
        connection.close()


@transaction.atomic
def _end(conversation: Conversation, status: Status, reason: Phrase) -> None:
    mine = conversation.row.filter(status=Status.RUNNING, worker=conversation.worker_id)
    if not (now := mine.select_for_update().first()):
        return
    if status == Status.WAITING and now.stop_requested:
        status = Status.STOPPED
    elif status == Status.WAITING and not conversation.approvals.filter(decision=Decision.PENDING).exists():
        status = Status.QUEUED  # A person was quicker than this thread.
    mine.update(status=status, reason=reason, updated_at=clock.now())
    if status not in (Status.WAITING, Status.QUEUED):
        approvals.withdraw(conversation)
        conversations.let_phone_go(conversation)
