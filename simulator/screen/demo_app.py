"""Simulate the demo app: accounts with daily and weekly chores, a feed, and screens to try each kind of step on."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from simulator.records import Checkin, Log
from simulator.screen import toolkits
from simulator.screen.nodes import FULL, HEIGHT, WIDTH, Action, Entry, Node, Rect, widget, window

if TYPE_CHECKING:
    from simulator.screen.display import Display

PACKAGE = "com.example.demo"
LIST = Rect(0, 240, WIDTH, HEIGHT)
LIKES = ("1.2万", "356", "5.3w", "1,024", "8", "2.5k", "10万+")
POINTS = {"check-in": 10, "reward": 50, "water": 1, "collect": 5}


class Backend:
    """The app's server, which all phones share. It counts every chore, repeats included."""

    def __init__(self, today: Callable[[], date], limit: int) -> None:
        self.today = today
        self.checkins: Log[Checkin] = Log(limit)
        self._done: set[tuple[str, date]] = set()
        # How often each account has done each chore, by account and chore.
        self.chores: Counter[tuple[str, str]] = Counter()
        self._rewarded: set[tuple[str, date]] = set()

    def check_in(self, account: str, serial: str, note: str) -> None:
        day = self.today()
        self._done.add((account, day))
        self.checkins.add(Checkin(account, serial, note, day))
        self.do_chore(account, "check-in")

    def do_chore(self, account: str, chore: str) -> None:
        self.chores[account, chore] += 1
        if chore == "reward":
            self._rewarded.add((account, self._monday()))

    def has_reward(self, account: str) -> bool:
        return (account, self._monday()) in self._rewarded

    def points(self, account: str) -> int:
        return 100 + sum(points * self.chores[account, chore] for chore, points in POINTS.items())

    def _monday(self) -> date:
        return self.today() - timedelta(days=self.today().weekday())

    def has_checked_in(self, account: str) -> bool:
        return (account, self.today()) in self._done


@dataclass
class Post:
    title: str
    date: str
    likes: str
    liked: bool = False
    saved: bool = False


def sample_posts(count: int = 30) -> list[Post]:
    newest = date(2025, 6, 30)
    return [Post(f"Post {n + 1}", str(newest - timedelta(days=n)), LIKES[n % len(LIKES)]) for n in range(count)]


def row(top: int, left: int = 60, right: int = 1020) -> Rect:
    return Rect(left, top, right, top + 120)


def title(text: str) -> Node:
    return widget("TextView", "title", row(100), text)


def _grouped(number: str) -> str:
    digits = re.sub(r"\D", "", number)
    return " ".join(filter(None, (digits[:3], digits[3:7], digits[7:11])))


