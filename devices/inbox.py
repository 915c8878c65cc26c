from django.utils.translation import gettext_lazy as _

from notify.inbox import Choice, Kind
from notify.models import InboxItem


def _claim(item: InboxItem) -> None:
    from devices.discovery.candidates import claim  # It opens items of the kind below.

    claim(item.data["candidate"])


def _disable(item: InboxItem) -> None:
    from devices import pool
    from devices.models import Device

    for device in Device.objects.filter(pk=item.cause):
        pool.edit(device, enabled=False)


def _allow_exposed_server(item: InboxItem) -> None:
    from devices.health import exposure
    from devices.models import Device

    for device in Device.objects.filter(pk=item.cause):
        exposure.allow(device)


def _allow_all_exposed_servers(item: InboxItem) -> None:
    from devices.health import exposure

    exposure.allow_all()


_WHO = {"permission": "devices.change_device", "view_permission": "devices.view_device"}

HOST_DOWN = Kind("host_down", _("A host has stopped"), priority=15, choices=(), **_WHO)
SERVER_EXPOSED = Kind(
    "server_exposed",
    _("A phone's automation server can't be kept private"),
    priority=20,
    choices=[
        Choice("disable", _("Disable the phone"), _disable),
        Choice("allow", _("Accept the risk for this phone"), _allow_exposed_server),
        Choice("allow_all", _("Accept the risk for all phones"), _allow_all_exposed_servers),
    ],
    **_WHO,
)
PHONE_MOVED = Kind(
    "phone_moved",
    _("A phone has a new address"),
    priority=25,
    choices=[Choice("claim", _("Use the new address"), _claim)],
    **_WHO,
)
PHONE_FAILING = Kind(
    "phone_failing",
    _("A phone keeps failing"),
    priority=30,
    choices=[Choice("disable", _("Disable the phone"), _disable)],
    **_WHO,
)
SELF_TEST_FAILED = Kind(
    "self_test_failed",
    _("A phone failed its self-test"),
    priority=35,
    choices=[Choice("dismiss", _("Dismiss"))],
    **_WHO,
)
