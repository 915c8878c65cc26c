"""The files that commands are given. `-` is standard input."""

import sys
from pathlib import Path

from core.phrases import Problem, phrase
from jobs.definition import document, picture_files


def read(path: Path, limit: int) -> bytes:
    """One byte past `limit` is enough for the reader to refuse it."""
    if str(path) == "-":
        return sys.stdin.buffer.read(limit + 1)
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise Problem(phrase("Can't read %(path)s: %(why)s.", path=path, why=error.strerror)) from error


def read_text(path: Path) -> str:
    return document.decode(read(path, document.MAX_BYTES))


def read_document(path: Path) -> document.Document:
    return picture_files.inline(document.read(read_text(path)), path.parent)
