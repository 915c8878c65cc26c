"""Track a phone's windows and the transitions between them."""

from __future__ import annotations

import asyncio
import itertools
import random
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from simulator.screen import hierarchy, picture, system_ui, toolkits
from simulator.screen.demo_app import PACKAGE, DemoApp
from simulator.screen.hierarchy import SavedScreen
from simulator.screen.nodes import HEIGHT, WIDTH, Action, Entry, Node, Point, Windows, window
from simulator.screen.system_ui import CHOOSER, LAUNCHER, SYSTEM_UI, Keyguard, Popup

if TYPE_CHECKING:
    from simulator.phone import Phone

PREVIEW_SECONDS = 6


class Display:
    def __init__(self, phone: Phone, accounts: Sequence[str], signed_out: Sequence[str]) -> None:
        self._phone = phone
        self.natural_size: Point = (WIDTH, HEIGHT)
        self.rotation = 0
        self.on = True
        self.keyguard = Keyguard(phone.record)
        self.keyboard_shown = self.shade_open = False
        # What was put on the clipboard, and when. Android 13 shows it for a while, or until the next touch.
        self.clipboard_preview: tuple[str, float] | None = None
        # Whether lookups see the screen of the last dump, as they do when an app sends no accessibility events.
        self.stale_cache = False
        self.cached: Windows | None = None
        self.foreground = LAUNCHER
        self.settings_search = Entry()
        self.popups: list[Popup] = []
        self.saved: SavedScreen | None = None
        self.pids = itertools.count(2000)
        self.running: dict[str, int] = {}
        self._focus: Entry | None = None
        self._changes: dict[asyncio.TimerHandle, str] = {}
        # What varies the app's delays, and their sum so far.
        self.chance, self.app_seconds = random.Random(phone.serial), 0.0
        self.app = DemoApp(self, phone.world.backend, phone.serial, accounts, signed_out)
        # The demo app of each Android user that has it, and the user of the one that was opened last.
        self.copies, self.user = {0: self.app}, 0

    def add_copy(self, user: int, accounts: Sequence[str]) -> None:
        """Install the demo app for another Android user, with accounts of its own."""
        self.copies[user] = DemoApp(self, self._phone.world.backend, self._phone.serial, accounts, ())

    def offer_copies(self, screen: str | None = None) -> None:
        """Show MIUI's chooser between the copies of the demo app, in place of opening one."""
        choices = [partial(self.launch, PACKAGE, screen, user) for user in self.copies]
        self.popups.append(Popup("Choose an app", ["Demo"] * len(choices), CHOOSER, True, True, choices))

    @property
    def size(self) -> Point:
        width, height = self.natural_size
        return (height, width) if self.rotation % 2 else (width, height)

    def windows(self) -> Windows:
        size = self.size
        if self.keyguard.showing or not self.on:
            cover = self.keyguard.window(size) if self.keyguard.showing else window(SYSTEM_UI, size, [])
            return Windows([cover] if self.on else [], [cover], cover)
        if self.saved:
            stack, listed, active = self.saved.windows()
        else:
            active = self._foreground_window()
            bars = [system_ui.status_bar(size), *([system_ui.keyboard(size)] if self.keyboard_shown else [])]
            stack = [active, *bars]
            if self.foreground == PACKAGE and self.copies[self.user].toolkit == "hidden":
                active = toolkits.empty_root(PACKAGE)
            listed = [*bars, active]
        for popup in self.popups:
            cover = popup.window(size, partial(self.popups.remove, popup))
            stack = [*stack, cover]
            # Accessibility does not report what lies under a dialog, but does under an overlay.
            listed, active = ([cover], cover) if popup.modal else ([*listed, cover], active)
        if self.shade_open:
            active = system_ui.shade(size)
            stack, listed = [*stack, active], [active]
        if self.clipboard_preview and time.monotonic() - self.clipboard_preview[1] < PREVIEW_SECONDS:
            preview = system_ui.clipboard_preview(size, self.clipboard_preview[0])
            stack, listed = [*stack, preview], [preview, *listed]
        return Windows(stack, listed, active)

    def looked_up(self) -> Windows:
        """Return the windows that a lookup searches."""
        if not self.stale_cache:
            return self.windows()
        self.cached = self.cached or self.windows()
        return self.cached

    def show_toast(self, text: str) -> None:
        self._phone.toast = text

    def _foreground_window(self) -> Node:
        if self.foreground == PACKAGE:
            return self.copies[self.user].window()
        if self.foreground == LAUNCHER:
            return system_ui.launcher(self.size, partial(self.launch, PACKAGE))
        if self.foreground == system_ui.SETTINGS:
            return system_ui.settings(self.size, self.settings_search)
        return system_ui.plain_app(self.size, self.foreground)

    def dump(self, max_depth: int = 50, active_only: bool = False) -> str:
        windows = self.windows()
        return hierarchy.dump(
            [windows.active] if active_only else windows.listed, self.rotation, max_depth, self._phone.sdk
        )

    def screenshot(self, image_format: str = "PNG", quality: int = 80) -> bytes:
        return picture.render(self.windows().stack, self.size, image_format, quality)

    def show(self, xml: str | bytes | None) -> None:
        self._leave()
        if xml is not None:
            self.saved = SavedScreen(xml)
            self.rotation = self.saved.rotation
            width, height = self.saved.size
            self.natural_size = (height, width) if self.rotation % 2 else (width, height)
            self.foreground = self.saved.windows().active.package
            self._focus = next((node.entry for node in self.saved.fields if node.focused), None)

    def transition(self, change: Action, seconds: float | None = None, package: str = PACKAGE) -> None:
        """Apply a change after a delay. Until then the old screen stays, and takes taps."""
        seconds = self._varied(self._phone.costs.transition) if seconds is None else seconds
        if not seconds:
            change()
            return

        def finish() -> None:
            del self._changes[handle]
            change()

        handle = asyncio.get_running_loop().call_later(seconds, finish)
        self._changes[handle] = package

    def _varied(self, seconds: float) -> float:
        seconds *= 1 + self._phone.costs.jitter * self.chance.uniform(-1, 1)
        self.app_seconds += seconds
        return seconds

    @property
    def settles_in(self) -> float:
        now = asyncio.get_running_loop().time()
        return max((max(change.when() - now, 0.001) for change in self._changes), default=0)

    def launch(self, package: str, screen: str | None = None, user: int = 0) -> None:
        self._phone.record("launch", package, str(user or ""))
        costs, cold = self._phone.costs, package not in self.running
        if cold:
            self.running[package] = next(self.pids)

        def arrive() -> None:
            if (self.foreground, self.user) != (package, user):
                self._leave()
                self.foreground, self.user = package, user
            if screen:
                self.copies[user].open(screen)

        self.transition(arrive, max(self.settles_in, self._varied(costs.launch if cold else costs.transition)), package)

    def stop(self, package: str, user: int | None = None) -> None:
        """End an app for one Android user, or for all."""
        self._phone.record("stop", package, str(user or ""))
        self._end(package, user)

    def _end(self, package: str, user: int | None = None) -> None:
        self.running.pop(package, None)
        for change in [change for change, owner in self._changes.items() if owner == package]:
            change.cancel()
            del self._changes[change]
        if self.foreground == package and user in (None, self.user):
            self._leave()
        for owner, app in self.copies.items():
            if package == PACKAGE and user in (None, owner):
                app.restart()

    def go_home(self) -> None:
        if self.foreground != LAUNCHER:
            self.transition(self._leave, package=self.foreground)

    def _leave(self) -> None:
        self.foreground, self.saved, self.user = LAUNCHER, None, 0
        self.blur()

    def back(self) -> None:
        if self.shade_open:
            self.shade_open = False
        elif self.popups:
            if self.popups[-1].cancelable:
                self.popups.pop()
        elif self.keyboard_shown:
            self.keyboard_shown = False
        elif self.foreground != PACKAGE or not self.copies[self.user].back():
            self.go_home()

    @property
    def focus(self) -> Entry | None:
        """Return the text field that has the input focus."""
        if self.keyguard.showing:
            return self.keyguard.entry if self.keyguard.asking else None
        return self._focus if self.on and not any(popup.modal for popup in self.popups) else None

    def focus_on(self, entry: Entry) -> None:
        self.blur()
        self._focus, entry.focused, self.keyboard_shown = entry, True, not self.keyguard.showing

    def blur(self) -> None:
        if self._focus:
            self._focus.focused = self._focus.selected = False
        self._focus, self.keyboard_shown = None, False

    def power(self, on: bool) -> None:
        if on != self.on:
            self.on = on
            self._phone.record("screen_on" if on else "screen_off")
            if not on:
                self.keyguard.engage()

    def rotate(self, rotation: int) -> None:
        self.rotation = rotation
        self._phone.record("rotate", text=str(rotation))

    def boot(self) -> None:
        for package in list(self.running):
            self._end(package)
        self._leave()
        self.popups.clear()
        self.shade_open = False
        self.on = True
        self.keyguard.engage()
