from notify.models.inbox import InboxItem
from notify.models.outbox import Notice, Severity

__all__ = ["InboxItem", "Notice", "Severity"]
