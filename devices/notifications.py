"""Declare the events and the kinds of inbox item about phones and hosts."""

from functools import partial

from django.utils.translation import gettext_lazy as _

from notify.events import Event
from notify.inbox import Choice, Kind, do_nothing
from notify.models import Severity

PHONE_FAILING_EVENT = Event("phone_failing", _("A phone keeps failing"))
PHONE_BACK_EVENT = Event("phone_back", _("A failing phone is back"), Severity.INFO)
BATTERY_LOW_EVENT = Event("battery_low", _("A battery is low"))
BATTERY_CRITICAL_EVENT = Event("battery_critical", _("A battery is critical"))
BATTERY_RECOVERED_EVENT = Event("battery_recovered", _("A battery has recovered"), Severity.INFO)
HOST_DOWN_EVENT = Event("host_down", _("A host has stopped"))

_DeviceKind = partial(Kind, permission="devices.change_device", view_permission="devices.view_device")

HOST_DOWN = _DeviceKind("host_down", _("A host has stopped"), priority=15)
SERVER_EXPOSED = _DeviceKind(
    "server_exposed",
    _("A phone's automation server can't be kept private"),
    priority=20,
    choices=[
        Choice("disable", _("Disable the phone")),
        Choice("allow", _("Accept the risk for this phone")),
        Choice("allow_all", _("Accept the risk for all phones")),
    ],
)
PHONE_MOVED = _DeviceKind(
    "phone_moved", _("A phone has a new address"), priority=25, choices=[Choice("claim", _("Use the new address"))]
)
PHONE_FAILING = _DeviceKind(
    "phone_failing", _("A phone keeps failing"), priority=30, choices=[Choice("disable", _("Disable the phone"))]
)
SELF_TEST_FAILED = _DeviceKind(
    "self_test_failed",
    _("A phone failed its self-test"),
    priority=35,
    choices=[Choice("dismiss", _("Dismiss"), handler=do_nothing)],
)
