"""Turn an exploration on one account into a `for_each_account` step, with a named block for each chore."""

from collections.abc import Collection
from itertools import dropwhile, takewhile
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from assistant.authoring import draft_steps
from assistant.authoring.draft_steps import as_step, is_back, is_check
from assistant.models import Conversation
from core.phrases import UserError, phrase
from devices.screen import label_patterns, proposals
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from editor.inspector import matching, selector_repair
from editor.models import RecordedStep
from editor.recording import recorded_steps

LONGEST_NAME = 40


class Chore(BaseModel):
    model_config = ConfigDict(extra="forbid")

    move: int = Field(description="The number of its commit.")
    name: str = Field(min_length=1, max_length=LONGEST_NAME)
    verify: str = Field("", max_length=500)
    not_done: str = Field("", max_length=500)
    times: int = Field(1, description="How often in a period. Perform it only once.")
    dedup: dict[str, Any] = Field({}, description='Its own period: {"reset": "week"} or {"cooldown": "8h"}')


class Visit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    current: str = Field(max_length=500, description="The whole text that names the account on the first screen.")
    row: str = Field(max_length=500, description="The whole text of one account in the app's list of accounts.")
    record: dict[str, str] = Field(
        {}, max_length=20, description='Values to keep, by the whole text that showed: {"points": "120 points"}'
    )


def signs(verify: str, not_done: str) -> dict[str, Keys]:
    return {key: _sign(text) for key, text in (("verify", verify), ("not_done", not_done)) if text}


def _sign(text: str) -> Keys:
    pattern = label_patterns.for_sign(text)
    return {"text_matches": pattern} if pattern and "${" not in text else {"text": text}


def apply_chores(chores: list[Chore], blocks: dict[RecordedStep, Keys]) -> None:
    """Give each chore's settings to the block of its commit step."""
    by_move = {commit.number: block for commit, block in blocks.items()}
    for chore in chores:
        if (block := by_move.pop(chore.move, None)) is None:
            raise UserError(phrase("Move %(number)s is no chore's commit, or is given twice.", number=chore.move))
        block |= chore.model_dump(include={"name", "times", "dedup"}, exclude_defaults=True)
        block |= signs(chore.verify, chore.not_done)


def steps_of(conversation: Conversation, leave_out: Collection[int], visit: Visit, chores: list[Chore]) -> list[Any]:
    kept = draft_steps.worth_keeping(conversation, leave_out)
    app = _App(draft_steps.performed(conversation, leave_out), visit)
    lead_in = list(takewhile(lambda each: not app.starts_trip(each), kept))
    trips = app.trips(kept[len(lead_in) :])
    ways_to_values = {name: app.way_to(text) for name, text in visit.record.items()}
    blocks, rest = _blocks([trip for trip in trips if not app.only_switches(trip)])
    apply_chores(chores, blocks)
    # Values come last, so that they include what the chores earned.
    records = [
        step
        for name, way in sorted(ways_to_values.items(), key=lambda pair: len(pair[1]))
        for step in _record(name, way, *app.showing(visit.record[name]))
    ]
    on_the_way = [each for way in ways_to_values.values() for each in way]
    others = [as_step(each) for each in rest if each not in on_the_way]
    own = {"open": [*map(as_step, app.way_to_list)], "el": app.row, "current": app.current}
    steps = [*({"once": block} for block in blocks.values()), *records, *others]
    return [*draft_steps.opening(kept[0]), *map(as_step, lead_in), {"for_each_account": own | {"steps": steps}}]


