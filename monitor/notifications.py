"""Declare the events about monitors."""

from django.utils.translation import gettext_lazy as _

from monitor.models.event import Type
from notify.events import Event
from notify.models import Severity

_SEVERITIES = {
    Type.RUN_FAILED: Severity.ERROR,
    Type.SUSPECTED_AUTH_FAILURE: Severity.ERROR,
    Type.COUNTS_UNREADABLE: Severity.ERROR,
    Type.NO_DATA_FOUND: Severity.WARNING,
}

# To channels, `run_failed` is a job's.
ALERTS: dict[str, Event] = {
    kind: Event(
        "monitor_run_failed" if kind == Type.RUN_FAILED else kind.value,
        kind.label,
        _SEVERITIES.get(kind, Severity.INFO),
    )
    for kind in Type
}
REPORT_EVENT = Event("monitor_report", _("A monitor's report"), Severity.INFO)
