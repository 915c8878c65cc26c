"""Serve the wizard's page, and answer each move with the next question as HTML."""

from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext as _
from pydantic import Field

from accounts.models import AccountList
from core.access.actors import current_actor
from core.admin import panel
from core.admin.json_views import json_view
from core.phrases import UserError, phrase
from devices import reservations
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.wall.views import OnPhone
from editor.inspector.views import OnScreen, element_of
from editor.models import PERMISSION
from editor.trials import trying
from editor.wizard import building, pointing, stages
from editor.wizard.answers import Answers, Stage
from jobs.models import Calendar

ACCOUNTS_NAMED = 12
# The number that each stage has in the line of progress.
_NUMBERS = {stage: min(number, 7) for number, stage in enumerate(Stage, 1)} | {Stage.FINISH: 8}


class Move(OnPhone):
    answers: Answers = Field(default_factory=Answers)
    do: Literal[
        "show", "next", "skip", "back", "chore", "value", "edit", "remove", "again", "start_over",
        "tap", "point", "type", "rows", "save",
    ]  # fmt: skip
    fields: dict[str, str] = {}
    # A position in a list or, for "rows", a trial's id.
    index: int = Field(0, ge=0, lt=2**53)
    screen: OnScreen | None = None
    position: int | None = None
    step: dict[str, Keys] = Field({}, max_length=1)
    confirmed: list[str] = []


def wizard(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perms([PERMISSION, "jobs.run_job"]):
        return redirect("admin:jobs_job_add")
    return panel.page(request, "editor/wizard/page.html", _("New job"))


@json_view(Move)
def wizard_move(move: Move) -> dict[str, Any]:
    """Make one move. `perform` has the steps for the script to send; the answers hold only if the phone takes them."""
    answers = move.answers
    stages.take_fields(answers, move.fields)
    if move.do == "save":
        job = building.save(answers, move.device, move.confirmed)
        reservations.release_own(move.device, trying.RESERVED_MINUTES)
        return {"go": reverse("admin:jobs_job_change", args=[job.pk], query={"built": ""})}
    if move.do == "start_over":
        answers = Answers(session=answers.session)
    elif move.do == "next" and answers.stage is Stage.APP:
        answers = stages.choose_app(answers, move.fields.get("app", ""))
    steps = _make(move, answers)
    return {"html": _question(answers), "answers": answers.model_dump(mode="json"), "perform": steps}


def _make(move: Move, answers: Answers) -> stages.Steps:
    match move.do:
        case "next" | "skip" | "back" | "again":
            moves = {"next": stages.go_on, "skip": stages.skip, "back": stages.go_back}
            return moves.get(move.do, stages.start_stage_again)(answers)
        case "chore" | "value":
            return stages.add_item(answers, move.do)
        case "edit":
            return stages.edit_item(answers, move.index)
        case "remove":
            return stages.remove(answers, move.index)
        case "rows":
            pointing.take_rows(answers, move.index)
        case "type":
            pointing.add_step(answers, step := pointing.typing_step(answers, move.fields.get("text", "")), None, None)
            return [step]
        case "tap" | "point":
            return _touch(move, answers)
    return []


def _touch(move: Move, answers: Answers) -> stages.Steps:
    screen = move.screen.snapshot.screen if move.screen else None
    element = element_of(screen, move.position) if screen else None
    if move.do == "point" and answers.stage is not Stage.CHORE:
        if not (screen and element):
            raise UserError(phrase("The phone reports nothing at that place. Click the text itself."))
        return pointing.point(answers, screen, element)
    if not move.step:
        return []
    if move.do == "tap":
        _ask_before_repeating(answers, screen, element, move.confirmed)
    pointing.add_step(answers, move.step, screen, element)
    return [move.step] if move.do == "tap" else []


def _ask_before_repeating(answers: Answers, screen: Screen | None, element: Element | None, agreed: list[str]) -> None:
    if screen and element and "tap" not in agreed and (chore := pointing.chore_under(answers, screen, element)):
        reason = phrase("That is the tap of “%(chore)s”, which may have been done already. Send it?", chore=chore.title)
        raise building.Question("tap", reason)


def _question(answers: Answers) -> str:
    named = [*(answers.rows.values() if answers.knows_every_row else answers.rows)]
    context = {
        "answers": answers,
        "number": _NUMBERS[answers.stage],
        "often": building.OFTEN,
        "count": len(named),
        "names": ", ".join(named[:ACCOUNTS_NAMED]) + ", …" * (len(named) > ACCOUNTS_NAMED),
    }
    if answers.stage is Stage.FINISH:
        may_make = current_actor().has_perm("accounts.add_accountlist")
        new_list = building.NEW_LIST if may_make else ""
        answers.details = {"time": "09:00", "list": new_list if answers.knows_every_row else ""} | answers.details
        if answers.needs_a_list:
            answers.details["list"] = answers.details["list"] or new_list
        context |= {
            "new_list": new_list,
            "lists": AccountList.objects.shared().order_by("name"),
            "calendars": Calendar.objects.all(),
        }
    return render_to_string(f"editor/wizard/{answers.stage}.html", context)
