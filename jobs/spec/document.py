"""Read and write YAML or JSON as plain data, in which every scalar is the text that was typed."""

import json
import re
import sys
from dataclasses import dataclass, field
from typing import Any

import yaml

from accounts.sheets import limits
from core import decoding
from core.management.terminal import CONTROLS
from core.phrases import Phrase, phrase
from jobs.spec.errors import InvalidJob, Location, SpecError

MAX_BYTES = 2 * 1024 * 1024
MAX_VALUES = 200_000
MAX_DEPTH = 100
# The roster is counted apart, so that a dump holds all of a long one.
MAX_BYTES_WITH_ROSTER = 50 * 1024 * 1024
MAX_ROSTER_VALUES = 3_000_000
# Past this, each row of a roster is written on one line.
_LONG_ROSTER = 1000

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN_TAGS = {None, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map"))}
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')
_JSON_WORDS = {"true": True, "false": False, "null": None}
_TO_ESCAPE = re.compile(f"{CONTROLS.pattern}|[\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass
class Document:
    data: Any
    # By the id of a mapping or list, and then by key or position.
    lines: dict[int, dict[str | int, int]] = field(default_factory=dict)

    def line_of(self, location: Location) -> int | None:
        """Return the line of the deepest part of `location` that the file has."""
        line, outer, node = None, self.data, self.data
        for key in location:
            if key in self.lines.get(id(node), {}):
                line, outer, node = self.lines[id(node)][key], node, node[key]
            elif key in self.lines.get(id(outer), {}):  # An option may stand beside its step's type.
                line, node = self.lines[id(outer)][key], outer[key]
        return line


def decode(content: bytes, limit: int = MAX_BYTES) -> str:
    if len(content) > limit:
        raise _too_large(limit)
    if (text := decoding.decode_job(content)) is None:
        raise _refusal(phrase("The file is not text in UTF-8, UTF-16 or GBK. Save it as UTF-8."))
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
    if len(text) > MAX_BYTES_WITH_ROSTER:
        raise _too_large(MAX_BYTES_WITH_ROSTER)
    text = text.removeprefix("\ufeff")
    is_json, json_error = text.lstrip().startswith("{"), None
    # JSON is nearly YAML, but it may be indented with tabs and spell an emoji as two escapes. With too many values
    # it would fill the memory: read as YAML, it is refused where it passes the limit.
    if is_json and sum(map(text.count, ",[{")) <= MAX_ROSTER_VALUES + MAX_VALUES:
        try:
            json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            json_error = error
        except RecursionError:
            raise _too_deep() from None
        else:
            return _Builder().from_json(text)
    try:
        return _Builder().from_yaml(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if json_error and re.match(r'\s*\{\s*("|/[/*])', text):  # It was meant as JSON.
            cause, line = json_error.msg, json_error.lineno
            raise _refusal(phrase("This is not valid YAML or JSON: %(cause)s.", cause=cause), line) from error
        if re.match(r"\s*/[/*]", text):
            raise _refusal(phrase("Take out the comment. JSON has none, and YAML's begin with “#”."), 1) from error
        if line and not is_json and (typo := _typo_near(text, line)):
            raise typo from error
        raise _refusal(phrase("This is not valid YAML or JSON: %(cause)s.", cause=error.problem), line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise _refusal(phrase("This is not valid YAML or JSON: %(cause)s.", cause=error)) from error


def from_data(data: Any) -> Document:
    """Check data that arrived already parsed, as through the API, against the limits of a file."""
    level, values = [data], 0
    for _ in range(MAX_DEPTH + 1):
        mappings = [node for node in level if isinstance(node, dict)]
        texts = (text for text in (*level, *(key for node in mappings for key in node)) if isinstance(text, str))
        if any(map(_HALF_CHARACTER.search, texts)):
            raise _half_character()
        lists = [node for node in level if isinstance(node, list)] + [[*node.values()] for node in mappings]
        level = [value for node in lists for value in node]
        values += len(level)
        if values > MAX_VALUES:
            raise _too_many()
        if not level:
            return Document(data)
    raise _too_deep()


def write(data: Any) -> str:
    rows = data.get("roster") if isinstance(data, dict) else None
    if isinstance(rows, list) and len(rows) > _LONG_ROSTER:
        return write({key: value for key, value in data.items() if key != "roster"}) + _long_roster(rows)
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, default_flow_style=False, width=120)


def loads_again(data: dict[str, Any], text: str) -> bool:
    """Tell whether the job's roster is within what a file may hold. `text` is the job as written."""
    values = sum(1 + 2 * len(row) if isinstance(row, dict) else 1 for row in data.get("roster", []))
    return values + len(text) // 100 < MAX_ROSTER_VALUES and len(text.encode()) < MAX_BYTES_WITH_ROSTER


def _long_roster(rows: list[Any]) -> str:
    # As JSON, which YAML reads too. PyYAML would take a minute over the longest.
    lines = "".join(f"- {line}\n" for line in map(json.JSONEncoder(ensure_ascii=False).encode, rows))
    return "roster:\n" + _TO_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that escapes what is not fit for a terminal, so that a printed job is still the same job."""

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
    """A builder of documents from parser events.

    Depth and growth through aliases are limited before they cost anything.
    """

    def __init__(self) -> None:
        self.documents: list[Document] = []
        self.lines: dict[int, dict[str | int, int]] = {}
        self.open: list[_Open] = []
        self.anchors: dict[str | None, tuple[Any, int, int]] = {}
        self.values = 0
        # How far into the text the building has come, and how much of that is the roster.
        self.index = self.roster_length = 0
        # The index and the count of values at which the roster began, until it ends.
        self.before_roster: tuple[int, int] | None = None

    def from_yaml(self, text: str) -> list[Document]:
        for event in yaml.parse(text, _Parser):
            line = event.start_mark.line + 1 if event.start_mark else 1
            self.index = event.end_mark.index if event.end_mark else self.index
            if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS:
                raise _refusal(
                    phrase("“%(tag)s” is a YAML tag. If it is text, put it in quotes.", tag=str(tag)[:60]), line
                )
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event.value if event.value or event.style else None, event.anchor, line)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._begin({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor, line)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end()
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in self.anchors:
                    raise _refusal(phrase("The alias “*%(name)s” has no anchor before it.", name=event.anchor), line)
                value, size, height = self.anchors[event.anchor]
                self.values += size
                self._add(value, line, height)
        return self._whole(text)

    def from_json(self, text: str) -> list[Document]:
        """Build from valid JSON, token by token, since `json` itself gives no line numbers."""
        line = 1
        for found in _JSON_TOKEN.finditer(text):
            token, self.index = found[0], found.end()
            if token == "\n":
                line += 1
            elif token in "[{":
                self._begin({} if token == "{" else [], None, line)
            elif token in "]}":
                self._end()
            elif not token.startswith('"'):
                self._scalar(_JSON_WORDS.get(token, token), None, line)
            elif _HALF_CHARACTER.search(value := json.loads(token) if "\\" in token else token[1:-1]):
                raise _half_character(line)
            else:
                self._scalar(value, None, line)
        return self._whole(text)

    def _whole(self, text: str) -> list[Document]:
        if len(text) - self.roster_length > MAX_BYTES:
            raise _too_large(MAX_BYTES)
        return self.documents

    def _begin(self, node: Any, anchor: str | None, line: int) -> None:
        if len(self.open) >= MAX_DEPTH:
            raise _too_deep(line)
        self.lines[id(node)] = {}
        self.open.append(_Open(node, anchor, line, self.values))

    def _end(self) -> None:
        closed = self.open.pop()
        if self.before_roster and len(self.open) == 2:  # A row's own line is enough, and takes far less memory.
            del self.lines[id(closed.node)]
        self.anchors[closed.anchor] = (closed.node, self.values - closed.values_before, closed.height)
        self._add(closed.node, closed.line, closed.height)

    def _scalar(self, value: Any, anchor: str | None, line: int) -> None:
        size = len(value) // 100 if isinstance(value, str) else 0
        self.anchors[anchor] = (value, size, 0)
        self.values += size
        self._add(value, line, 0)

    def _count(self, value: Any, line: int) -> None:
        self.values += 1
        at_top = len(self.open) == 1 and isinstance(self.open[0].node, dict)
        if self.before_roster:
            index, values = self.before_roster
            if self.values - values > MAX_ROSTER_VALUES:
                raise _roster_too_long(line)
            if len(self.open) == 2 and len(self.open[1].node) >= limits.MAX_ROWS:
                raise _refusal(limits.too_many_rows(), line)
            if at_top:
                self.roster_length, self.values, self.before_roster = self.index - index, values, None
        elif self.values > MAX_VALUES:
            raise _too_many(line)
        elif at_top and value == "roster" and self.open[0].key is None and not self.documents:
            self.before_roster = (self.index, self.values)

    def _add(self, value: Any, line: int, height: int) -> None:
        self._count(value, line)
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
            parent.key, lines[value] = sys.intern(value), line
        elif parent.key == "<<" and isinstance(value, dict):
            parent.node.update(value | parent.node)
            parent.key = None
            del lines["<<"]
        else:
            parent.node[parent.key], parent.key = value, None


def _typo_near(text: str, line: int) -> InvalidJob | None:
    """Find a typo that is hard to see in an editor. The parser may notice it only on the next line."""
    typos = {
        r" *\t": phrase("The line is indented with a tab. YAML needs spaces."),
        r"[ -]*\w+：": phrase("The colon is a full-width “：”. YAML needs “:” and a space."),
        r"[ -]*(\w+:)?[\xa0\u3000]": phrase("The line has a no-break or full-width space. YAML needs plain ones."),
        r"```": phrase("Take out the lines of “```” around the job."),
    }
    nearby = list(enumerate(text.split("\n"), 1))[max(0, line - 2) : line]
    found = ((why, number) for number, typed in nearby for typo, why in typos.items() if re.match(typo, typed))
    return next((_refusal(why, number) for why, number in found), None)


def _too_large(limit: int) -> InvalidJob:
    return _refusal(phrase("The file is larger than %(size)s MB.", size=limit // 1024**2))


def _half_character(line: int | None = None) -> InvalidJob:
    return _refusal(phrase("The text has half of a character, such as an emoji that was cut in two."), line)


def _roster_too_long(line: int) -> InvalidJob:
    reason = phrase("The roster has more than %(limit)s values. Import it as a table.", limit=MAX_ROSTER_VALUES)
    return _refusal(reason, line)


def _too_many(line: int | None = None) -> InvalidJob:
    return _refusal(phrase("The job has more than %(limit)s values, aliases counted in full.", limit=MAX_VALUES), line)


def _too_deep(line: int | None = None) -> InvalidJob:
    return _refusal(phrase("Lists and mappings are nested more than %(limit)s deep.", limit=MAX_DEPTH), line)


def _refusal(reason: Phrase, line: int | None = None) -> InvalidJob:
    return InvalidJob(SpecError(reason, line=line))
