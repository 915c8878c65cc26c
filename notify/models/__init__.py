"""Define the models of alerts, channels and the inbox."""

from notify.models.channel import Channel, Delivery, Message
from notify.models.inbox import InboxItem
from notify.models.outbox import Notice, Severity

__all__ = ["Channel", "Delivery", "InboxItem", "Message", "Notice", "Severity"]
