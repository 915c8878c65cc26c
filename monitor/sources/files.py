"""Read records from jsonl, json, csv and xlsx files, and from folders of them."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from core.phrases import Phrase, UserError, phrase
from core.tabular import table_reader
from monitor import headings
from monitor.ingest.records import FIELDS, ID_FIELDS, Item, Reader, WrongPlatform
from monitor.ingest.task_runs import NothingToRead

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls")
LONGEST_LINE = 1024**2
MOST_FILES = 20_000
CHECKED_LINES = 100

_BEFORE_FIRST, _BEFORE_NEXT = re.compile(r"\s*\[\s*"), re.compile(r"\s*,\s*")
_EMPTY, _END = re.compile(r"\s*\[\s*\]\s*"), re.compile(r"\s*\]\s*")

Lines = Iterator[tuple[int, Any]]


@dataclass(frozen=True)
class File:
    name: str
    open: Callable[[], IO[bytes]]
    # One that was only found in a folder may be another platform's, or nobody's.
    is_chosen: bool = True


def find(paths: Iterable[Path]) -> Iterator[File]:
    for path in paths:
        if path.is_file():
            yield File(path.name, partial(_open, path))
            continue
        if not path.is_dir():
            raise NothingToRead(phrase("There is no file or folder %(path)s.", path=path))
        # Excel keeps "~$name" beside an open file, and macOS "._name" beside a copied one.
        found = (p for p in path.rglob("*") if p.suffix.lower() in SUFFIXES and not p.name.startswith((".", "~$")))
        inside = sorted(islice(filter(Path.is_file, found), MOST_FILES + 1), key=lambda p: _order(p.name))
        if len(inside) > MOST_FILES:
            raise UserError(phrase("%(path)s holds more than %(limit)s files.", path=path, limit=MOST_FILES))
        if not inside:
            raise NothingToRead(phrase("%(path)s holds no jsonl, json, csv or xlsx file.", path=path))
        yield from (File(p.relative_to(path).as_posix(), partial(_open, p), is_chosen=False) for p in inside)


def read(files: Iterable[File], platform: str) -> Iterator[Item]:
    """Yield the files' records. Every file is checked before the first comes, so a refusal stores nothing."""
    good: list[File] = []
    faults: list[Phrase] = []
    foreign: list[Phrase] = []
    for file in files:
        try:
            _check(file, platform)
            good.append(file)
        except UserError as problem:
            refusal = phrase("%(file)s was refused: %(why)s", file=file.name, why=problem.phrase)
            if file.is_chosen:
                raise UserError(refusal) from None
            (foreign if isinstance(problem, WrongPlatform) else faults).append(refusal)
    if foreign and not good:
        raise UserError(foreign[0])
    yield from faults
    for file in sorted(good, key=lambda file: _order(file.name)):
        try:
            for reader, lines in _parts(file, platform):
                yield from reader.items(lines)
        except UserError as problem:
            yield phrase("The rest of %(file)s was skipped: %(why)s", file=file.name, why=problem.phrase)


@cache
def _columns() -> list[table_reader.Column]:
    return [table_reader.Column(name, headings.in_every_language(name), is_id=name in ID_FIELDS) for name in FIELDS]


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _order(name: str) -> tuple[bool, str]:
    # Posts first, so that a comment's event can quote its post's title.
    return "comments" in name, name


def _check(file: File, platform: str) -> None:
    first: UserError | None = None
    for reader, lines in _parts(file, platform):
        for _number, line in islice(lines, CHECKED_LINES):
            try:
                if isinstance(line, Phrase):
                    raise UserError(line)
                reader.record(line)
                return
            except WrongPlatform:
                raise
            except UserError as problem:
                first = first or problem
    if first:
        raise first


def _parts(file: File, platform: str) -> Iterator[tuple[Reader, Lines]]:
    """Yield the file's lines, or those of each of its sheets."""
    try:
        with file.open() as stream:
            head = stream.read(4096)
            stream.seek(0)
            encoding = json.detect_encoding(head)
            start, suffix = head.decode(encoding, "replace").lstrip(), Path(file.name).suffix.lower()
            if not start and len(head) < 4096:
                return
            if re.match(r"\[\s*[{\]]", start):
                place = partial(_place, phrase("Record %(number)s of %(file)s", file=file.name))
                yield Reader(platform, place), _array(stream, encoding)
            elif start.startswith("{") or suffix in (".jsonl", ".ndjson", ".json"):
                place = partial(_place, phrase("Line %(number)s of %(file)s", file=file.name))
                yield Reader(platform, place), _json_lines(stream, encoding)
            else:
                for table in table_reader.read_each(stream.read(table_reader.MAX_BYTES + 1), _columns()):
                    place = partial(_place, phrase("Row %(number)s of %(file)s", file=file.name))
                    yield (
                        Reader(platform, place, from_table=True),
                        ((row.number, row.fault or row.cells) for row in table),
                    )
    except OSError as error:
        raise UserError(phrase("It can't be opened: %(why)s", why=error.strerror)) from None


def _place(words: Phrase, number: int) -> Phrase:
    return Phrase(words.template, {**words.values, "number": str(number)})


@contextmanager
def _as_text(stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape" if "8" in encoding else "replace")
    try:
        yield text
    finally:
        if not stream.closed:
            text.detach()


def _json_lines(stream: IO[bytes], encoding: str) -> Lines:
    with _as_text(stream, encoding) as text:
        for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE and not line.endswith("\n"):
                while (rest := text.readline(LONGEST_LINE)) and not rest.endswith("\n"):
                    pass
                yield number, phrase("It is longer than %(limit)s characters.", limit=LONGEST_LINE)
            elif not line.isspace():
                yield number, _json(line)


def _json(line: str) -> Any:
    try:
        line.encode()  # Fails on bytes that were escaped while decoding.
        return json.loads(line)
    except UnicodeError:
        return phrase("It is not UTF-8, as JSON must be.")
    except (ValueError, RecursionError):
        return phrase("It is not a whole JSON record.")


def _array(stream: IO[bytes], encoding: str) -> Lines:
    """Parse a JSON array one record at a time, from a window that holds the longest that is allowed."""
    decoder, window, end = json.JSONDecoder(), "", 0
    with _as_text(stream, encoding) as text:
        for number in count(1):
            if len(window) - end < LONGEST_LINE and (more := text.read(LONGEST_LINE)):
                window, end = window[end:] + more, 0
            if (_EMPTY if number == 1 else _END).fullmatch(window, end):
                return
            try:
                if not (gap := (_BEFORE_FIRST if number == 1 else _BEFORE_NEXT).match(window, end)):
                    break
                record, end = decoder.raw_decode(window, gap.end())
                window[gap.end() : end].encode()  # Fails on bytes that were escaped while decoding.
            except (ValueError, RecursionError):
                break
            yield number, record
    reason = phrase(
        "The JSON breaks off here, is not UTF-8, or has a record of over %(limit)s characters. What follows was "
        "not read.",
        limit=LONGEST_LINE,
    )
    yield number, reason
