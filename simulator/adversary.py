"""Make the demo app misbehave, from a seed: late screens, overlays, paged lists and misleading labels."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from simulator.screen.demo_app import LIST, PACKAGE, DemoApp, row, title
from simulator.screen.nodes import FULL, Entry, Node, Rect, widget

if TYPE_CHECKING:
    from simulator.phone import Phone

PAGE_ROWS, ROW_HEIGHT = 14, 140
# For each moment, its troubles, with the least and most seconds that each lasts.
TROUBLES: dict[str, dict[str, tuple[float, float]]] = {
    "screen": {"late screen": (0.2, 3), "advert": (0.5, 4), "notification": (0.5, 3), "disabled buttons": (0.3, 3)},
    "list": {"late rows": (0.3, 3), "rows in two batches": (0.1, 0.6)},
    "page": {"late page": (0.5, 4)},
    "switch": {
        "old label": (0.2, 2),
        "old status": (0.2, 2),
        "status not loaded": (0.2, 2),
        "late session": (0.3, 1.5),
    },
    "tap": {"late confirmation": (0.5, 8), "ignored tap": (0, 0)},
}
# The screen says one thing and the server has another, for good. No tool could know.
LIES = ("false confirmation", "no confirmation")


@dataclass
class Adversary:
    """The settings and tallies that a world's phones share. `rate` is the chance of a trouble at each moment."""

    seed: int
    rate: float = 0.05
    lie_rate: float = 0.002
    # The trouble that a moment has every time, with its seconds, in place of one by chance.
    always: dict[str, tuple[str, float]] = field(default_factory=dict)
    met: Counter[str] = field(default_factory=Counter)
    lied_about: set[tuple[str, date]] = field(default_factory=set)
    # The short ids that an update of the app has changed.
    renamed: dict[str, str] = field(default_factory=dict)
    # What the screens say of an account, where that is not what the server has, and until when.
    shown: dict[tuple[str, date], tuple[bool, float]] = field(default_factory=dict)

    def take_over(self, phone: Phone) -> AdversarialApp:
        """Replace a phone's demo app."""
        phone.app = phone.display.app = phone.display.copies[0] = app = AdversarialApp(self, phone)
        return app


