"""Carry out the choices on inbox items about files, feeds and rollouts."""

from library import notifications
from library.packages import assets
from library.rollouts import plans
from notify.models import InboxItem


@notifications.HELD.handles("accept")
def trust_file(item: InboxItem) -> None:
    assets.accept(item.cause, item.data["feed"])


@notifications.HELD.handles("reject")
def delete_file(item: InboxItem) -> None:
    assets.reject(item.cause)


@notifications.NEEDS_WIPE.handles("wipe")
def reinstall(item: InboxItem) -> None:
    plans.replace(int(item.cause))
