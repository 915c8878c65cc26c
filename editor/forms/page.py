"""Build the page's data and answer its script's requests, for the editors of both jobs and actions."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext
from pydantic import BaseModel

from core.phrases import UserError
from core.secrets import vault
from devices.models import Device, Group
from editor.forms import feedback, schema
from editor.forms.script_texts import WORDS
from jobs.models import Action, Sheet
from jobs.publishing import actions, questions, step_defaults
from jobs.spec import document, variables
from jobs.spec.document import Document
from jobs.spec.errors import MAX_SHOWN, InvalidJob

Reply = dict[str, Any]


class Question(Exception):
    """A question that rolls a save back. The save goes through if it is sent again with `fields`."""

    def __init__(self, text: object, button: str, *, taps: Sequence[str] = (), **fields: object) -> None:
        self.reply = question(text, button, **fields) | ({"taps": taps} if taps else {})


def setup(request: HttpRequest, root: type[BaseModel], data: dict[str, Any], **more: object) -> dict[str, Any]:
    """Build the data that the script starts from."""
    forms = schema.describe(root, step_defaults.stored())
    for step_type in forms["types"].values():
        step_type["allowed"] = not step_type["permission"] or request.user.has_perm(step_type["permission"])
    secret_names = vault.names() if request.user.has_perm("core.view_secret") else []
    return {
        **forms,
        "data": data,
        "words": {key: gettext(text) for key, text in WORDS.items()},
        "actions": [
            {"name": action.name, "icon": action.icon, "description": action.description, "aliases": action.aliases}
            | {"parameters": action.definition.get("parameters", {})}
            for action in Action.objects.all()
        ],
        "groups": [*map(str, Group.objects.all())],
        "devices": [*map(str, Device.objects.all())],
        "workLists": [*map(str, Sheet.objects.order_by("name"))],
        "variables": [*variables.BUILT_IN, *(variables.SECRET + name for name in secret_names)],
        "stepsHelp": reverse("help:page", args=["reference/steps"]),
        "session": uuid.uuid4().hex,
        "csrfCookie": settings.CSRF_COOKIE_NAME,
        **more,
    }


def is_read_only(request: HttpRequest) -> bool:
    return request.POST.get("verb") in ("check", "read", "write")


def answer(
    request: HttpRequest,
    check: Callable[[Document], Reply],
    save: Callable[[Document], Reply],
    convert: Callable[[str], Reply] = lambda text: {},
) -> JsonResponse:
    """Check, convert or save the upload `file`, be it the tree, the YAML tab's text or a file of the user's.

    `convert` may put a `text` in the place of one in another format, or ask a question about it.
    A refusal is an answer like any other, since the script shows it beside the work.
    """
    upload, verb = request.FILES.get("file"), request.POST.get("verb")
    reply: Reply = {}
    try:
        text = document.decode(upload.read(document.MAX_BYTES + 1)) if upload else ""
        if verb == "read":
            reply = {"text": text}  # Which is shown even if it can't be read.
            reply |= convert(text)
            if "question" in reply:
                return JsonResponse(reply)
            text = reply["text"]
        content = document.read(text)
        if "\n" not in text.strip():  # The forms send one line of JSON, whose number would only puzzle.
            content = Document(content.data)
        reply |= check(content) if is_read_only(request) else _save(request, save, content)
        data = reply.pop("data", None)
        if verb == "read":
            reply["data"] = data
        elif verb == "write":
            reply["text"] = document.write(data)
    except (InvalidJob, actions.InvalidAction) as refusal:
        reply["faults"] = feedback.serialize_errors(refusal.errors)
    except UserError as problem:
        reply["problem"] = vault.scrub(str(problem))
    return JsonResponse(reply)


def _save(request: HttpRequest, save: Callable[[Document], Reply], content: Document) -> Reply:
    """Save, or roll back and ask. The next page's messages wait until no question is left."""
    try:
        with questions.asking(questions.Answer.of_form(request.POST)):
            reply = save(content)
    except Question as asked:
        return asked.reply
    except questions.NeedsAnswer as needed:
        (safe, button), *others = needed.buttons.items()
        answers = [{"button": label, "fields": {"answer": value}} for value, label in others]
        return question(needed, button, answer=safe) | {"otherAnswers": answers}
    for level, text in reply.pop("messages", []):
        messages.add_message(request, level, text)
    return reply


def leave(url: str, success: str, warnings: Sequence[object]) -> Reply:
    """Answer a save that went through with the page to go to, and what to say there."""
    warned = [(messages.WARNING, str(warning)) for warning in warnings[:MAX_SHOWN]]
    return {"go": url, "messages": [(messages.SUCCESS, success), *warned]}


def question(text: object, button: str, **fields: object) -> Reply:
    """Build the reply for a save that goes through if it is sent again with `fields`."""
    return {"question": {"text": str(text), "button": button, "fields": fields}}


def conflict(person: str, theirs: str, **fields: object) -> Reply:
    """Build the reply to an edit conflict.

    `fields` name `person`'s version, so that no later one is replaced unseen.
    """
    text = gettext("%(person)s saved while you were editing, so yours was not saved. Your work is still here.")
    return question(text % {"person": person}, gettext("Replace it with mine"), **fields) | {"theirs": theirs}
