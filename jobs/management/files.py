"""Read the job files that commands are given. `-` is standard input."""

from pathlib import Path

from core.management.base import read_file
from jobs.spec import document, picture_files


def read_text(path: Path) -> str:
    return document.decode(read_file(path, document.MAX_BYTES_WITH_ROSTER), document.MAX_BYTES_WITH_ROSTER)


def read_document(path: Path) -> document.Document:
    return picture_files.inline(document.read(read_text(path)), path.parent)
