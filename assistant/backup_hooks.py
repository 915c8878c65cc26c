"""Stop unfinished conversations after a restore, and leave approvals out of backups."""

from collections.abc import Iterator

from assistant.models import BUSY, Conversation, Status
from backup import hooks
from core.phrases import phrase

hooks.leave_out("assistant.Approval", because=phrase("An approval holds only for the moment in which it was given."))
hooks.preview_history("assistant.Conversation", "created_at")


@hooks.around_restore
def end_conversations(restoring: hooks.RestoreContext) -> Iterator[None]:
    yield
    unfinished = Conversation.objects.filter(status__in=[*BUSY, Status.WAITING])
    unfinished.update(status=Status.STOPPED, reason=phrase("A backup was restored."))
