"""Bytes to text, for every file that a person saves and gives us."""

import re

from core.phrases import Problem, phrase

# Windows-1252 has its accents alone or in pairs, inside words. GBK takes two bytes for each character.
_ACCENT = re.compile(
    rb"(?<![\x80-\xff])[\x80-\xff][A-Za-z]|[A-Za-z][\xdf-\xff]{2}(?![\x80-\xff])|[A-Z][\xc0-\xd6]{2}[A-Z]"
)
_CHINESE = re.compile(rb"[\x80-\xff]{3}|(?<![A-Za-z])[\x80-\xff]{2}(?![A-Za-z])")
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,39}")


class Ambiguous(Problem):
    """The bytes are valid in two encodings, and the first gives words that nobody writes."""


def decode(content: bytes) -> str | None:
    """UTF-16 by its mark, or else the first of UTF-8, GBK and Windows-1252 that fits. None if it is not text."""
    from bs4 import UnicodeDammit  # Every command would wait for it.

    # In a fixed order. chardet and charset_normalizer take many a GBK job with one Chinese word for Windows-1252.
    text = UnicodeDammit(content, user_encodings=["utf-8", "gb18030", "cp1252"])
    decoded = text.unicode_markup or ""
    if "\0" in decoded or (decoded and text.contains_replacement_characters):
        return None
    if text.original_encoding == "gb18030" and (accent := _ACCENT.search(content)) and not _CHINESE.search(content):
        raise _ambiguous(content, accent.start(), "Windows-1252")
    if text.original_encoding == "utf-8" and not decoded.isascii() and _is_chinese_by_chance(content, decoded):
        raise _ambiguous(content, 0, "UTF-8")
    return decoded


def _is_chinese_by_chance(content: bytes, as_utf8: str) -> bool:
    """A few Chinese words are valid UTF-8 too, in letters that no one alphabet has: “谢伟” is “лΰ”."""
    if re.search("[^\0-\u07ff]", as_utf8) or "\ufffd" in content.decode("gb2312", "replace"):
        return False
    words = re.findall("[^\0-\x7f]+", as_utf8)
    return any(all(b"?" in word.encode(f"cp{page}", "replace") for page in range(1250, 1259)) for word in words)


def _ambiguous(content: bytes, start: int, other: str) -> Ambiguous:
    word = next(found for found in _WORD.finditer(content) if found.end() > start)
    return Ambiguous(
        phrase(
            "The file's encoding is unclear: line %(line)s has “%(chinese)s” in GBK, or “%(other)s” in %(encoding)s. "
            "Save it as UTF-8 (in Excel, “CSV UTF-8”).",
            line=content.count(b"\n", 0, word.start()) + 1,
            chinese=word[0].decode("gb18030", "replace"),
            other=word[0].decode(other, "replace"),
            encoding=other,
        )
    )
