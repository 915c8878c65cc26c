"""List what a model may do unasked. It is an allow-list, so a step type that is added later needs approval."""

import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from assistant import preferences
from assistant.safety import leak_check
from core import placeholders
from core.phrases import Phrase, phrase
from devices.screen.dump import Screen
from jobs.spec import variables
from jobs.spec.job import JobSpec
from jobs.steps.apps import AppStep
from jobs.steps.base import Step
from jobs.steps.gestures import PressKey

INPUT = (
    *("click_el", "tap", "double_tap", "long_press", "swipe", "drag", "pinch", "scroll_to", "press_key"),
    *("input_text", "type_text", "clear_text", "hide_keyboard", "open_app", "stop_app"),
)
WAITING = ("wait", "wait_el", "wait_gone", "wait_still")
# Never performed alone: what they read would reach the model without the masking that a screen gets.
ONLY_IN_JOBS = (
    *("read_el", "assert", "screenshot", "set_var", "pick", "once", "mark_done", "record"),
    *("if", "if_el", "for_each", "for_each_account", "loop", "while", "retry", "group", "break", "end", "call"),
)
ALLOWED = frozenset((*INPUT, *WAITING, *ONLY_IN_JOBS, "unlock", "rotate", "screen_off"))
_WAYS_OUT = ("back", "home")
# A launcher, Xiaomi's for one, uninstalls by a dialog of its own.
_WIPES = re.compile(
    r"uninstall|卸载|卸載|解除安裝|(clear|delete) (all |app )?(data|storage)|清除(全部|所有|应用)?数据", re.I
)
LONGEST_BUTTON = 40


def concerns(spec: JobSpec) -> Iterator[Phrase]:
    """List the reasons why the steps need approval, including nested ones, those of actions and of the clean-up."""
    names = placeholders.names(json.dumps(spec.to_data(), ensure_ascii=False))
    for step in (node.step for node in spec.nodes):
        names |= step.uses()
        if step.type_name not in ALLOWED:
            yield phrase("It has a “%(type)s” step.", type=step.type_name)
        elif isinstance(step, AppStep) and (placeholders.names(step.package) or _guarded([step.package])):
            yield phrase("It opens or stops %(app)s, which may be able to install or wipe apps.", app=step.package)
    for name in sorted(names - set(variables.BUILT_IN)):
        if variables.is_stored(name):
            yield phrase("It uses the stored value %(name)s.", name=name)


def concerns_on(screen: Screen, step: Step) -> Iterator[Phrase]:
    """List the reasons that depend on the screen.

    In a store or the phone's settings, a tap installs or wipes an app.
    """
    if leak_check.could_spell_out(screen, step):
        yield phrase("The screen shows a password or a secret, and this step could spell it out.")
    leaves = isinstance(step, AppStep) or (isinstance(step, PressKey) and step.key in _WAYS_OUT)
    if not leaves and step.type_name not in WAITING:
        for app in _guarded(element.package for element in screen.elements):
            yield phrase("It acts in %(app)s, which may be able to install or wipe apps.", app=app)
        for label in (element.label for element in screen.elements if len(element.label) <= LONGEST_BUTTON):
            if _WIPES.match(label):
                yield phrase("The screen offers “%(label)s”, which may wipe an app.", label=label)


def _guarded(packages: Iterable[str]) -> list[str]:
    patterns = [pattern.lower() for pattern in preferences.GUARDED_APPS.get()]
    return sorted(name for name in set(packages) if any(fnmatchcase(name.lower(), each) for each in patterns))
