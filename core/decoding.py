"""Bytes to text, for every file that a person saves and gives us."""


def decode(content: bytes) -> str | None:
    """UTF-16 by its mark, or else the first of UTF-8, GBK and Windows-1252 that fits. None if it is not text."""
    from bs4 import UnicodeDammit  # Every command would wait for it.

    # In a fixed order. A short file has too few words outside ASCII to guess from: a guess reads “à” as Chinese.
    text = UnicodeDammit(content, user_encodings=["utf-8", "gb18030", "cp1252"])
    decoded = text.unicode_markup or ""
    return None if "\0" in decoded or (decoded and text.contains_replacement_characters) else decoded
