"""Make text from a phone or a user safe to store and to send to a chat."""

import hashlib
import json
import re
from collections.abc import Callable

from core.phrases import Phrase
from core.secrets.vault import scrub

# Full-width forms read the same to a person. Escaping would need a dialect for each service, and Feishu and WeCom
# have none for plain text.
FULL_WIDTH = str.maketrans({mark: chr(ord(mark) + 0xFEE0) for mark in "@<>[]*`~|"})
LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
UNDERSCORE_AT_A_WORD_EDGE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def for_chat(value: str) -> str:
    """Keep text from mentioning anybody, linking anywhere or being markup in a chat."""
    value = LINE_BREAKS_AND_CONTROLS.sub(" ", value).translate(FULL_WIDTH).replace("://", "：//")
    return UNDERSCORE_AT_A_WORD_EDGE.sub("＿", value)


def for_storage(value: str) -> str:
    """Remove secrets, and the lone surrogates that would fail the caller's transaction."""
    return scrub(value).encode(errors="replace").decode()


def escape_phrase(text: Phrase, escape: Callable[[str], str]) -> Phrase:
    """Escape a phrase's values at every depth. Its templates are our own."""
    values = {name: escape_phrase(v, escape) if isinstance(v, Phrase) else escape(v) for name, v in text.values.items()}
    return Phrase(text.template, values)


def hash_key(*parts: str) -> str:
    """Hash the parts into a key of fixed length, which no collation confuses with another."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