class DemoApp:
    SCREENS = ("home", "accounts", "sign_in", "rewards", "feed", "profile", "settings", "canvas", "form")

    def __init__(
        self, display: Display, backend: Backend, serial: str, accounts: Sequence[str], signed_out: Sequence[str]
    ) -> None:
        self._display, self._backend, self._serial = display, backend, serial
        self.signed_out = set(signed_out)
        self.accounts = list(dict.fromkeys([*accounts, *signed_out]))
        self.account = next((account for account in self.accounts if account not in self.signed_out), "")
        self.posts = sample_posts()
        # Short ids of elements to leave out, as after an update of the app.
        self.hidden: set[str] = set()
        # The rows of the list of accounts, as each row's account and label. Apps order, mark and mask them.
        self.account_rows: Callable[[], list[tuple[str, str]]] = lambda: [(each, each) for each in self.accounts]
        self.toolkit: toolkits.Toolkit = "views"
        self.clear_settings()
        self.restart()

    def clear_settings(self) -> None:
        self.switches = {"notifications": False, "dark_mode": False}
        self.nickname, self.password = Entry(), Entry()

    def restart(self) -> None:
        self.note = Entry()
        self.form = {
            "mobile": Entry(filter=_grouped),
            "amount": Entry(filter=lambda text: re.sub(r"\D", "", text)),
            "pasted": Entry(accepts=("paste", "keys")),
            "pin": Entry(accepts=("keys",)),
            "sealed": Entry(accepts=()),
        }
        self.code: list[Entry] = []
        for _ in range(6):
            self.code.insert(0, Entry(filter=lambda text: text[:1], next=next(iter(self.code), None)))
        self.zoom, self.dropped, self.score = 1.0, False, 0
        self._stack = ["home"]
        self._scrolled = 0

    @property
    def screen(self) -> str:
        return "sign_in" if self._stack == ["home"] and not self._signed_in else self._stack[-1]

    @property
    def _signed_in(self) -> bool:
        return bool(self.account) and self.account not in self.signed_out

    def open(self, screen: str) -> None:
        """Show a screen at once, with home behind it."""
        self._stack = ["home"] if screen == "home" else ["home", screen]
        self._scrolled = 0
        self._display.blur()

    def screen_for(self, link: str) -> str | None:
        parts = urlsplit(link)
        return parts.netloc if parts.scheme == "demo" and parts.netloc in self.SCREENS else None

    def back(self) -> bool:
        """Go back one screen. Returns False if that would leave the app."""
        if len(self._stack) == 1:
            return False
        self._go("home")
        return True

    def window(self) -> Node:
        root = window(PACKAGE, self._display.size, getattr(self, f"_{self.screen}")())
        if self.hidden:
            for node in root.walk():
                node.visible = node.resource_id.removeprefix(f"{PACKAGE}:id/") not in self.hidden
        toolkits.restyle(root, self.toolkit)
        return root

    def _go(self, screen: str) -> None:
        self._display.transition(partial(self.open, screen))

    def _link(self, name: str, bounds: Rect, text: str, screen: str) -> Node:
        return widget("Button", name, bounds, text, on_tap=partial(self._go, screen))

    def _list(self, name: str, count: int, height: int, item: Callable[[int, int], Node]) -> Node:
        """Build a list that, like a RecyclerView, holds only the rows on the screen, cut off at its edges."""
        furthest = max(0, count * height - LIST.height)

        def scroll(pixels: int) -> None:
            self._scrolled = max(0, min(furthest, self._scrolled + pixels * HEIGHT // self._display.size[1]))

        shown = range(self._scrolled // height, min(count, (self._scrolled + LIST.height - 1) // height + 1))
        rows = [item(number, LIST.top + number * height - self._scrolled) for number in shown]
        for node in [node for each in rows for node in each.walk()]:
            node.bounds = node.bounds._replace(
                top=max(node.bounds.top, LIST.top), bottom=min(node.bounds.bottom, LIST.bottom)
            )
            node.visible = node.bounds.height > 0
        kind = "androidx.recyclerview.widget.RecyclerView"
        return widget(kind, name, LIST, children=rows, on_scroll=scroll if furthest else None)

    def _home(self) -> list[Node]:
        done = self._backend.has_checked_in(self.account)
        return [
            title("Demo"),
            widget("TextView", "account_id", row(260, right=560), f"ID: {self.account}"),
            self._link("switch_account", row(260, left=580), "Switch account", "accounts"),
            widget("EditText", "note", row(420), entry=self.note),
            widget("Button", "checkin", row(580), "Check in", on_tap=self._check_in),
            widget("TextView", "status", row(740), "Checked in today" if done else "Not checked in yet"),
            self._link("open_feed", row(900, right=520), "Feed", "feed"),
            self._link("open_settings", row(900, left=560), "Settings", "settings"),
            self._link("open_profile", row(1060, right=520), "Profile", "profile"),
            self._link("open_canvas", row(1060, left=560), "Game", "canvas"),
            self._chore("water", row(1220, right=520), "Water", "water", "Watered"),
            self._chore("collect", row(1220, left=560), "Collect", "collect", "Collected"),
            self._link("open_rewards", row(1380, right=520), "Rewards", "rewards"),
            widget("TextView", "points", row(1380, left=560), f"{self._backend.points(self.account)} pts"),
        ]

    def _rewards(self) -> list[Node]:
        status = "Reward claimed" if self._backend.has_reward(self.account) else "Reward waiting"
        return [
            title("Weekly reward"),
            self._chore("claim_reward", row(420), "Claim", "reward", "You got 50 points"),
            widget("TextView", "reward_status", row(580), status),
        ]

    def _chore(self, name: str, bounds: Rect, text: str, chore: str, toast: str) -> Node:
        def do() -> None:
            self._backend.do_chore(self.account, chore)
            self._display.show_toast(toast)

        return widget("Button", name, bounds, text, on_tap=do)

    def _check_in(self) -> None:
        self._backend.check_in(self.account, self._serial, self.note.text)
        self._display.show_toast("Checked in")

    def _accounts(self) -> list[Node]:
        rows = self.account_rows()

        def account_row(number: int, top: int) -> Node:
            account, label = rows[number]
            choose = partial(self._choose, account)
            return widget("TextView", "account_row", row(top), label, on_tap=choose, selected=account == self.account)

        return [title("Accounts"), self._list("account_list", len(rows), 140, account_row)]

    def _choose(self, account: str) -> None:
        if account in self.signed_out:
            self._go("sign_in")
        else:
            self.account, self.note = account, Entry()
            self._go("home")

    def _sign_in(self) -> list[Node]:
        return [
            title("Sign in"),
            widget("TextView", "sign_in_message", row(420), "Your session has expired"),
            widget("Button", "sign_in", row(580), "Sign in"),
            self._link("switch_account", row(740), "Switch account", "accounts"),
        ]

    def _feed(self) -> list[Node]:
        return [title("Feed"), self._list("feed", len(self.posts) + 1, 320, self._post)]

    def _post(self, number: int, top: int) -> Node:
        if number == len(self.posts):
            return widget("TextView", "feed_end", Rect(60, top, 1020, top + 320), "No more posts")
        post = self.posts[number]
        like: Action = partial(setattr, post, "liked", True)
        parts = [
            widget("TextView", "post_title", row(top + 20), post.title),
            widget("TextView", "post_date", row(top + 170, right=420), post.date),
            widget("TextView", "post_likes", row(top + 170, 440, 720), post.likes),
            widget("Button", "like", row(top + 170, 760, 1000), "Liked" if post.liked else "Like", on_tap=like),
        ]
        save = partial(setattr, post, "saved", True)
        bounds = Rect(0, top, WIDTH, top + 320)
        return widget(
            "LinearLayout", "post", bounds, children=parts, clickable=True, on_double_tap=like, on_long_press=save
        )

    def _profile(self) -> list[Node]:
        nodes = [title("Profile"), widget("TextView", "profile_name", row(260), f"User {self.account} 🌱")]
        for column, (label, count) in enumerate([("Following", "128"), ("Followers", "1.5万"), ("Likes", "5.3w")]):
            left = 60 + column * 320
            nodes.append(widget("TextView", f"{label.lower()}_count", row(420, left, left + 300), count))
            nodes.append(widget("TextView", f"{label.lower()}_label", row(540, left, left + 300), label))
        return nodes

    def _settings(self) -> list[Node]:
        def toggle(kind: str, name: str, top: int, text: str) -> Node:
            on = self.switches[name]
            flip = partial(self.switches.update, {name: not on})
            return widget(kind, name, row(top), text, checkable=True, checked=on, on_tap=flip)

        def drop(dragged: Node) -> None:
            self.dropped = dragged.resource_id.endswith("/drag_source")

        def pinch(factor: float) -> None:
            self.zoom *= factor

        dropped = "Dropped" if self.dropped else "Drop here"
        zoom = f"Zoom {self.zoom:.0%}"
        return [
            title("Settings"),
            toggle("CheckBox", "notifications", 240, "Notifications"),
            toggle("Switch", "dark_mode", 380, "Dark mode"),
            widget("EditText", "nickname", row(520), entry=self.nickname, hint="Nickname"),
            widget("EditText", "password", row(660), entry=self.password, password=True),
            widget("Button", "delete_account", row(800), "Delete account", enabled=False),
            widget("TextView", "ticker", row(940), f"Tick {int(time.monotonic() * 20)}"),
            widget("TextView", "drag_source", row(1100, right=400), "Drag me", color="#fde68a"),
            widget("TextView", "drop_target", row(1100, left=680), dropped, color="#bbf7d0", on_drop=drop),
            widget("TextView", "pinch_target", Rect(60, 1280, 1020, 1860), zoom, color="#e0e7ff", on_pinch=pinch),
        ]

    def _form(self) -> list[Node]:
        nodes = [title("Form")]
        for place, (name, entry) in enumerate(self.form.items()):
            is_password = name in ("pin", "sealed")
            nodes.append(
                widget("EditText", name, row(240 + place * 140), entry=entry, hint=name.title(), password=is_password)
            )
        for place, box in enumerate(self.code):
            nodes.append(
                widget("EditText", f"box{place + 1}", row(960, 60 + place * 160, 200 + place * 160), entry=box)
            )
        return [*nodes, widget("Button", "submit", row(1500), "Submit")]

    def _canvas(self) -> list[Node]:
        score = partial(setattr, self, "score", self.score + 1)
        painted = [
            widget("TextView", "", row(400, left=340), "Daily reward", painted=True),
            widget("TextView", "", row(560, left=340), f"Score {self.score}", painted=True),
            widget("Button", "play", Rect(340, 1100, 740, 1260), "PLAY", painted=True, color="#dc2626", on_tap=score),
        ]
        return [widget("android.view.SurfaceView", "", FULL, children=painted, color="#fef3c7")]
