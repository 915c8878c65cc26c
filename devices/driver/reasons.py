"""Translate the short reasons that adb, the system and the driver give for a failed connection."""

import re

from core.phrases import Phrase, phrase

_KNOWN = {
    "timed out": phrase("timed out"),
    "connection closed|^closed$|connection reset|connection abort|broken pipe": phrase("connection closed"),
    "connection refused|actively refused": phrase("connection refused"),
    "no route to host|is unreachable|host is down": phrase("no route to it"),
    "failed to connect|cannot connect": phrase("adb failed to connect"),
    "^device .*not found": phrase("not found by adb"),
    "^(device )?offline": phrase("device offline"),
    "^(device still )?authorizing": phrase("still authorizing"),
    "^(device still )?connecting": phrase("still connecting"),
    "garbled reply": phrase("garbled reply"),
    "not adb's protocol": phrase("not adb's protocol"),
    "the shell ended early": phrase("the shell ended early"),
}


def in_words(reason: str) -> str | Phrase:
    """Return a known reason as a phrase. Any other, such as a Java exception's name, stays as it is."""
    return next((said for pattern, said in _KNOWN.items() if re.search(pattern, reason, re.IGNORECASE)), reason)
