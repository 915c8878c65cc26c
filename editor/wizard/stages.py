"""Move the wizard from one question to another. Each move returns the steps that bring the phone there."""

from collections.abc import Mapping
from typing import Any, Literal

from core.phrases import UserError, phrase
from editor.wizard import building
from editor.wizard.answers import MOST_ITEMS, Answers, Item, Stage, as_steps

Steps = list[dict[str, Any]]


def take_fields(answers: Answers, fields: Mapping[str, str]) -> None:
    """Keep what was typed or chosen in the stage's form. It is checked when the person goes on."""
    if answers.stage is Stage.FINISH:
        answers.details |= fields
    elif answers.stage in (Stage.CHORE, Stage.VALUE):
        item, commit = answers.item, answers.item.commit
        item.name, item.often, item.amount = (
            fields.get(key, getattr(item, key)) for key in ("name", "often", "amount")
        )
        chosen = next((each for index, each in enumerate(item.steps) if str(index) == fields.get("commit")), commit)
        if chosen is not commit:
            for shown in item.steps:
                shown.is_commit = shown is chosen
            item.forget_signs()
            item.is_complete = False


def choose_app(answers: Answers, app: str) -> Answers:
    """Return the answers for this app. Those for another are dropped, but its taps still count."""
    if not app:
        raise UserError(phrase("Choose the app first."))
    return answers if app == answers.app else Answers(session=answers.session, app=app)


def go_on(answers: Answers) -> Steps:
    match answers.stage:
        case Stage.APP:
            return _enter(answers, Stage.CURRENT)
        case Stage.CURRENT if not answers.current:
            raise UserError(phrase("First click where the app shows who is signed in."))
        case Stage.CURRENT:
            steps = _enter(answers, Stage.WAY)
            return steps if answers.way_to_list else []
        case Stage.WAY:
            answers.stage, answers.has_one_account = Stage.ROW, False
        case Stage.ROW if not answers.rows:
            raise UserError(phrase("First click an account in the list."))
        case Stage.ROW:
            return _leave_accounts(answers)
        case Stage.CHORE:
            building.check_item(answers, answers.item)
            if commit := answers.item.commit:
                commit.is_commit = True
            # What lasts on the screen says nothing of a second time.
            return skip(answers) if answers.item.is_repeated else _enter(answers, Stage.SIGN)
        case Stage.SIGN | Stage.VALUE if not answers.item.pointed:
            raise UserError(phrase("First click it on the phone's screen."))
        case Stage.SIGN | Stage.VALUE:
            _complete_item(answers)
        case Stage.MORE if not answers.complete_items:
            raise UserError(phrase("Add a chore or a value first."))
        case Stage.MORE:
            answers.stage = Stage.FINISH
    return []


def skip(answers: Answers) -> Steps:
    """Go on without a list of accounts, or without a sign of done."""
    if answers.stage is Stage.WAY:
        answers.has_one_account = True
        return _leave_accounts(answers)
    if answers.stage in (Stage.CHORE, Stage.SIGN):
        answers.item.forget_signs()
        _complete_item(answers)
    return []


def go_back(answers: Answers) -> Steps:
    """Go to the question before. No answer is lost, and no chore is performed again."""
    complete = [index for index, item in enumerate(answers.items) if item.is_complete]
    match answers.stage:
        case Stage.MORE if complete:
            return edit_item(answers, complete[-1])
        case Stage.CHORE | Stage.VALUE if answers.at in complete[1:]:
            return edit_item(answers, complete[complete.index(answers.at) - 1])
        case Stage.CHORE | Stage.VALUE if complete and answers.at not in complete:
            return _enter(answers, Stage.MORE)
        case Stage.CHORE | Stage.VALUE | Stage.MORE:
            return _enter(answers, Stage.WAY if answers.has_one_account else Stage.ROW)
        case Stage.FINISH:
            return _enter(answers, Stage.MORE)
    stages = list(Stage)
    return _enter(answers, stages[max(stages.index(answers.stage) - 1, 0)])


def add_item(answers: Answers, kind: Literal["chore", "value"]) -> Steps:
    """Begin a chore or a value, or return to one that was left unfinished."""
    unfinished = [index for index, item in enumerate(answers.items) if item.kind == kind and not item.is_complete]
    if not unfinished:
        if len(answers.items) >= MOST_ITEMS:
            raise UserError(phrase("The wizard takes %(limit)s at most. Add more in the editor.", limit=MOST_ITEMS))
        answers.items.append(Item(kind=kind))
    return edit_item(answers, unfinished[0] if unfinished else len(answers.items) - 1)


def edit_item(answers: Answers, index: int) -> Steps:
    if index >= len(answers.items):
        return []
    answers.at = index
    return _enter(answers, Stage(answers.item.kind))


def remove(answers: Answers, index: int) -> Steps:
    """Take a step out of the stage's list, or an item out of the job. Nothing is undone on the phone."""
    if answers.stage is Stage.MORE:
        del answers.items[index : index + 1]
    elif answers.steps and index < len(answers.steps):
        was_commit = answers.steps.pop(index).is_commit
        if was_commit:
            answers.stage, answers.item.is_complete = Stage.CHORE, False
            answers.item.forget_signs()
    return []


def start_stage_again(answers: Answers) -> Steps:
    if answers.stage is Stage.SIGN or answers.steps is None:
        return []
    answers.steps.clear()
    if answers.stage is Stage.CURRENT:
        answers.current = None
    elif answers.stage is not Stage.WAY:
        answers.item.forget_signs()
        answers.item.is_complete = False
    return _enter(answers, answers.stage)


def _leave_accounts(answers: Answers) -> Steps:
    steps = _enter(answers, Stage.MORE) if answers.complete_items else add_item(answers, "chore")
    return steps or answers.to_first_screen()


def _complete_item(answers: Answers) -> None:
    building.check_item(answers, answers.item)
    answers.item.is_complete, answers.stage = True, Stage.MORE


def _enter(answers: Answers, stage: Stage) -> Steps:
    answers.stage = stage
    if stage is Stage.CURRENT:
        return answers.to_first_screen()
    if stage in (Stage.WAY, Stage.ROW):
        return [*answers.to_first_screen(), *as_steps(answers.way_to_list)]
    if answers.current and (stage is Stage.VALUE or (stage is Stage.CHORE and not answers.item.steps)):
        arrived = {"wait_el": {key: value for key, value in answers.current.keys.items() if key != "pattern"}}
        return [*answers.to_first_screen(), arrived, *as_steps(answers.item.steps)]
    return []