class _App:
    """The app's first screen and its list of accounts, as the recorded screens show them."""

    def __init__(self, performed: list[RecordedStep], visit: Visit) -> None:
        self._performed = performed
        self._first_screen, account = self.showing(visit.current)
        pattern = label_patterns.for_account(account.label)
        self.current = proposals.for_reading(self._first_screen, account) | ({"pattern": pattern} if pattern else {})
        # The row of whoever is signed in may read as the first screen does.
        self.row = proposals.for_rows(*self.showing(visit.row, but_not=self.current))
        self._rows = matching.read(self.row)
        self.way_to_list = self.way_to(visit.row, but_not=self.current)

    def showing(self, text: str, but_not: Keys | None = None) -> tuple[Screen, Element]:
        """Find the first recorded screen with this text, and its element."""
        for screen in (screen for each in self._performed for screen in (each.before, each.after)):
            other = screen.find(matching.read(but_not)) if but_not else None
            for element in screen.elements:
                if element.label.split() == text.split() and element.label and element != other:
                    return screen, element
        reason = phrase("No move's screen showed “%(text)s”. Go to where it shows, and give its whole text.", text=text)
        raise UserError(reason)

    def way_to(self, text: str, but_not: Keys | None = None) -> list[RecordedStep]:
        """List the steps from the first screen to the one that showed a text."""
        screen = self.showing(text, but_not)[0]
        if self._is_first_screen(screen) and (not but_not or self._first_screen.find(self._rows)):
            return []
        for trip in self.trips(self._performed):
            for count, each in enumerate(trip, 1):
                if screen in (each.before, each.after):
                    way = trip[: count - (screen is each.before)]
                    return [step for step in [*way, *takewhile(is_check, trip[len(way) :])] if not step.commit]
        return []

    def trips(self, steps: list[RecordedStep]) -> list[list[RecordedStep]]:
        """Split steps wherever one begins on the first screen."""
        trips: list[list[RecordedStep]] = []
        for each in steps:
            if not trips or self.starts_trip(each):
                trips.append([])
            trips[-1].append(each)
        return trips

    def starts_trip(self, recorded: RecordedStep) -> bool:
        if is_check(recorded) or not self._is_first_screen(recorded.before):
            return False
        # A list of accounts that opens over the first screen leaves that in the dump.
        if recorded.before.find(self._rows) and not self._first_screen.find(self._rows):
            return False
        return recorded_steps.parse_step(recorded).type_name != "open_app"

    def only_switches(self, trip: list[RecordedStep]) -> bool:
        if any(each.commit for each in trip):
            return False
        if self.way_to_list:
            return any(each.after.find(self._rows) for each in trip)
        return recorded_steps.touched(trip[0]) in trip[0].before.find_all(self._rows)

    def _is_first_screen(self, screen: Screen) -> bool:
        one, other = draft_steps.layout(screen), draft_steps.layout(self._first_screen)
        return len(one & other) > len(one ^ other) and bool(recorded_steps.text_on(screen, self.current))


def _blocks(trips: list[list[RecordedStep]]) -> tuple[dict[RecordedStep, Keys], list[RecordedStep]]:
    """Build a block for each commit step, and return the steps that come after them all.

    A block starts from the first screen, since the chore before it may not be due. The visit finds its own way back.
    """
    blocks: dict[RecordedStep, Keys] = {}
    way: list[RecordedStep] = []
    for trip in trips:
        commits = [each for each in trip if each.commit]
        own: list[RecordedStep] = []
        for index, each in enumerate(trip):
            if not each.commit:
                way += [each] * (each not in own)
                continue
            later = trip[index + 1 :]
            own = [*_without_way_back(later)] if each is commits[-1] else [*takewhile(is_check, later)]
            steps = [*map(as_step, [*way, each, *own])]
            # The model may have done the same chore on a second account.
            if not any(block["steps"] == steps for block in blocks.values()):
                blocks[each] = {"name": _name(each, [block["name"] for block in blocks.values()]), "steps": steps}
        way = [] if commits else way
    return blocks, way


def _without_way_back(steps: list[RecordedStep]) -> list[RecordedStep]:
    return list(dropwhile(is_back, reversed(steps)))[::-1]


def _name(commit: RecordedStep, taken: list[str]) -> str:
    element = recorded_steps.touched(commit)
    label = " ".join(element.label.split())[:LONGEST_NAME] if element else ""
    return label if label and label not in taken else f"move {commit.number}"


def _record(name: str, way: list[RecordedStep], screen: Screen, element: Element) -> list[Any]:
    backs = [{"press_key": "back"} for each in way if draft_steps.layout(each.before) != draft_steps.layout(each.after)]
    return [*map(as_step, way), {"record": {"name": name} | selector_repair.for_value(screen, element)}, *backs]
