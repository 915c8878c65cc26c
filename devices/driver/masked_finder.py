"""Match selectors against a screen without its secrets, so that whether one matches says nothing about them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from core.secrets.vault import scrub
from devices.driver.finder import Finder, Found, Plan
from devices.driver.phone import Phone
from devices.driver.rpc import Call
from devices.screen.dump import Element, Screen
from devices.screen.selectors import Selector


@contextmanager
def masking(phone: Phone, public_text: Callable[[Element], str]) -> Iterator[None]:
    """Have the phone match by `public_text`. What it finds keeps its true text, which typing and the ledger need."""
    own, phone.finder = phone.finder, _MaskedFinder(phone, public_text)
    try:
        yield
    finally:
        phone.finder = own


class _MaskedFinder(Finder):
    def __init__(self, phone: Phone, public_text: Callable[[Element], str]) -> None:
        super().__init__(phone.session, phone.screenshot)
        self.toasts, self._public_text = phone.finder.toasts, public_text

    def matches(
        self, selector: Selector, limit: int | None = None, dumped: Screen | None = None
    ) -> tuple[list[Element], Screen | None]:
        elements, screen = super().matches(selector, limit, dumped)
        # A toast, or a line in a screenshot, is not masked. With a secret in it, it does not count.
        return [each for each in elements if screen or scrub(each.text) == each.text], screen

    def first_calls(self, selector: Selector) -> list[Call]:
        """Read nothing ahead: how long the phone waits would tell whether the true text matches."""
        return []

    def _first(
        self, selector: Selector, plan: Plan, also: Sequence[Call] | None = None, **options: Any
    ) -> Found | None:
        """Never ask the phone, which would answer from the true text."""
        elements, screen = self.matches(selector, limit=1)
        return Found(elements[0], screen) if elements else None

    def _on_dump(
        self, selector: Selector, limit: int | None = None, dumped: Screen | None = None
    ) -> tuple[list[Element], Screen]:
        screen = super()._on_dump(selector, limit, dumped)[1]
        true = {each.position or 0: each for each in screen.elements}
        masked = screen.with_labels({at: (self._public_text(each), scrub(each.desc)) for at, each in true.items()})
        return [true[each.position or 0] for each in masked.find_all(selector)[:limit]], screen