class AdversarialApp(DemoApp):
    def __init__(self, adversary: Adversary, phone: Phone) -> None:
        self._adversary, self._phone = adversary, phone
        self._chance = random.Random(f"{adversary.seed}:{phone.serial}")
        # How an account is written on this phone, and whether its label has points that a check-in raises.
        self.spell: Callable[[str], str] = str
        self.has_points = False
        # How many accounts the list starts with, and whether a spinner shows while it loads more.
        self.first_page_rows, self.has_spinner = PAGE_ROWS, True
        # If set, it decides when the session follows a chosen account's label.
        self.has_switched: Callable[[], bool] | None = None
        super().__init__(phone.display, phone.world.backend, phone.serial, phone.app.accounts, ())
        self.account = self._chosen = phone.app.account

    def restart(self) -> None:
        super().restart()
        self._until: dict[str, float] = {}
        self._chosen = self._previous = self.account
        self._more_rows = 0

    def window(self) -> Node:
        if self.has_switched and self.account != self._chosen and self.has_switched():
            self.account = self._chosen
        return super().window()

    def _begin_trouble(self, moment: str) -> tuple[str, float]:
        """Begin one of the moment's troubles, by chance. Returns its name and its length."""
        if moment in self._adversary.always:
            name, seconds = self._adversary.always[moment]
        elif self._chance.random() < self._adversary.rate:
            name, span = self._chance.choice(list(TROUBLES[moment].items()))
            seconds = self._chance.uniform(*span)
        else:
            return "", 0
        self._adversary.met[name] += 1
        self._until[name] = time.monotonic() + seconds
        return name, seconds

    def _has(self, trouble: str) -> bool:
        return time.monotonic() < self._until.get(trouble, 0)

    def _go(self, screen: str) -> None:
        def arrive() -> None:
            self.open(screen)
            self._more_rows = 0
            self._until.pop("loading", None)
            if screen == "accounts":
                self._begin_trouble("list")

        name, seconds = self._begin_trouble("screen")
        self._display.transition(arrive, seconds if name == "late screen" else None)

    def _decorate(self, nodes: list[Node]) -> list[Node]:
        """Apply the update and the covers to a screen."""
        for node in (each for top in nodes for each in top.walk()):
            node.resource_id = self._adversary.renamed.get(node.resource_id, node.resource_id)
            node.enabled = not (node.clickable and self._has("disabled buttons"))
        if self._has("notification"):
            nodes.append(widget("TextView", "cover", Rect(0, 70, 1080, 720), "New message", clickable=True))
        if self._has("advert"):
            skip = widget(
                "TextView", "skip", Rect(880, 90, 1060, 170), "Skip", on_tap=partial(self._until.pop, "advert", 0)
            )
            nodes += [widget("ImageView", "cover", FULL, clickable=True), skip]
        return nodes

    def _shows_done(self, account: str) -> bool:
        is_done, until = self._adversary.shown.get((account, self._backend.today()), (False, 0))
        return is_done if time.monotonic() < until else self._backend.has_checked_in(account)

    def _home(self) -> list[Node]:
        is_old = self._has("old label")
        named = self._previous if is_old else self._chosen
        is_done = self._shows_done(self._previous if is_old or self._has("old status") else self.account)
        points = f" · {120 + 5 * is_done} pts" if self.has_points else ""
        texts = {
            "account_id": f"ID: {self.spell(named)}{points}",
            "status": "Checked in today" if is_done and not self._has("status not loaded") else "Not checked in yet",
        }
        nodes = super()._home()
        for node in nodes:
            node.text = texts.get(node.resource_id, node.text)
        return self._decorate(nodes)

    def _accounts(self) -> list[Node]:
        if "loading" in self._until and not self._has("loading"):
            del self._until["loading"]
            self._more_rows += PAGE_ROWS
        loaded = self.first_page_rows + self._more_rows
        count = min(loaded, len(self.accounts))
        count = 0 if self._has("late rows") else (count + 1) // 2 if self._has("rows in two batches") else count

        def account_row(number: int, top: int) -> Node:
            account = self.accounts[number]
            return widget(
                "TextView", "account_row", row(top), self.spell(account), on_tap=partial(self._choose, account)
            )

        nodes = [title("Accounts"), self._list("account_list", count, ROW_HEIGHT, account_row)]
        if count == loaded < len(self.accounts) and self._scrolled >= count * ROW_HEIGHT - LIST.height:
            if "loading" not in self._until:
                self._until["loading"] = time.monotonic() + (self._begin_trouble("page")[1] or 0.1)
            if self.has_spinner:
                nodes.append(widget("ProgressBar", "loading", Rect(500, 1840, 580, 1920)))
        return self._decorate(nodes)

    def _choose(self, account: str) -> None:
        self._previous, self._chosen, self.note = self.account, account, Entry()
        name, seconds = self._begin_trouble("switch")
        if not self.has_switched:
            switch = partial(setattr, self, "account", account)
            self._display.transition(switch, seconds if name == "late session" else 0, PACKAGE)
        self._go("home")

    def _check_in(self) -> None:
        adversary, key = self._adversary, (self.account, self._backend.today())
        name, seconds = self._begin_trouble("tap")
        if self._chance.random() < adversary.lie_rate and not self._shows_done(self.account):
            adversary.met[name := self._chance.choice(LIES)] += 1
            adversary.lied_about.add(key)
            seconds = 86_400
        if name != "ignored tap" and not self._shows_done(self.account):
            adversary.shown[key] = name == "false confirmation", time.monotonic() + seconds
        if name not in ("ignored tap", "false confirmation"):
            self._backend.check_in(self.account, self._serial, self.note.text)
