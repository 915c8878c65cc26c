"""Make one phone's demo app slow or ambiguous, as real apps are. Call these before a run starts."""

from collections.abc import Callable

from simulator.adversary import AdversarialApp, Adversary
from simulator.phone import Phone
from simulator.screen.nodes import Node


def change_window(phone: Phone, change: Callable[[Node], object]) -> None:
    """Let `change` alter each window that the app draws."""
    draw = phone.app.window

    def changed() -> Node:
        change(root := draw())
        return root

    phone.app.window = changed  # type: ignore[method-assign]


def relabel(phone: Phone, short_id: str, text_of: Callable[[str], str]) -> None:
    """Replace the text of every element with this id."""

    def change(root: Node) -> None:
        for node in root.walk():
            if node.resource_id.endswith(f"/{short_id}"):
                node.text = text_of(node.text)

    change_window(phone, change)


def confirm_late(phone: Phone, seconds: float) -> None:
    """Show a check-in only so long after it happened."""
    _take_over(phone, tap=("late confirmation", seconds))


def switch_late(phone: Phone, has_switched: Callable[[], bool]) -> None:
    """Show a chosen account's name at once, but keep the earlier one's session until `has_switched` says so."""
    _take_over(phone).has_switched = has_switched


def load_accounts_late(phone: Phone, at_first: int, seconds: float, *, spinner: bool) -> None:
    """List only the first accounts, and the next page so long after the list was scrolled to its end. Each time."""
    app = _take_over(phone, page=("late page", seconds))
    app.first_page_rows, app.has_spinner = at_first, spinner


def _take_over(phone: Phone, **always: tuple[str, float]) -> AdversarialApp:
    return Adversary(seed=0, rate=0, lie_rate=0, always=always).take_over(phone)
