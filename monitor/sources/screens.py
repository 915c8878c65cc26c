"""Read records from a phone's screen. A record's fields all come from one dump, so they can't be of two posts."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from core import clock
from core.db import executor
from core.phrases import Phrase, UserError, phrase, verbatim
from devices.screen.dump import Bounds, Element, Screen, blur
from devices.screen.selectors import Selector
from jobs.runner.context import Context
from jobs.steps import misses
from jobs.steps.base import Missed, Skipped, StepFailed
from monitor import task_editing
from monitor.ingest import blindness, dates, platforms, task_runs
from monitor.ingest.records import Item, Reader
from monitor.models import Target
from monitor.models.content import CREATOR_METRICS
from monitor.models.task import Mode
from monitor.sources import phones

if TYPE_CHECKING:
    from monitor.steps import ReadComments, ReadListStep, ReadPost, ReadPosts, ReadProfile, ReadStep

# What a row's fields say, with "" for those that it does not show.
Line = dict[str, str]
IS_REPLY = "is_reply"


class ScreenReader:
    """The reader through which one step adds records to a monitor run."""

    def __init__(self, context: Context, task_name: str | None) -> None:
        self._context = context
        with _errors_fail_the_step():
            self._run = executor.call(phones.get_or_start_run, context.run.job_id, task_name)
        self._task = self._run.task
        self._now = executor.call(lambda: clock.now().astimezone(clock.zone()))
        self._faults: dict[str, Phrase] = {}

    def targets(self) -> list[Target]:
        return executor.call(task_editing.enabled_targets, self._run)

    def read_post(self, step: "ReadPost") -> str:
        line = self._only_line(step)
        with _errors_fail_the_step():
            line = self._keyed_post(step, line)
        self._store(step, "post", [line])
        return line["post_id"]

    def read_posts(self, step: "ReadPosts") -> int:
        lines = self._list(step, step.limit or self._task.window_size, "post_id", self._keyed_post)
        self._store(step, "post", lines)
        return len(lines)

    def read_comments(self, step: "ReadComments") -> int:
        if not (limit := step.limit or self._run.comment_limit):
            raise Skipped(phrase("The task collects no comments."))
        post_id, parent = self._context.fill(step.post), ""
        lines = self._list(step, limit, "comment_id", self._keyed_comment)
        for line in lines:
            line |= {"post_id": post_id, "parent_id": parent if line.get(IS_REPLY) else ""}
            parent = parent if line.get(IS_REPLY) else line["comment_id"]
        self._store(step, "comment", lines)
        return len(lines)

    def read_profile(self, step: "ReadProfile") -> Phrase:
        line = self._only_line(step)
        no_count = {"fans": ""} if line.keys().isdisjoint(CREATOR_METRICS) else {}
        self._store(step, "profile", [line | no_count | {"creator_id": line[step.key[0]]}])
        return verbatim(", ".join(f"{name} = {text or '—'}" for name, text in line.items()))

    def _only_line(self, step: "ReadStep") -> Line:
        """Read one record. Wait for every field, since counts load late, but in the end require only the key."""
        context, line = self._context, {}

        def is_whole() -> bool:
            line.update(self._lines(step, context.phone.screen(), [None])[0])
            return all(line.values())

        context.popups.search(lambda seconds: context.wait_until(is_whole, seconds), step.wait_seconds)
        for name in step.key:
            if not line[name]:
                raise self._key_missed(step, name)
        return line

    def _list(self, step: "ReadListStep", limit: int, id_field: str, keyed: Callable[..., Line]) -> list[Line]:
        context = self._context
        context.find(step.row, step.wait_seconds)
        found: dict[str, Line] = {}
        unseen = list(step.key)
        if "max_swipes" not in step.model_fields_set:
            step = step.model_copy(update={"max_swipes": step.max_swipes + 3 * limit})
        for _swipes in step.pages(context, step):
            screen = context.phone.screen()
            rows = sorted(screen.find_all(context.select(step.row)), key=lambda row: (row.bounds.top, row.bounds.left))
            for line in self._lines(step, screen, [row.bounds for row in rows]):
                unseen = [name for name in unseen if not line[name]]
                # A row that the list's edge cuts off shows the rest on the next page.
                if not all(line[name] for name in step.key):
                    continue
                try:
                    line = keyed(step, line)
                except UserError as problem:
                    self._faults[str(problem)] = phrase("A row was skipped: %(why)s", why=problem.phrase)
                    continue
                earlier = found.setdefault(line[id_field], line)
                earlier |= {name: text for name, text in line.items() if text}
            # One more than is wanted shows that the last is whole.
            if len(found) + len(self._faults) > limit:
                break
        if unseen:
            raise self._key_missed(step, unseen[0])
        if not found:
            raise misses.with_screen(
                context, next(iter(self._faults.values()), phrase("No row shows all the fields of the key."))
            )
        return list(found.values())[:limit]

    def _lines(self, step: "ReadStep", screen: Screen, areas: list[Bounds] | list[None]) -> list[Line]:
        context = self._context
        lines: list[Line] = [{} for _area in areas]
        for name, source in step.read.sources().items():
            if source.value is not None:
                lines = [line | {name: context.fill(source.value).strip()} for line in lines]
                continue
            elements = screen.find_all(context.select(source))
            if any(element.blurred for element in elements):  # A dump shows an emoji as two dots.
                exact = {(each.bounds, blur(each.label)): each for each in context.find_all(source, 0)}
                elements = [exact[key] for each in elements if (key := (each.bounds, blur(each.label))) in exact]
            for line, area in zip(lines, areas, strict=True):
                texts = (context.reader.text_in(source, element) for element in _within(area, elements))
                line[name] = next(filter(None, texts), "").strip()
        if reply := getattr(step, "reply", None):  # Only comments have it.
            marks = screen.find_all(context.select(reply))
            for line, area in zip(lines, areas, strict=True):
                line[IS_REPLY] = "yes" if _within(area, marks) else ""
        return lines

    def _keyed_post(self, step: "ReadStep", line: Line) -> Line:
        if "post_id" in step.key:
            return line
        if line.get("url") and (found := platforms.references(line["url"], self._task.platform, Mode.POST)):
            line = line | {"url": found[0].link}
            if "url" in step.key:
                return line | {"post_id": found[0].key}
        return line | {"post_id": self._key(step, line)}

    def _keyed_comment(self, step: "ReadStep", line: Line) -> Line:
        return line if "comment_id" in step.key else line | {"comment_id": self._key(step, line)}

    def _key(self, step: "ReadStep", line: Line) -> str:
        return derive_key({name: line[name] for name in step.key}, self._now)

    def _store(self, step: "ReadStep", kind: str, lines: list[Line]) -> None:
        """Store the lines. If a count can't be read any more, then fail, so that its selector can be repaired."""
        counts = {f"{kind}.{name}": name for name in step.read.sources() if f"{kind}.{name}" in blindness.NAMES}
        # An app may show no number for 0, as it does for most comments, but hardly for every count of every post.
        shows_none = kind != "comment" and not any(line[name] for line in lines for name in counts.values())

        def store() -> list[str]:
            reader = Reader(self._task.platform, lambda number: phrase("Row %(number)s of the screen", number=number))
            timed = ({**line, "observed_at": self._now.isoformat()} for line in lines)
            items: list[Item] = [*self._faults.values(), *reader.items(enumerate(timed, 1))]
            return task_runs.store_screen(self._run.pk, self._task.pk, items, list(counts) if shows_none else [])

        with _errors_fail_the_step():
            blind_to = executor.call(store)
        if name := next((name for name in blind_to if name in counts), None):
            source = step.read.sources()[counts[name]]
            shown = Selector.__str__(source.fill(self._context.scrubbed_value_of))
            reason = phrase("%(count)s: %(selector)s gives no count.", count=blindness.NAMES[name], selector=shown)
            raise misses.with_screen(self._context, reason, source)

    def _key_missed(self, step: "ReadStep", field: str) -> Missed:
        reason = phrase("The key's %(field)s is not on the screen.", field=field)
        return misses.with_screen(self._context, reason, step.read.sources()[field])


def _within(area: Bounds | None, elements: list[Element]) -> list[Element]:
    return [element for element in elements if area is None or area.contains(*element.center)]


def derive_key(fields: Line, now: datetime) -> str:
    """Hash fields into an id, for something whose screen shows none."""
    parts = {name: " ".join(unicodedata.normalize("NFC", fields[name]).split()) for name in sorted(fields)}
    if text := parts.get("published_at"):
        if dates.is_vague(text):
            raise UserError(phrase("“%(text)s” is no fixed date, so it can't be part of a key.", text=text[:60]))
        # By its day, because today's "today" is tomorrow's "yesterday".
        parts["published_at"] = str((dates.parse(text, now) or now).astimezone(now.tzinfo).date())
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@contextmanager
def _errors_fail_the_step() -> Iterator[None]:
    try:
        yield
    except UserError as problem:
        raise StepFailed(problem.phrase) from problem
