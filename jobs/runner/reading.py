"""Read text from the screen. An identity is never read from the screen as it was before the last tap."""

from contextlib import suppress
from typing import TYPE_CHECKING

import regex

from core import placeholders
from core.phrases import phrase
from core.secrets import scrubbing
from core.text import visible_text
from core.worker import timeouts
from dedup.identities import canonical
from devices.screen.dump import Element
from jobs.steps.base import Missed, StepFailed
from jobs.steps.targets import Reading
from jobs.steps.texts import number_in, search, spell_number

if TYPE_CHECKING:
    from jobs.runner.context import Context

# An old screen stays up while the next one loads. An identity that a tap left unchanged is believed after this long.
SETTLE_SECONDS = 5.0
POLL_SECONDS = 0.1


class Reader:
    def __init__(self, context: "Context") -> None:
        self._context = context
        self._before_input: dict[int, str] = {}
        self._last_read: dict[int, tuple[str, float]] = {}
        self.input_at, self._opening = 0.0, ""

    def read(self, reading: Reading, timeout: float) -> str:
        if not self._is_identity(reading):
            return self._read_value(reading, self._context.find(reading, timeout).label)
        deadline, old = timeouts.now() + timeout, self._old_texts(reading)
        while True:
            element, now = self._context.find(reading, timeout), timeouts.now()
            is_of_another_app = self._opening not in ("", element.package)
            is_unchanged = canonical(element.label) in old
            is_old = (is_unchanged or is_of_another_app) and now - self.input_at < SETTLE_SECONDS
            # A label that has yet to be filled in would pass for unreadable, on which `if_el` acts.
            is_loading = now < deadline and not visible_text(self.text_in(reading, element) or "").strip()
            if not (is_old or is_loading):
                self._last_read[id(reading)] = (element.label, now)
                return self._value_in(reading, element.label)
            self._context.sleep(POLL_SECONDS)

    def _old_texts(self, reading: Reading) -> set[str]:
        """Return the text from before the last input, and the previous account.

        A page may come back with that one on it.
        """
        text, read_at = self._last_read.get(id(reading), (None, 0))
        # With items, one account is read again and again.
        has_items = any(block.has_items for block in self._context.spec.blocks)
        old = (self._before_input.pop(id(reading), None), None if has_items or read_at > self.input_at else text)
        return {canonical(each) for each in old if each is not None}

    def peek(self, reading: Reading) -> str | None:
        """Read without waiting. Return None if the text is not there."""
        with suppress(Missed):
            if element := self._context.try_find(reading, 0):
                return self._read_value(reading, element.label)
        return None

    def text_in(self, reading: Reading, element: Element) -> str | None:
        """Return what `reading` takes from an element that has been found, or None if its pattern does not match."""
        with suppress(Missed):
            return self._value_in(reading, element.label)
        return None

    def note_identities(self) -> None:
        """Remember the identities on the screen. Call it just before input is sent."""
        self._before_input = {}
        for reading in self._context.spec.identity_readings:
            with suppress(StepFailed):  # Its selector may use a variable that is set later.
                if element := self._context.try_find(reading, 0):
                    self._before_input[id(reading)] = element.label

    def input_sent(self, opening: str = "", *, ago: float = 0) -> None:
        """Note the time of an input. `opening` is the app that it asked to come to the front, if any."""
        self.input_at, self._opening = timeouts.now() - ago, opening

    def forget(self) -> None:
        """Drop what was read from the screen, which somebody else may have changed since."""
        self._before_input, self._last_read = {}, {}
        self.input_sent()

    def noted(self, reading: Reading) -> str | None:
        """Return what `note_identities` last found, if the element was showing."""
        with suppress(Missed, KeyError):
            return self._value_in(reading, self._before_input[id(reading)])
        return None

    def _value_in(self, reading: Reading, text: str) -> str:
        part = self._matching_part(reading, text)
        return spell_number(number_in(part)) if reading.number else part

    def _matching_part(self, reading: Reading, text: str) -> str:
        if reading.pattern is None:
            return text
        pattern = placeholders.fill(reading.pattern, self._context.value_of, regex.escape)
        try:
            raw, clean = (search(pattern, spelling) for spelling in (text, visible_text(text)))
        except TimeoutError:
            reason = phrase("The regular expression %(pattern)s takes too long. Simplify it.", pattern=reading.pattern)
            raise StepFailed(reason) from None
        # An invisible mark must neither defeat the pattern nor cut its match short.
        match = raw if clean is None or (raw is not None and visible_text(raw) == clean) else clean
        if match is None:
            raise Missed(phrase("“%(text)s” does not match %(pattern)s.", text=text, pattern=reading.pattern))
        return match

    def _read_value(self, reading: Reading, text: str) -> str:
        """Take a reading's value. If its pattern cuts that out of a secret, it is masked from now on as well."""
        value = self._value_in(reading, text)
        if reading.pattern and value in text and value not in scrubbing.hide(text) and not self._is_identity(reading):
            scrubbing.remember(value)
        return value

    def _is_identity(self, reading: Reading) -> bool:
        return any(reading is each for each in self._context.spec.identity_readings)
