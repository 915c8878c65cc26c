"""Carry out the choices on inbox items about phones and hosts."""

from devices import notifications, pool
from devices.discovery import candidates
from devices.health import exposure
from devices.models import Device
from notify.models import InboxItem


@notifications.PHONE_MOVED.handles("claim")
def use_new_address(item: InboxItem) -> None:
    candidates.confirm_move(item.data["candidate"])


@notifications.PHONE_FAILING.handles("disable")
@notifications.SERVER_EXPOSED.handles("disable")
def disable_phone(item: InboxItem) -> None:
    for device in Device.objects.filter(pk=item.cause):
        pool.edit(device, enabled=False)


@notifications.SERVER_EXPOSED.handles("allow")
def allow_exposed_server(item: InboxItem) -> None:
    for device in Device.objects.filter(pk=item.cause):
        exposure.allow(device)


@notifications.SERVER_EXPOSED.handles("allow_all")
def allow_all_exposed_servers(item: InboxItem) -> None:
    exposure.allow_all()
