"""Confirm the prompts with which some makers hold up an install. Only their installers are ever tapped."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from core.phrases import phrase
from devices.driver.errors import InstallRefused, PhoneError
from devices.driver.phone import Phone
from devices.screen.elements import Element

# Most installs end sooner, and looking at the screen starts a server on the phone.
PROMPT_AFTER_SECONDS = 3.0
PROMPT_EVERY_SECONDS = 1.5
MOST_PROMPTS = 5

_INSTALLERS = re.compile(
    r"com\.(android|google\.android|miui|oppo|coloros|oplus|vivo|bbk|huawei|hihonor|samsung\.android)"
    r"\.(packageinstaller|securitycenter|safecenter|appdetail|account|usercenter)"
)
_GO_ON = re.compile(r"((继续|繼續|重新)?安[装裝]|install|continue installing)\s*([(（].*)?", re.IGNORECASE)
# vivo's button is dead until this box is ticked.
_TICK_FIRST = re.compile("已了解.*(风险|检测)")
_ASKS_PASSWORD = re.compile("密[码碼]|验证身份|password|passwd", re.IGNORECASE)


def prompt_watcher(phone: Phone) -> Callable[[], None]:
    """Return a callback for the wait during an install, which now and then looks for a prompt and confirms it."""
    next_check, taps = time.monotonic() + PROMPT_AFTER_SECONDS, 0

    def check() -> None:
        nonlocal next_check, taps
        phone.checkpoint()
        if time.monotonic() < next_check or taps >= MOST_PROMPTS:
            return
        shown = []
        with suppress(PhoneError):
            shown = [each for each in phone.screen().elements if _INSTALLERS.fullmatch(each.package)]
        if button := answer_to(shown):
            taps += 1
            with suppress(PhoneError):
                phone.tap(*button.center)
        next_check = time.monotonic() + PROMPT_EVERY_SECONDS

    return check


def answer_to(prompt: Sequence[Element]) -> Element | None:
    """Choose the element to tap next. A warning whose button says to ignore a risk is left to a person."""
    if asking := next((each for each in prompt if _ASKS_PASSWORD.search(f"{each.label} {each.short_id}")), None):
        reason = phrase(
            "The phone asks for a password: “%(prompt)s”. Turn off install verification in its settings, "
            "or install by hand.",
            prompt=asking.label[:100] or asking.short_id,
        )
        raise InstallRefused(reason)
    unticked = (each for each in prompt if "checkable" in each.states and "checked" not in each.states)
    buttons = [each for each in prompt if _GO_ON.fullmatch(each.label) and "enabled" in each.states]
    # A dialog's title may have the same word as its button, and comes before it.
    last = max(buttons, key=lambda each: each.position or 0, default=None)
    return next((each for each in unticked if _TICK_FIRST.match(each.label)), last)
