"""Detect steps that could leak masked text. The model learns whether a step succeeded.

Selectors are matched against the masked screen, but readings and screenshots are the real ones.
"""

from core.secrets.scrubbing import has_mask
from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from jobs.steps.base import Step, nested_models, walk
from jobs.steps.call import Call
from jobs.steps.conditions import Condition

# Whether these match tells a hidden text letter by letter.
_PARTIAL = frozenset(("text_contains", "text_matches", "desc_contains", "label_matches", "xpath", "ocr", "image"))


def could_spell_out(screen: Screen, step: Step) -> bool:
    """Tell whether a step's result could reveal more of a hidden text than that one guess is right or wrong."""
    if not has_mask(screen.xml):
        return False
    # A person wrote or approved an action's steps, so only its arguments can be guesses.
    called = [node.step for node in walk(step.branches())] if isinstance(step, Call) and step.arguments else []
    shapes = [shape for each in (step, *called) for shape in nested_models(each)]
    selectors = [shape for shape in shapes if isinstance(shape, Selector)]
    named = {text for selector in selectors for key in ("text", "desc") for text in selector.any_of(key)}
    shown = {text for element in screen.elements for text in (element.text, element.desc)}
    return (
        len(named - shown) > 1
        or any(_PARTIAL.intersection(selector.criteria()) for selector in selectors)
        or any(isinstance(shape, Condition) and (shape.text or shape.read) for shape in shapes)
    )
