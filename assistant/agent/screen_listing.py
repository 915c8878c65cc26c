"""Render a screen as a short numbered list of what can be touched or read."""

import json
from dataclasses import dataclass

from core.phrases import UserError, phrase
from core.secrets.vault import scrub
from devices.screen.dump import Element, Screen
from editor.recording.recorded_steps import app_of
from jobs.runner.artifacts import public_text

LONGEST_LABEL = 80
MOST_LINES = 400
_ABILITIES = {"clickable": "tap", "checkable": "tap", "long-clickable": "hold", "scrollable": "scroll"}


@dataclass(frozen=True)
class Line:
    element: Element
    label: str

    def __str__(self) -> str:
        element, states = self.element, self.element.states
        # As a JSON string, a label can't begin a line of its own and pass for another element or a tool's words.
        label = json.dumps(_shortened(self.label), ensure_ascii=False) if self.label else ""
        name = "".join(element.short_id.split())[:LONGEST_LABEL] if is_actionable(element) or not label else ""
        marks = [
            ("on" if "checked" in states else "off") if "checkable" in states else "",
            "selected" if "selected" in states else "",
            "password" if "password" in states else "",
            "disabled" if is_actionable(element) and "enabled" not in states else "",
        ]
        return " ".join(filter(None, [_ability(element), label, name and f"#{name}", *marks]))


def is_actionable(element: Element) -> bool:
    return bool(_ability(element))


def lines(screen: Screen) -> list[Line]:
    """List the elements in the dump's order. A button with no label of its own takes that of the one text in it."""
    shown = sorted(screen.elements, key=lambda element: element.position or 0)
    labels = {element.position: _label(element) for element in shown}
    for element in shown:
        if _ability(element) == "tap" and not labels[element.position]:
            inner = [each for each in screen.within(element) if labels[each.position] or is_actionable(each)]
            if len(inner) == 1 and not is_actionable(inner[0]):
                labels[element.position], labels[inner[0].position] = labels[inner[0].position], ""
    return [Line(each, labels[each.position]) for each in shown if labels[each.position] or is_actionable(each)]


def listing(screen: Screen) -> str:
    found = lines(screen)
    rows = [f"{number} {line}" for number, line in enumerate(found[:MOST_LINES], 1)]
    more = [f"and {len(found) - MOST_LINES} more"] if len(found) > MOST_LINES else []
    return "\n".join([f"App: {app_of(screen)}", *(rows or ["No elements."]), *more])


def numbered(screen: Screen, number: int) -> Element:
    found = lines(screen)
    if not 1 <= number <= len(found):
        raise UserError(phrase("The last screen that you were shown has no element %(number)s.", number=number))
    return found[number - 1].element


def _ability(element: Element) -> str:
    if "EditText" in element.class_name:
        return "field"
    return next((word for state, word in _ABILITIES.items() if state in element.states), "")


def _label(element: Element) -> str:
    return " ".join((public_text(element) or scrub(element.desc or element.hint)).split())


def _shortened(label: str) -> str:
    return label if len(label) <= LONGEST_LABEL else f"{label[:LONGEST_LABEL]}…"
