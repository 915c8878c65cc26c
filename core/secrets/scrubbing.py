"""Mask the secrets that this process has handled. This never touches the database, so logging may use it."""

import base64
import html
import json
import logging
import re
import threading
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
# Hiding every "1" would ruin the logs, and the gaps would give the secret away.
SHORTEST = 4
# The part of a webhook's address that grants access, which an error message may quote alone.
URL_TOKEN = re.compile(r"(?<=[/=:])(?=[\w-]*\d)[\w-]{16,}")
XML_ATTRIBUTE = str.maketrans({'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})

_lock = threading.Lock()
_values: set[str] = set()
# By their first `SHORTEST` characters, so that thousands of accounts' passwords don't slow every line of the log.
_spellings: dict[str, frozenset[str]] = {}
# With more, it is quicker to look up each place in a text than to search the text for each of them.
_FEW = 100


def has_mask(text: str) -> bool:
    """Check for our own mask, and not the longer one in an app's “138****0000”."""
    return bool(re.search(rf"(?<!\*){re.escape(MASK)}(?!\*)", text))


def remember(value: str) -> None:
    if len(value) < SHORTEST or value in _values:
        return
    with _lock:
        for spelling in _escaped_forms(value):
            start = spelling[:SHORTEST]
            _spellings[start] = _spellings.get(start, frozenset()) | {spelling}
        _values.add(value)


def forget() -> None:
    with _lock:
        _values.clear()
        _spellings.clear()


def hide(text: str) -> str:
    if len(_spellings) <= _FEW:
        starts = {start for start in list(_spellings) if start in text}
    else:
        starts = {text[at : at + SHORTEST] for at in range(len(text))}
    found = [spelling for start in starts for spelling in _spellings.get(start, ()) if spelling in text]
    # Longest first, so that a secret which contains another is hidden whole.
    for spelling in sorted(found, key=lambda spelling: (-len(spelling), spelling)):
        text = text.replace(spelling, MASK)
    return text


def log_filter(record: logging.LogRecord) -> bool:
    if not _spellings:
        return True
    try:
        message = record.getMessage()
    except Exception:  # Logging would report the faulty call by printing its arguments.
        message = record.msg = f"{record.msg!r} % {record.args!r}"
        record.args = ()
    if (hidden := hide(message)) != message:
        record.msg, record.args = hidden, ()
    if record.exc_info:
        traceback = logging.Formatter().formatException(record.exc_info)
        if (hidden := hide(traceback)) != traceback:
            record.exc_info, record.exc_text = None, hidden
    return True


def filter_every_log() -> None:
    """Filter records as they are made, since libraries such as django-q2 bring handlers of their own."""
    make_record = logging.getLogRecordFactory()

    def make_filtered_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        log_filter(record)
        return record

    logging.setLogRecordFactory(make_filtered_record)


def _escaped_forms(value: str) -> set[str]:
    escaped = {
        value,
        quote(value),
        quote(value, safe=""),
        quote_plus(value),
        html.escape(value),
        html.escape(value, quote=False).translate(XML_ATTRIBUTE),  # As in a screen's hierarchy.
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        repr(value + '"')[1:-2],  # Inside text that has both kinds of quote.
        repr(value.encode())[2:-1],
        value.replace("'", "'\"'\"'"),  # As a shell argument.
        re.sub("[\U00010000-\U0010ffff]", "..", value),  # Android's hierarchy has no emoji.
        base64.b64encode(value.encode()).decode(),  # As uiautomator2 sends typed text.
    }
    escaped = {spelling for spelling in escaped if spelling.strip(".")} | {value}
    return escaped | set(URL_TOKEN.findall(value) if "://" in value else ())
