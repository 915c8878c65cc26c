"""Combine any number of alerts into a few messages of a given size. What has no room is counted, not dropped."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

from django.utils.translation import gettext as _

from core.phrases import Phrase
from notify.escaping import escape_phrase, for_chat
from notify.events import event_label
from notify.models import Notice, Severity

MAX_PARTS = 8
MAX_LINKS = 3
FOLD_FROM = 5
BULLET = "• "
AFTER_A_SEPARATOR = re.compile(r"(?<=, )|(?<=; )|(?<=[、，；。])")


@dataclass(frozen=True)
class Layout:
    capacity: int
    title: str
    note: str = ""
    panel_address: str = ""
    list_path: str = ""

    def link(self, path: str) -> str:
        """Make a path absolute.

        A bare path is of no use in a chat, so it is "" while the panel's address is unknown.
        """
        return urljoin(self.panel_address, path) if self.panel_address and path else ""


def size(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode()) - 2


def compose(notices: Sequence[Notice], layout: Layout) -> list[str]:
    """Write the messages in the active language. Each starts with a line that can serve as its subject."""
    by_event: dict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        by_event[notice.event].append(notice)
    # The rare events go first, so that a flood of one kind can't push out the one alert that matters.
    groups = sorted(by_event.values(), key=lambda group: (len(group), -Severity.values.index(group[0].severity)))
    subject = event_label(notices[0].event) if len(notices) == 1 else _("%(count)d alerts") % {"count": len(notices)}
    heading = f"{layout.title} {subject}"
    room = layout.capacity - size(f"{heading} ({MAX_PARTS}/{MAX_PARTS})\n")

    lines = [(layout.note, 0)] if layout.note else []
    for group in groups:
        if len(notices) > 1:
            lines.append((f"{event_label(group[0].event)} ({len(group)})", 0))
        lines += [(BULLET * (len(notices) > 1) + text, count) for text, count in _fold(group)]
        paths = dict.fromkeys(notice.link for notice in group)
        links = map(layout.link, paths if len(paths) <= MAX_LINKS else [layout.list_path])
        lines += [(link, 0) for link in links if link]

    bodies = _fill(lines, room, layout.link(layout.list_path))
    if len(bodies) == 1:
        return [f"{heading}\n{bodies[0]}"]
    return [f"{heading} ({number}/{len(bodies)})\n{body}" for number, body in enumerate(bodies, 1)]


def _fold(notices: Sequence[Notice]) -> Iterator[tuple[str, int]]:
    """Merge alerts that differ in one value, usually the phone, into one line. Yields lines and their counts."""
    by_template: dict[str, list[Phrase]] = defaultdict(list)
    for notice in notices:
        by_template[notice.text.template].append(escape_phrase(notice.text, for_chat))
    for template, texts in by_template.items():
        if len(texts) < FOLD_FROM:
            yield from ((str(text), 1) for text in texts)
            continue
        variety = Counter(name for name, _value in {(n, str(v)) for text in texts for n, v in text.values.items()})
        subject = max(texts[0].values, key=variety.__getitem__, default="")
        alike: dict[str, list[Phrase]] = defaultdict(list)
        for text in texts:
            alike[str(Phrase(template, {**text.values, subject: ""}))].append(text)
        for same in alike.values():
            counted = Counter(str(text.values.get(subject, "")) for text in same)
            if len(counted) == 1:
                yield _times(str(same[0]), len(same)), len(same)
            else:
                listed = ", ".join(_times(value, count) for value, count in counted.items())
                yield str(Phrase(template, {**same[0].values, subject: listed})), len(same)


def _times(text: str, count: int) -> str:
    return text if count == 1 else f"{text} ×{count}"


def _fill(lines: Sequence[tuple[str, int]], room: int, list_link: str) -> list[str]:
    pieces = [
        (number, "\n" * (place == 0) + piece)
        for number, (line, _count) in enumerate(lines)
        for place, piece in enumerate(_pieces(line, room - size("\n")))
    ]
    parts: list[list[tuple[int, str]]] = [[]]
    used = 0
    for number, piece in pieces:
        if used + size(piece) > room:
            parts.append([])
            used = 0
        parts[-1].append((number, piece))
        used += size(piece)

    bodies = ["".join(piece for _number, piece in part).strip() for part in parts]
    if len(parts) <= MAX_PARTS:
        return bodies
    first_left_out = parts[MAX_PARTS - 1][0][0]
    left_out = sum(count for _line, count in lines[first_left_out:])
    rest = _("Alerts that had no room to be shown in full: %(count)d. Read them in the panel, under Alerts.")
    return [*bodies[: MAX_PARTS - 1], f"{rest % {'count': left_out}}\n{list_link}".strip()]


def _pieces(line: str, room: int) -> Iterator[str]:
    """Split a long line between names, and inside a name only if no message could hold it."""
    if size(line) <= room // 2:
        yield line
        return
    for piece in filter(None, AFTER_A_SEPARATOR.split(line)):
        if size(piece) <= room:
            yield piece
        else:
            yield from piece
