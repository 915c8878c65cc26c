"""Serve the pages that add and change a custom action."""

from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from core.admin import panel
from editor.forms import failures, feedback, page
from editor.recording import adoption
from jobs.models import Action
from jobs.publishing import actions, saving
from jobs.spec.document import Document

EXAMPLE: dict[str, Any] = {
    "name": "Switch account",
    "icon": "switch_account",
    "parameters": {"account": None},
    "steps": [
        {"click_el": {"id": "switch_account"}},
        {"click_el": {"id": "account_row", "text": "${account}"}},
        {"wait_el": {"id": "account_id", "text": "ID: ${account}"}},
    ],
}


def add(request: HttpRequest) -> HttpResponse:
    return _edit(request, None, EXAMPLE if "example" in request.GET else {})


def change(request: HttpRequest, action_id: int) -> HttpResponse:
    action = get_object_or_404(Action, pk=action_id)
    return _edit(request, action, action.definition)


def _edit(request: HttpRequest, action: Action | None, data: dict[str, Any]) -> HttpResponse:
    editable = action is None or request.user.has_perm("jobs.change_action")
    if request.method == "POST":
        if not (editable or page.is_read_only(request)):
            raise PermissionDenied
        return page.answer(request, partial(feedback.on_action, action=action), partial(_save, request, action))
    base = {"version": action.version if action else 0}
    setup = page.setup(request, actions.ActionSpec, data, kind="action", editable=editable, base=base)
    if action and (run := failures.asked_for(request)):
        setup["failure"] = failures.for_action(run, action)
    title = action.name if action else _("New action")
    return panel.page(request, "editor/action.html", title, setup=setup, action=action)


def _save(request: HttpRequest, action: Action | None, content: Document) -> page.Reply:
    version = panel.whole_number(request.POST.get("version"))
    try:
        saved = actions.save(content, action=action, based_on=version)
    except saving.Stale:
        if action is None:
            raise
        action.refresh_from_db()
        return page.conflict(action.author, request.path, version=action.version)
    unidentified = adoption.adopt_for_action(request.POST.get("session", ""), saved.action)
    text = _("Saved. Jobs that got a new revision: %(count)d.") % {"count": len(saved.jobs)}
    return page.leave(saved.action.get_absolute_url(), text, [*unidentified, *saved.warnings])
