"""Keeps text from a phone or a user from mentioning anybody, linking anywhere or being markup in a chat."""

import re

from core.phrases import Phrase

# Full-width twins read the same to a person. Escaping would need a dialect for each service, and Feishu and WeCom
# have none for plain text.
TWINS = str.maketrans({mark: chr(ord(mark) + 0xFEE0) for mark in "@<>[]*`~|"})
LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
UNDERSCORE_AT_A_WORD_EDGE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def inert(value: str) -> str:
    value = LINE_BREAKS_AND_CONTROLS.sub(" ", value).translate(TWINS).replace("://", "：//")
    return UNDERSCORE_AT_A_WORD_EDGE.sub("＿", value)


def inert_phrase(text: Phrase) -> Phrase:
    values = {name: inert_phrase(v) if isinstance(v, Phrase) else inert(v) for name, v in text.values.items()}
    return Phrase(text.template, values)
