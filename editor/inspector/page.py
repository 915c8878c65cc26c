"""Build the context of the inspector's template and script."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from core.admin import panel
from devices.models import Device
from editor.inspector import matching, selector_fields, views
from jobs.models import Run
from jobs.steps.base import step_types


def context(request: HttpRequest) -> dict[str, Any]:
    phones = list(Device.objects.in_pool().order_by("name", "serial"))
    runs = Run.objects.filter(pk=panel.whole_number(request.GET.get("run")))
    run = runs.first() if request.user.has_perm("jobs.view_run") else None
    names = [*(view.__name__ for view in views.VIEWS), "wizard_move"]
    setup = {
        "urls": {name: reverse(f"admin:jobs_job_{name}") for name in names},
        "isAction": bool(request.resolver_match and "_action" in request.resolver_match.view_name),
        "run": run and run.pk,
        "selectorKeys": matching.KEYS,
        "slots": {name: selector_fields.offered(kind) for name, kind in step_types.items()},
        "words": {
            "unreachable": _("The server does not answer, or you were signed out. Reload the page."),
            "reading": _("Reading the screen…"),
            "trying": _("Trying…"),
            "worked": _("The try ended well."),
            "matches": _("Matches on this screen: %(count)s"),
            "selectedMatches": _("Matches of step %(path)s on this screen: %(count)s"),
            "selectStep": _("Select a step first."),
            "savedScreen": _("This is the screen that the failed run saved. Click the element that the step needs."),
            "noElements": _("The phone gave no elements. Tap a point, or crop a picture."),
            "isCommit": _("That is a commit step, so nothing was sent. Select the step, and try it."),
            "usePrecondition": _("Use as the element to wait for first"),
            "chooseApp": _("Choose from the phone…"),
            "systemApps": _("Came with the phone"),
            "needsField": _("Click the field first."),
        },
    }
    return {"phones": phones, "run": run, "setup": setup}
