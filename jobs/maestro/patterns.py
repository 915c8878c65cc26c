"""Translate Maestro's regular expressions, which are Java's, to the dialect of our selectors."""

import re

from core import placeholders
from devices.screen.selectors import BadSelector, compile_regex

_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")
_VARIABLE = re.compile(f"({placeholders.PLACEHOLDER.pattern})")
_TOKEN = re.compile(
    r"\$\$\{|\$\{[\w.]+\}|\\Q.*?(?:\\E|\Z)|\\[pPx]\{\w+\}|\\[pP]\{\w+=\w+\}|\\k<\w+>|\\.|\{\d+(?:,\d*)?\}|.", re.DOTALL
)
# In Java these take ASCII only.
_SETS = {
    r"\d": "0-9",
    r"\w": "a-zA-Z0-9_",
    r"\s": r" \t\n\x0b\f\r",
    r"\p{Digit}": "0-9",
    r"\p{Alpha}": "a-zA-Z",
    r"\p{Alnum}": "a-zA-Z0-9",
    r"\p{Lower}": "a-z",
    r"\p{Upper}": "A-Z",
    r"\p{Space}": r" \t\n\x0b\f\r",
    r"\p{Punct}": r"!-/:-@\[-`\{-~",
}
_ESCAPES = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", r"\e": r"\x1b"}
# Maestro also tries each label with its line breaks turned into spaces.
_SPACE = r"[ \n]"


def for_text(pattern: str) -> str | list[str]:
    """Translate a pattern for `label_matches`. An equal label matches too, so “Price (USD)” finds itself."""
    translated = for_id(pattern)
    is_plain = not _SPECIAL.search(placeholders.PLACEHOLDER.sub("", pattern).replace(".", ""))
    return translated if is_plain or translated.endswith(_literal(pattern)) else [translated, _literal(pattern)]


def for_id(pattern: str) -> str:
    """Translate a pattern for `id_matches`. One that does not compile is taken as plain text."""
    try:
        translated = _translate(pattern)
        compile_regex(placeholders.fill(translated, lambda name: "1"))
    except (BadSelector, ValueError):
        return f"(?i){_literal(pattern)}"
    return translated


def is_pattern(text: str) -> bool:
    return bool(_SPECIAL.search(text.replace(".", "")))


def _literal(text: str, space: str = _SPACE) -> str:
    def escaped(piece: re.Match[str]) -> str:
        if piece[0] == "$${":
            return r"\$\{"
        return piece[0] if piece[1] else space if piece[0] == " " else f"\\{piece[0]}"

    return re.sub(f"{_VARIABLE.pattern}|{_SPECIAL.pattern}| ", escaped, text)


def _translate(pattern: str) -> str:
    pieces, depth, nested = [], 0, False
    for token in _TOKEN.findall(pattern):
        positive = token[0] + token[1:2].lower() + token[2:]
        if token.startswith(r"\Q"):
            piece = _literal(token[2:].removesuffix(r"\E"), " " if depth else _SPACE)
        elif token in _SETS:
            piece = _SETS[token] if depth else f"[{_SETS[token]}]"
        elif positive in _SETS:
            piece, nested = f"[^{_SETS[positive]}]", nested or depth > 0
        elif token.startswith(r"\x{"):
            piece = f"\\U{int(token[3:-1], 16):08x}"
        elif token.startswith(r"\k<"):
            piece = f"(?P={token[3:-1]})"
        elif token == "$${" or (token == "{" and not depth):
            raise ValueError("Java refuses a brace that opens no count.")
        elif token == " " and not depth:
            piece = _SPACE
        else:
            piece = _ESCAPES.get(token, token)
            nested = nested or (depth > 0 and token in "[&")
            depth = max(0, depth + (token == "[") - (token == "]"))
        pieces.append(piece)
    # Version 1 of the regex module reads sets inside sets, and `&&`, as Java does.
    flags = "i" + ("m" if {"^", "$"} & set(pieces) else "") + ("V1" if nested else "")
    return f"(?{flags}){''.join(pieces)}"
