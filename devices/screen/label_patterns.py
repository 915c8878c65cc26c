"""Tell the lasting words of a label from its counts and times, and write regular expressions for them."""

import re
from collections.abc import Callable

from core.text import visible_text

# An account's number is at least this long, where no caption says that it is one.
ACCOUNT_DIGITS = 5

_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*(?:[万亿]|[wkWKM]\b)?\+?")
_ANY_NUMBER = r"\d[\d.,:/万亿wkWKM+-]*"
_AMOUNT = re.compile(r"\d+(?:[.,]\d+[万亿]?|[万亿]) ?\w+")  # As in “2,424 results”
_TIME_WORDS = re.compile(r"\b[AP]M\b|[上下]午|[年月日]", re.IGNORECASE)
# What an app puts between a name and its state, as in “Calls, 1 new notification” or “消息(3)”.
_SEPARATOR = re.compile(r"(,(?!\d)|[，\n·|]|[(（](?=\d))")
_NAME_CHARACTER = r"[A-Za-z\d_.@*+-]"
_ACCOUNT_CAPTION = re.compile(
    rf"(?P<caption>(?:(?<![A-Za-z])(?:U?ID|No\.|account|user(?:name)?|phone)(?![A-Za-z])|[号號]码?|账户|用户名?|手机)"
    rf"(?P<colon>\s*[:：#])?)\s*(?P<name>{_NAME_CHARACTER}+)",
    re.IGNORECASE,
)
# A masked number, one that is written in groups, and a plain one. The first two have a shorter number in them.
_ACCOUNT_SHAPES = (r"\d+\*+\d+", r"\d{3,4}(?:[ -]\d{3,4}){2,}", rf"\d{{{ACCOUNT_DIGITS},}}")


def escape(text: str) -> str:
    """Escape text for a regular expression, leaving spaces and hyphens readable."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)


def has_number(label: str) -> bool:
    return bool(_NUMBER.search(label))


def has_account_number(label: str) -> bool:
    return bool(re.search("|".join(_ACCOUNT_SHAPES), label))


def is_count(label: str) -> bool:
    """Check whether a label is only a badge, an amount or a time, and so names nothing."""
    has_words = any(map(str.isalpha, _TIME_WORDS.sub("", _NUMBER.sub("", label))))
    return not (has_account_number(label) or (has_words and not _AMOUNT.fullmatch(label.strip())))


def by_first_part(label: str) -> str | None:
    """Return a pattern for a label's name, whatever state follows it. None if the label has no such parts."""
    parts = _SEPARATOR.split(label)
    place = next((index for index in range(0, len(parts), 2) if not is_count(parts[index])), None)
    if len(parts) < 2 or place is None:
        return None
    name, separator = parts[place].strip(), parts[place + 1 if place + 1 < len(parts) else place - 1]
    mark = escape(separator).replace("\n", r"\n")
    # A badge may come before the name, and only a count in brackets is no part of it.
    before = rf"([\d+]+{mark}\s*)?" if separator == "\n" and not place else rf"(.*{mark}\s*)?" if place else ""
    after = rf"{mark}\d" if separator in "(（" else mark
    return rf"{before}{escape(name)}(\s*{after}.*)?"


def with_any_numbers(label: str) -> str | None:
    """Return a pattern for the same words with other numbers. A count at the end may also be absent."""
    if not has_number(label) or not any(map(str.isalpha, _NUMBER.sub("", label))):
        return None
    words = re.sub(rf"\s*{_NUMBER.pattern}\s*$", "", label)
    return _replace_numbers(words, lambda number: _ANY_NUMBER) + (rf"\s*({_ANY_NUMBER})?\s*" if words != label else "")


def for_any_account(label: str) -> str | None:
    """Return a pattern for the whole label as it would be for another account: by its caption, or its shape."""
    if caption := re.match(r"[^\d:：]{1,20}[:：]", label):
        return f"{escape(caption[0])}.*"
    return next((shape for shape in _ACCOUNT_SHAPES if re.fullmatch(shape, label)), None)


def for_sign(label: str) -> str | None:
    """Return a pattern for a status whose numbers grow. “0 left” and “1/3” are the status itself, and stay."""

    def pattern(number: str) -> str:
        if number == "0" or number.count("/") == 1:
            return escape(number)
        return r"[1-9][\d,]*" if re.fullmatch(r"[1-9][\d,]*", number) else _ANY_NUMBER

    found = _replace_numbers(label, pattern)
    return None if found == escape(label) or is_count(label) else found


def for_account(label: str) -> str | None:
    """Return a pattern that picks the account's number out of a label. None if that is all of it, or there is none."""
    label = visible_text(label).strip()
    for captioned in _ACCOUNT_CAPTION.finditer(label):
        name, rest = captioned["name"], label[captioned.start("name") :]
        shape = next((shape for shape in _ACCOUNT_SHAPES[:2] if re.match(shape, rest)), None)
        if name.isdecimal() and re.findall(r"\d+", label) == [name] and captioned.end() == len(label):
            return r"\d+" if captioned["colon"] or len(name) >= ACCOUNT_DIGITS else None
        if captioned["colon"] or has_account_number(name) or shape:
            body = shape or (r"\d+" if name.isdecimal() else f"{_NAME_CHARACTER}+")
            return rf"{escape(captioned['caption'])}\s*({body})"
    for shape in _ACCOUNT_SHAPES:
        # Digits inside a name, as in “ann20240”, are not all that tells it from another.
        found = re.findall(rf"(?<!{_NAME_CHARACTER}){shape}(?!{_NAME_CHARACTER})", label)
        if found and found[0] != label and found[:1] == re.findall(shape, label)[:1]:
            return shape
    return None


def _replace_numbers(label: str, pattern_of: Callable[[str], str]) -> str:
    pieces = re.split(f"({_NUMBER.pattern})", label)
    return "".join(pattern_of(piece) if index % 2 else escape(piece) for index, piece in enumerate(pieces))
