"""Hold what a person has shown the wizard so far. The browser keeps it between requests, and through a reload."""

import uuid
from enum import StrEnum
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from devices.screen.proposals import Keys

MOST_STEPS = 50
MOST_ITEMS = 20
_TOUCHES = ("click_el", "tap", "long_press")


class Stage(StrEnum):
    APP = "app"
    CURRENT = "current"
    WAY = "way"
    ROW = "row"
    CHORE = "chore"
    SIGN = "sign"
    MORE = "more"
    VALUE = "value"
    FINISH = "finish"


class ShownStep(BaseModel):
    """One tap, swipe, key or text. `label` is what its element said."""

    step: dict[str, Keys] = Field(min_length=1, max_length=1)
    label: str = ""
    is_commit: bool = False
    is_on_field: bool = False

    @property
    def type_name(self) -> str:
        return next(iter(self.step))

    @property
    def settings(self) -> Keys:
        return self.step[self.type_name]

    @property
    def words(self) -> str:
        match self.type_name:
            case "swipe":
                return _("Swipe")
            case "press_key":
                return _("Press the Back key") if self.settings.get("key") == "back" else _("Press the Enter key")
            case "input_text":
                return _("Type “%(text)s”") % {"text": self.settings.get("value")}
            case "long_press":
                return _("Hold “%(label)s”") % {"label": self.label} if self.label else _("Hold a place on the screen")
        return _("Tap “%(label)s”") % {"label": self.label} if self.label else _("Tap a place on the screen")


class Pointed(BaseModel):
    """A selector, and the text that it found."""

    keys: Keys
    text: str


class Item(BaseModel):
    """A chore, or a value to keep. The steps of both begin at the app's first screen."""

    kind: Literal["chore", "value"]
    name: str = ""
    steps: list[ShownStep] = []
    is_complete: bool = False
    # A `reset`, or "times" or "cooldown" with their `amount`, as it was typed.
    often: str = "day"
    amount: str = ""
    # A chore's sign of done, or the value.
    pointed: Pointed | None = None
    not_done: Pointed | None = None
    showed_before: bool = False

    @property
    def commit(self) -> ShownStep | None:
        """The step that must happen once: the one that was chosen, or else the last touch."""
        chosen = [shown for shown in self.steps if shown.is_commit]
        touches = [shown for shown in self.steps if shown.type_name in _TOUCHES]
        return next(reversed(chosen or touches or self.steps), None)

    @property
    def title(self) -> str:
        by_default = self.commit.label if self.kind == "chore" and self.commit else ""
        return self.name.strip() or by_default

    @property
    def is_repeated(self) -> bool:
        return self.often in ("times", "cooldown")

    def forget_signs(self) -> None:
        self.pointed, self.not_done, self.showed_before = None, None, False


class Answers(BaseModel):
    # Ties the taps that were really sent to the job, once it is saved.
    session: str = Field(default_factory=lambda: uuid.uuid4().hex, pattern="^[0-9a-f]{32}$")
    stage: Stage = Stage.APP
    app: str = ""
    # The steps from opening the app to the screen that shows who is signed in, which is then the first screen.
    lead_in: list[ShownStep] = []
    current: Pointed | None = None
    has_one_account: bool = False
    way_to_list: list[ShownStep] = []
    row: Keys | None = None
    # By the label of each row: its account, or "" where only a switch will tell.
    rows: dict[str, str] = {}
    items: list[Item] = []
    # The position of the item that is being shown.
    at: int = Field(default=0, ge=0)
    # The last stage's fields, as they were typed.
    details: dict[str, str] = {}

    @property
    def item(self) -> Item:
        if self.at >= len(self.items):
            self.at = len(self.items)
            self.items.append(Item(kind="value" if self.stage is Stage.VALUE else "chore"))
        return self.items[self.at]

    @property
    def complete_items(self) -> list[Item]:
        return [item for item in self.items if item.is_complete]

    @property
    def steps(self) -> list[ShownStep] | None:
        """The steps that a tap is added to in this stage, or None if it takes no taps."""
        if self.stage in (Stage.CHORE, Stage.SIGN, Stage.VALUE):
            return self.item.steps
        return {Stage.CURRENT: self.lead_in, Stage.WAY: self.way_to_list}.get(self.stage)

    @property
    def accounts(self) -> list[str]:
        """The accounts that were seen, in the list or signed in."""
        listed = [] if self.has_one_account else self.rows.values()
        return [account for account in dict.fromkeys([*listed, self.current.text if self.current else ""]) if account]

    @property
    def needs_a_list(self) -> bool:
        """Whether the job keeps values, which are stored with a list's accounts."""
        return any(item.kind == "value" for item in self.complete_items)

    @property
    def knows_every_row(self) -> bool:
        return bool(self.rows) and all(self.rows.values()) and not self.has_one_account

    def to_first_screen(self) -> list[dict[str, Any]]:
        return [{"open_app": {"package": self.app, "restart": True}}, *as_steps(self.lead_in)]


def as_steps(shown: list[ShownStep]) -> list[dict[str, Any]]:
    return [each.step for each in shown]
