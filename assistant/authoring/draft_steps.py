"""Turn an exploration's recorded steps into a job's: drop dead ends, and put `once` around each commit step."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import dropwhile, takewhile
from typing import Any

from django.db.models import Q

from assistant.agent import screen_listing
from assistant.models import Conversation
from assistant.safety import policy
from core.phrases import UserError, phrase
from devices.screen.dump import Screen
from editor.inspector import matching
from editor.models import RecordedStep, StepOutcome
from editor.recording import recorded_steps
from jobs.steps.apps import OpenApp
from jobs.steps.gestures import PressKey

_LAUNCHER = re.compile(r"launcher|^com\.miui\.home$")


def steps_of(conversation: Conversation, leave_out: Collection[int] = ()) -> list[Any]:
    """Turn the recorded steps that are worth keeping into a job's steps."""
    kept = worth_keeping(conversation, leave_out)
    commits = [index for index, recorded in enumerate(kept) if recorded.commit]
    steps = [as_step(recorded) for recorded in kept]
    for index in reversed(commits):
        first = _entry(kept, index, max((other for other in commits if other < index), default=-1) + 1)
        end = len(steps) if index == commits[-1] else index + 1 + len(list(takewhile(is_check, kept[index + 1 :])))
        block: dict[str, Any] = {"name": f"move {kept[index].number}"} if len(commits) > 1 else {}
        block |= {"identity": kept[index].identity} if kept[index].identity else {}
        steps[first:end] = [{"once": block | {"steps": steps[first:end]}}]
    return [*opening(kept[0]), *steps]


def opening(first: RecordedStep) -> list[Any]:
    """Return the step that opens the app, unless the first recorded step does."""
    app = recorded_steps.app_of(first.after if is_check(first) else first.before)
    if isinstance(recorded_steps.parse_step(first), OpenApp) or not app:
        return []
    return [{"open_app": {"package": app, "restart": True}}]


def is_check(recorded: RecordedStep) -> bool:
    return recorded_steps.parse_step(recorded).type_name in policy.WAITING


def is_back(recorded: RecordedStep) -> bool:
    step = recorded_steps.parse_step(recorded)
    return isinstance(step, PressKey) and step.key == "back"


def refuse_lost_checks(conversation: Conversation, steps: list[Any], leave_out: Collection[int]) -> None:
    """Refuse steps that lack a wait which the model performed, unless it has said to leave that out."""
    written = list(_mappings_in(steps))
    for recorded in performed(conversation, leave_out):
        ((kind, settings),) = json.loads(recorded.step).items()
        if kind in ("wait_el", "wait_gone") and not _is_on_the_launcher(recorded):
            wanted = {key: value for key, value in settings.items() if key in matching.KEYS}
            if not any(wanted.items() <= each.items() for each in written):
                reason = phrase(
                    "The draft lacks the check of move %(number)s, %(step)s. Write it in “steps”, or give its number "
                    "in “leave_out”.",
                    number=recorded.number,
                    step=recorded.step,
                )
                raise UserError(reason)


def _mappings_in(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, dict):
        yield data
    for value in data.values() if isinstance(data, dict) else data if isinstance(data, list) else []:
        yield from _mappings_in(value)


def blocks_in(steps: Any) -> Iterator[dict[str, Any]]:
    """Yield the settings of each block among steps as a file has them, in order."""
    for key, value in steps.items() if isinstance(steps, dict) else enumerate(steps if isinstance(steps, list) else []):
        if isinstance(value, dict) and (key == "once" or (key == "if_el" and "dedup" in value)):
            yield value
        else:
            yield from blocks_in(value)


def performed(conversation: Conversation, leave_out: Collection[int]) -> list[RecordedStep]:
    """List the steps that succeeded, and the commit steps that may have."""
    steps = conversation.steps.filter(device=conversation.device).exclude(number__in=leave_out)
    return list(steps.filter(Q(outcome=StepOutcome.DONE) | Q(commit=True, outcome=StepOutcome.UNKNOWN)))


def worth_keeping(conversation: Conversation, leave_out: Collection[int]) -> list[RecordedStep]:
    kept: list[RecordedStep] = []
    for recorded in performed(conversation, leave_out):
        kept.append(recorded)
        del kept[_dead_end(kept) :]
    if not kept:
        raise UserError(phrase("No step has been performed yet, so there is nothing to keep."))
    return list(dropwhile(_looks_for_the_app, kept)) or kept


def _looks_for_the_app(recorded: RecordedStep) -> bool:
    """Tell whether a step only looked for the app's icon. That differs on each phone, so the job opens the package."""
    step = recorded_steps.parse_step(recorded)
    if recorded.commit or isinstance(step, OpenApp) or step.branches():
        return False
    return (isinstance(step, PressKey) and step.key == "home") or _is_on_the_launcher(recorded)


def _is_on_the_launcher(recorded: RecordedStep) -> bool:
    # A wait for the app begins on the launcher, and ends in the app.
    return bool(_LAUNCHER.search(recorded_steps.app_of(recorded.after if is_check(recorded) else recorded.before)))


def _dead_end(kept: list[RecordedStep]) -> int:
    """Find the start of the detour that the last step came back from, or the end of the list if there is none.

    A detour only goes from screen to screen, and leaves by Back. Whatever changed a screen in place may have been the
    point of going there, and so may a check.
    """
    if is_back(kept[-1]):
        for index in reversed(range(len(kept))):
            recorded = kept[index]
            only_scrolls = recorded_steps.parse_step(recorded).type_name in ("swipe", "scroll_to")
            is_in_place = layout(recorded.before) == layout(recorded.after) and not only_scrolls
            if recorded.commit or is_check(recorded) or is_in_place:
                break
            if screen_listing.listing(recorded.before) == screen_listing.listing(kept[-1].after):
                return index
    return len(kept)


def layout(screen: Screen) -> set[tuple[str, str]]:
    app = recorded_steps.app_of(screen)
    return {(element.id, element.class_name) for element in screen.elements if element.package == app}


def _entry(kept: list[RecordedStep], commit: int, earliest: int) -> int:
    """Find where a block begins.

    At the typing that leads to its commit step, so that a finished account types nothing.
    """
    first, identity = commit, kept[commit].identity or {}
    who = recorded_steps.text_on(kept[commit].before, identity) if identity else None
    while who and first > earliest and recorded_steps.text_on(kept[first - 1].before, identity) == who:
        if not recorded_steps.parse_step(kept[first - 1]).type_name.endswith("_text"):
            break
        first -= 1
    return first


def as_step(recorded: RecordedStep) -> Any:
    ((kind, settings),) = json.loads(recorded.step).items()
    return {kind: recorded_steps.parse_step(recorded).to_data() | {"commit": True} if recorded.commit else settings}
