"""A YAML or JSON file as plain data in which every scalar is the text that was typed."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from core import decoding
from core.phrases import Phrase, phrase
from core.terminal import CONTROLS
from jobs.definition.faults import Fault, InvalidJob, Location

MAX_BYTES = 2 * 1024 * 1024
MAX_VALUES = 200_000
MAX_DEPTH = 100

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map"))}
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass
class Document:
    data: Any
    # By the id of a mapping or list, and then by key or position.
    lines: dict[int, dict[str | int, int]] = field(default_factory=dict)

    def line_of(self, location: Location) -> int | None:
        """The line of the deepest part of `location` that the file has."""
        line, outer, node = None, self.data, self.data
        for key in location:
            if key in self.lines.get(id(node), {}):
                line, outer, node = self.lines[id(node)][key], node, node[key]
            elif key in self.lines.get(id(outer), {}):  # An option may stand beside its step's type.
                line, node = self.lines[id(outer)][key], outer[key]
        return line


def decode(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise _refusal(phrase("The file is larger than %(size)s MB.", size=MAX_BYTES // 1024**2))
    try:
        text = decoding.decode(content)
    except decoding.Ambiguous as problem:
        raise _refusal(problem.phrase) from None
    if text is None:
        raise _refusal(phrase("The file is not text. Save it as UTF-8."))
    return text


def read(text: str) -> Document:
    return only(read_all(text))


def only(documents: list[Document]) -> Document:
    if not documents:
        raise _refusal(phrase("The file is empty."))
    if len(documents) > 1:
        raise _refusal(phrase("The file has several documents, divided by “---”. A job is one."))
    return documents[0]


def read_all(text: str) -> list[Document]:
    if len(text) > MAX_BYTES:
        raise _refusal(phrase("The file is larger than %(size)s MB.", size=MAX_BYTES // 1024**2))
    text = text.removeprefix("\ufeff")
    if is_json := text.lstrip().startswith("{"):
        # JSON is nearly YAML, but it may be indented with tabs and spell an emoji as two escapes.
        try:
            data = json.loads(
                text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_without_repeats
            )
            return [from_data(data)]
        except (json.JSONDecodeError, RecursionError):
            pass
    try:
        return _Builder().build(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if line and not is_json and (slip := _slip_near(text, line)):
            raise slip from error
        raise _refusal(phrase("This is not valid YAML or JSON: %(cause)s.", cause=error.problem), line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise _refusal(phrase("This is not valid YAML or JSON: %(cause)s.", cause=error)) from error


def from_data(data: Any) -> Document:
    """Data that arrived already parsed, as through the API, held to the limits of a file."""
    level, values = [data], 0
    for _ in range(MAX_DEPTH + 1):
        mappings = [node for node in level if isinstance(node, dict)]
        texts = (text for text in (*level, *(key for node in mappings for key in node)) if isinstance(text, str))
        if any(map(_HALF_CHARACTER.search, texts)):
            raise _refusal(phrase("The text has half of a character, such as an emoji that was cut in two."))
        lists = [node for node in level if isinstance(node, list)] + [[*node.values()] for node in mappings]
        level = [value for node in lists for value in node]
        values += len(level)
        if values > MAX_VALUES:
            raise _too_many()
        if not level:
            return Document(data)
    raise _too_deep()


def write(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=False, width=120)


class _Dumper(yaml.SafeDumper):
    """Escapes what is not fit for a terminal, so that a printed job is still the same job."""

    def choose_scalar_style(self) -> str:
        return '"' if CONTROLS.search(getattr(self.event, "value", "")) else super().choose_scalar_style()

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        self.allow_unicode = not CONTROLS.search(text)
        super().write_double_quoted(text, split)
        self.allow_unicode = True


# “null” would be read back as that word.
_Dumper.add_representer(type(None), lambda dumper, _none: dumper.represent_scalar("tag:yaml.org,2002:null", ""))


@dataclass
class _Open:
    """A mapping or list whose end has not come yet."""

    node: Any
    anchor: str | None
    line: int
    values_before: int
    key: str | None = None
    height: int = 1


class _Builder:
    """Builds from parser events, so that depth and the growth through aliases are limited before they cost anything."""

    def __init__(self) -> None:
        self.documents: list[Document] = []
        self.lines: dict[int, dict[str | int, int]] = {}
        self.open: list[_Open] = []
        self.anchors: dict[str | None, tuple[Any, int, int]] = {}
        self.values = 0

    def build(self, text: str) -> list[Document]:
        for event in yaml.parse(text, _Parser):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS:
                raise _refusal(
                    phrase("“%(tag)s” is a YAML tag. If it is text, put it in quotes.", tag=str(tag)[:60]), line
                )
            if isinstance(event, yaml.CollectionStartEvent):
                if len(self.open) >= MAX_DEPTH:
                    raise _too_deep(line)
                node: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
                self.lines[id(node)] = {}
                self.open.append(_Open(node, event.anchor, line, self.values))
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = self.open.pop()
                self.anchors[closed.anchor] = (closed.node, self.values - closed.values_before, closed.height)
                self._add(closed.node, closed.line, closed.height)
            elif isinstance(event, yaml.ScalarEvent):
                value = event.value if event.value or event.style else None
                self.anchors[event.anchor] = (value, len(event.value) // 100, 0)
                self.values += len(event.value) // 100
                self._add(value, line, 0)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in self.anchors:
                    raise _refusal(phrase("The alias “*%(name)s” has no anchor before it.", name=event.anchor), line)
                value, size, height = self.anchors[event.anchor]
                self.values += size
                self._add(value, line, height)
        return self.documents

    def _add(self, value: Any, line: int, height: int) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            raise _too_many(line)
        if len(self.open) + height > MAX_DEPTH:
            raise _too_deep(line)
        if not self.open:
            self.documents += [] if value is None else [Document(value, self.lines)]
            return
        parent = self.open[-1]
        parent.height = max(parent.height, height + 1)
        lines = self.lines[id(parent.node)]
        if isinstance(parent.node, list):
            lines[len(parent.node)] = line
            parent.node.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                raise _refusal(phrase("A key must be plain text. Put quotes round a value that has “${…}”."), line)
            if value in lines:
                raise _refusal(phrase("The key “%(key)s” is given twice.", key=value), line)
            parent.key, lines[value] = value, line
        elif parent.key == "<<" and isinstance(value, dict):
            parent.node.update(value | parent.node)
            parent.key = None
            del lines["<<"]
        else:
            parent.node[parent.key], parent.key = value, None


def _slip_near(text: str, line: int) -> InvalidJob | None:
    """What is hard to see in an editor. The parser may notice it only on the next line."""
    slips = {
        r" *\t": phrase("The line is indented with a tab. YAML needs spaces."),
        r"[ -]*\w+：": phrase("The colon is a full-width “：”. YAML needs “:” and a space."),
        r"[ -]*(\w+:)?[\xa0\u3000]": phrase("The line has a no-break or full-width space. YAML needs plain ones."),
        r"```": phrase("Take out the lines of “```” around the job."),
    }
    nearby = list(enumerate(text.split("\n"), 1))[max(0, line - 2) : line]
    found = ((why, number) for number, typed in nearby for slip, why in slips.items() if re.match(slip, typed))
    return next((_refusal(why, number) for why, number in found), None)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise _refusal(phrase("The key “%(key)s” is given twice.", key=key))
        mapping[key] = value
    return mapping


def _too_many(line: int | None = None) -> InvalidJob:
    return _refusal(phrase("The job has more than %(limit)s values, aliases counted in full.", limit=MAX_VALUES), line)


def _too_deep(line: int | None = None) -> InvalidJob:
    return _refusal(phrase("Lists and mappings are nested more than %(limit)s deep.", limit=MAX_DEPTH), line)


def _refusal(reason: Phrase, line: int | None = None) -> InvalidJob:
    return InvalidJob(Fault(reason, line=line))
