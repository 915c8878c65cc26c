"""Carry out the choices on inbox items about channels."""

from notify import channels
from notify.models import InboxItem
from notify.notifications import CHANNEL_FAILING


@CHANNEL_FAILING.handles("retry")
def resume_channel(item: InboxItem) -> None:
    channels.resume(int(item.cause))
