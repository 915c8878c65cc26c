"""Read what a person types in a pop-up rule: the words on the screen, or a selector as a job file has it."""

import math
import re
from typing import Any

import yaml

from core.phrases import UserError, phrase
from devices.screen.selectors import Selector
from jobs.spec import document, parsing
from jobs.spec.errors import InvalidJob
from jobs.spec.types import SpecModel
from jobs.steps.targets import SomeElement

_SELECTOR_START = re.compile(r"\s*([{｛]|[a-z_]+\s*[:：])")
# As in "Skip 5", "跳过(3s)" and "5s | 跳过".
COUNTDOWN = r"[\s|(（]*\d{1,3}\s*[sS秒]?[\s|)）]*"


class _Typed(SpecModel):
    el: SomeElement


def popup_selector(typed: str) -> Selector:
    """Read how a pop-up is known. Words are any part of a text or a description."""
    if _SELECTOR_START.match(typed):
        return _read(typed)
    return Selector(text_contains=typed, fallbacks=(Selector(desc_contains=typed),))


def button_selector(typed: str) -> Selector:
    """Read which button to tap. Words are its whole label but for a countdown, since 允许 is a part of 不允许."""
    if _SELECTOR_START.match(typed):
        return _read(typed)
    words = re.escape(typed)
    counting = Selector(label_matches=f"{COUNTDOWN}{words}|{words}{COUNTDOWN}")
    return Selector(text=typed, fallbacks=(Selector(desc=typed), counting))


def are_plain_words(text: str) -> bool:
    return not _SELECTOR_START.match(text)


def write(selector: dict[str, Any]) -> str:
    return yaml.safe_dump(
        selector, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
    ).strip()


def _read(typed: str) -> Selector:
    try:
        data = document.read(typed).data
        if not isinstance(data, dict):
            raise UserError(phrase("Write a selector as {text_contains: Skip}, with a plain colon and a space."))
        return parsing.validate(_Typed, document.from_data({"el": data})).el
    except InvalidJob as error:
        raise UserError(error.errors[0].reason) from error
