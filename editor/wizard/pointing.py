"""Turn a click on the phone's screen into an answer, with the selectors that the inspector proposes."""

from typing import Any

from core import placeholders
from core.phrases import UserError, phrase
from core.secrets.scrubbing import has_mask
from dedup import identities
from devices.screen import label_patterns, proposals
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from editor.inspector import matching, selector_repair
from editor.models import RecordedStep
from editor.recording import recorded_steps
from editor.trials import trying
from editor.trials.performing import LONGEST_VARIABLE
from editor.wizard.answers import MOST_STEPS, Answers, Item, Pointed, ShownStep, Stage
from jobs.runner import account_rows

LONGEST_LABEL = 40
# Divides the rows' labels in the variable that collects them.
_BETWEEN_ROWS = "␞"


def point(answers: Answers, screen: Screen, element: Element) -> list[dict[str, Any]]:
    """Take an element as the stage's answer. Returns the steps that find out more, whose trial goes to `take_rows`."""
    if answers.stage is Stage.CURRENT:
        answers.current = _account(screen, element)
    elif answers.stage is Stage.ROW:
        answers.row, answers.rows = proposals.for_rows(screen, element), {}
        collect = {"set_var": {"as": "rows", "value": f"${{rows}}${{row}}{_BETWEEN_ROWS}"}}
        loop = {"for_each": {"el": answers.row, "as": "row", "steps": [collect]}}
        return [{"set_var": {"as": "rows", "value": _BETWEEN_ROWS}}, loop]
    elif answers.stage is Stage.SIGN:
        _take_sign(answers.item, screen, element, _screen_before(answers))
    elif answers.stage is Stage.VALUE:
        answers.item.pointed = _value(screen, element)
    return []


def take_rows(answers: Answers, trial_id: int) -> None:
    """Read the whole list from the trial that went through it, and work out its accounts as a run will."""
    collected = trying.find(trial_id).variables.get("rows", "")
    if len(collected) >= LONGEST_VARIABLE:
        raise UserError(phrase("That list is too long for a list of accounts. Click the account's name or number."))
    if not (labels := [label for label in collected.split(_BETWEEN_ROWS) if label.strip()]):
        raise UserError(phrase("Those rows have no text. Click the account's name or number in a row."))
    found = account_rows.match_rows(labels, {answers.current.text: ""} if answers.current else {}, {})
    answers.rows = {label: found.get(label, "") for label in labels}


def add_step(answers: Answers, step: dict[str, Keys], screen: Screen | None, element: Element | None) -> None:
    if (steps := answers.steps) is None:
        raise UserError(phrase("The phone takes no taps at this question."))
    if len(steps) >= MOST_STEPS:
        raise UserError(phrase("The wizard takes %(limit)s at most. Add more in the editor.", limit=MOST_STEPS))
    if element and "password" in element.states:
        raise UserError(phrase("That field is for a password. Add it later in the editor, as a secret."))
    parts = [element, *screen.within(element)] if screen and element else []
    label = "" if element and element.is_field else next((part.label for part in parts if part.label), "")
    label = label or (element.hint or element.short_id if element else "")
    steps.append(ShownStep(step=step, label=_shortened(label), is_on_field=bool(element and element.is_field)))


def typing_step(answers: Answers, text: str) -> dict[str, Keys]:
    """Build the step that fills in the field which was tapped last."""
    last = answers.steps[-1] if answers.steps else None
    if not (last and last.is_on_field and last.type_name == "click_el"):
        raise UserError(phrase("Click the field first."))
    if not text or placeholders.names(text):
        raise UserError(phrase("Type some plain text. Variables can be added later in the editor."))
    return {"input_text": last.settings | {"value": text}}


def chore_under(answers: Answers, screen: Screen, element: Element) -> Item | None:
    """Find the chore whose one-time tap a touch on this element would send again."""
    for item in answers.items:
        for shown in item.steps:
            if shown.is_commit and shown.settings.keys() & set(matching.KEYS):
                found = screen.find_all(matching.read(shown.settings))
                if any(each.bounds.contains(*element.center) for each in found):
                    return item
    return None


def _account(screen: Screen, element: Element) -> Pointed:
    keys = _reading(screen, element)
    if pattern := label_patterns.for_account(element.label):
        keys["pattern"] = pattern
    return Pointed(keys=keys, text=identities.normalise(selector_repair.read(keys, element)))


def _value(screen: Screen, element: Element) -> Pointed:
    text = selector_repair.read(_reading(screen, element), element)
    return Pointed(keys=selector_repair.for_value(screen, element), text=_shortened(text))


def _reading(screen: Screen, element: Element) -> Keys:
    if has_mask(element.label) or "password" in element.states:
        raise UserError(phrase("That text is hidden, because it is a secret. Click another."))
    return proposals.for_reading(screen, element)


def _take_sign(item: Item, screen: Screen, element: Element, before: Screen | None) -> None:
    """Take the sign of done, and as its opposite what stood in its place before the tap."""
    element = next((each for each in (element, *screen.within(element)) if _says_something(each)), element)
    if not _says_something(element):
        raise UserError(phrase("That element has no text to read. Click the text itself."))
    item.forget_signs()
    item.pointed = Pointed(keys=proposals.for_sign(screen, element), text=_shortened(element.label))
    if before is None:
        return
    item.showed_before = bool(before.find(matching.read(item.pointed.keys)))
    earlier = before.find(matching.read(proposals.for_reading(screen, element)))
    if earlier and _says_something(earlier) and not item.showed_before:
        opposite = proposals.for_sign(before, earlier)
        # On another screen, the same place holds something else, such as that screen's title.
        if _is_same_screen(before, screen) and not screen.find(matching.read(opposite)):
            item.not_done = Pointed(keys=opposite, text=_shortened(earlier.label))


def _is_same_screen(one: Screen, other: Screen) -> bool:
    ids, others = ({element.id for element in screen.app_elements} for screen in (one, other))
    return len(ids & others) > len(ids ^ others)


def _screen_before(answers: Answers) -> Screen | None:
    """Find the screen from just before the chore's one-time tap, if that was really sent."""
    if not (commit := answers.item.commit):
        return None
    step = recorded_steps.read(commit.step)[0].steps[0]
    sent = RecordedStep.objects.from_editor().sent().filter(session=answers.session).reverse()[:MOST_STEPS]
    return next((recorded.before for recorded in sent if recorded_steps.performed(recorded, step)), None)


def _says_something(element: Element) -> bool:
    return bool(element.label.strip()) or "checkable" in element.states


def _shortened(label: str) -> str:
    return " ".join(label.split())[:LONGEST_LABEL]
