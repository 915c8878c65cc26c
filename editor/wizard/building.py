"""Write the wizard's answers as a job, and save it with its account list and with what was already done."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from accounts import lists
from accounts.models import AccountList
from accounts.sheets import editing
from core.phrases import Phrase, UserError, phrase, verbatim
from devices.models import Device
from editor.forms import feedback
from editor.recording import adoption, recorded_commits
from editor.wizard.answers import Answers, Item, as_steps
from jobs.models import Job
from jobs.publishing import saving
from jobs.publishing.copies import LooksLikeCopy
from jobs.spec import document
from jobs.spec.errors import InvalidJob
from jobs.steps.blocks import MAX_TIMES

OFTEN = {
    "day": _("Once a day"),
    "week": _("Once a week"),
    "month": _("Once a month"),
    "all": _("Once, for good"),
    "times": _("Several times a day"),
    "cooldown": _("Every few hours"),
}
LONGEST_NAME = 40
# The value of the list's menu that makes a new list. No list has a blank name.
NEW_LIST = " "


class Question(UserError):
    """A question that holds a request up. It goes through when it is sent again with `name` among `confirmed`."""

    def __init__(self, name: str, reason: Phrase) -> None:
        super().__init__(reason)
        self.name = name

    def details(self) -> dict[str, Any]:
        return {"confirm": self.name}


def check_item(answers: Answers, item: Item) -> None:
    """Refuse a chore or a value that is not whole, or whose one-time tap is also on the way to something else."""
    if item.kind == "chore" and not item.commit:
        raise UserError(phrase("Do the chore on the phone's screen first."))
    if not 0 < len(item.title) <= LONGEST_NAME:
        raise UserError(phrase("Give it a name of at most %(limit)s characters.", limit=LONGEST_NAME))
    if any(other.title == item.title for other in answers.complete_items if other is not item):
        raise UserError(phrase("The job already has “%(name)s”. Give this one another name.", name=item.title))
    if item.is_repeated and not (item.amount.strip().isdecimal() and 1 <= int(item.amount[:9]) <= MAX_TIMES):
        raise UserError(phrase("Say how many, as a whole number from 1 to %(limit)s.", limit=MAX_TIMES))
    items = [item, *answers.complete_items]
    ways = [answers.lead_in, [] if answers.has_one_account else answers.way_to_list]
    unguarded = [step for way in (*ways, *(i.steps for i in items if i.kind == "value")) for step in as_steps(way)]
    for chore in items:
        if chore.kind == "chore" and chore.commit and chore.commit.step in unguarded:
            reason = phrase(
                "%(step)s: that must happen only once, but it is also on the way to another screen. Take it out there.",
                step=chore.commit.words,
            )
            raise UserError(reason)


def job_file(answers: Answers, phone: Device) -> dict[str, Any]:
    details = {key: value.strip() for key, value in answers.details.items()}
    schedule = {"daily": details["time"], "until_done": {"every": "10m"}} if details.get("time") else {}
    data = {
        "name": details.get("name"),
        "target": {"devices": [str(phone)]} if details.get("phones") == "this" else {"all": True},
        "accounts": _list_name(answers),
        "schedule": schedule | ({"calendar": details["calendar"]} if details.get("calendar") else {}),
        "retry": {"max_attempts": 3},
        "dedup": {"starts_at": details["starts_at"]} if details.get("starts_at", "00:00") not in ("", "00:00") else {},
        "steps": _steps(answers),
    }
    return {key: value for key, value in data.items() if value}


@transaction.atomic
def save(answers: Answers, phone: Device, confirmed: list[str]) -> Job:
    """Save the job as a new one. The accounts that did a chore while it was shown count as done."""
    for item in answers.complete_items:
        check_item(answers, item)
    data = job_file(answers, phone)
    if not (name := data.get("name")):
        raise UserError(phrase("Give the job a name."))
    if Job.objects.filter(name=name).exists() or Job.objects.filter(key=name).exists():
        raise UserError(phrase("There is already a job named “%(name)s”. Give this one another name.", name=name))
    if answers.needs_a_list and "accounts" not in data:
        raise UserError(phrase("Values are kept in an account list. Choose one."))
    if answers.details.get("list") == NEW_LIST:
        _make_list(data["accounts"], answers.accounts)
    try:
        saved = saving.save(document.from_data(data), allow_copy="copy" in confirmed)
    except InvalidJob as refusal:
        raise UserError(verbatim(feedback.in_words(refusal.errors[0]))) from refusal
    except LooksLikeCopy as copy:
        reason = phrase(
            "“%(job)s” already does this. With a second job, an account that is in both acts twice. Save it anyway?",
            job=copy.original,
        )
        raise Question("copy", reason) from copy
    warnings = adoption.adopt(answers.session, saved.job)
    if any(isinstance(each, recorded_commits.Unidentified) for each in warnings) and "repeat" not in confirmed:
        reason = phrase("The screens did not show who did the chore just now, so it may do it again. Save anyway?")
        raise Question("repeat", reason)
    return saved.job


def _list_name(answers: Answers) -> str:
    details = answers.details
    if details.get("list") != NEW_LIST:
        return details.get("list", "")
    return details.get("list_name", "").strip() or details.get("name", "").strip()


def _make_list(name: str, accounts: list[str]) -> None:
    # Added to a list that exists, they would also act in that list's other jobs.
    if AccountList.objects.filter(name=name).exists():
        raise UserError(phrase("There is already a list named “%(name)s”. Choose it, or give another name.", name=name))
    editing.put_rows(lists.list_called(name), accounts)


def _steps(answers: Answers) -> list[dict[str, Any]]:
    if not (answers.current and answers.complete_items):
        raise UserError(phrase("Add a chore or a value first."))
    start, current = answers.to_first_screen(), answers.current.keys
    chores = [item for item in answers.complete_items if item.kind == "chore"]
    # Values come last, so that they include what the chores earned.
    values = sorted((item for item in answers.complete_items if item.kind == "value"), key=lambda item: len(item.steps))
    if answers.has_one_account:
        steps = [step for chore in chores for step in (*start, _once(chore, identity=current))]
        reading = [*start, {"read_el": current | {"as": "account"}}] if values else []
        return [*steps, *reading, *_records(values, start, account="${account}")]
    visit = {
        "open": as_steps(answers.way_to_list),
        "el": answers.row,
        "current": current,
        "steps": [*map(_once, chores), *_records(values, start)],
    }
    return [*start, {"for_each_account": visit}]


def _once(chore: Item, **more: Any) -> dict[str, Any]:
    block: dict[str, Any] = {"name": chore.title, **more}
    if chore.often == "times":
        block["times"] = int(chore.amount)
    elif chore.often != "day":
        block["dedup"] = {"cooldown": f"{int(chore.amount)}h"} if chore.is_repeated else {"reset": chore.often}
    signs = {"verify": chore.pointed, "not_done": chore.not_done}
    block |= {key: sign.keys for key, sign in signs.items() if sign and not chore.is_repeated}
    block["steps"] = [
        {shown.type_name: shown.settings | {"commit": True}} if shown is chore.commit else shown.step
        for shown in chore.steps
    ]
    return {"once": block}


def _records(values: list[Item], start: list[dict[str, Any]], **more: Any) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    has_left_first_screen = False
    for value in values:
        record = {"name": value.title, **(value.pointed.keys if value.pointed else {}), **more}
        steps += [*start * has_left_first_screen, *as_steps(value.steps), {"record": record}]
        has_left_first_screen = bool(value.steps)
    return steps
