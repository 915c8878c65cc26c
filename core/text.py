"""Compare text as a person sees it, without the characters that nobody can see."""

import re

# Each constant is the inside of a regular expression's [...], written so that both Python and Java read it.

# Soft hyphen, zero-width spaces and joiners, direction marks, fillers, variation selectors and the BOM.
INVISIBLE_CHARACTERS = (
    r"\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
)
# Every Unicode space but the plain one: no-break, thin, ideographic and so on. Tabs and line breaks are not here.
ODD_SPACES = r"\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"

# For `str.translate`.
FULL_WIDTH_TO_ASCII_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")

_INVISIBLE = re.compile(f"[{INVISIBLE_CHARACTERS}]")
_ODD_SPACE = re.compile(f"[{ODD_SPACES}]")


def visible_text(text: str) -> str:
    """Drop invisible format characters and turn each odd space into a plain one. Nothing is trimmed."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))
