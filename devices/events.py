from django.utils.translation import gettext_lazy as _

from notify.events import Event, Severity

PHONE_FAILING = Event("phone_failing", _("A phone keeps failing"))
PHONE_BACK = Event("phone_back", _("A failing phone is back"), Severity.INFO)
BATTERY_LOW = Event("battery_low", _("A battery is low"))
BATTERY_CRITICAL = Event("battery_critical", _("A battery is critical"))
BATTERY_RECOVERED = Event("battery_recovered", _("A battery has recovered"), Severity.INFO)
HOST_DOWN = Event("host_down", _("A host has stopped"))
