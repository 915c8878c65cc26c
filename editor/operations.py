"""What the inspector asks of a phone's host. Every command loads this, so the runner is imported only when it works."""

from typing import Any

from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from devices.tasks.device_tasks import Access, Answer, Operation

PERMISSION = "jobs.change_job"
LONGEST_TRY_SECONDS = 600


def _later(path: str) -> Any:
    def perform(*args: Any, **arguments: Any) -> Answer | None:
        return import_string(path)(*args, **arguments)

    return perform


READ_SCREEN = Operation(
    "read_screen", _("Read the screen"), PERMISSION, _later("editor.inspector.snapshots.read"), seconds=30
)
WATCH_SCREEN = Operation(
    "watch_screen",
    _("Read the screen"),
    PERMISSION,
    _later("editor.inspector.snapshots.watch"),
    Access.LOOK,
    seconds=30,
)
TRY = Operation(
    "try", _("Try steps"), "jobs.run_job", _later("editor.trials.performing.perform"), seconds=LONGEST_TRY_SECONDS
)
