"""Substitute the `${name}` placeholders of job files: in one pass, and never code. `$${` is a literal `${`."""

import re
from collections.abc import Callable

# \w takes the letters of any script, so a spreadsheet's Chinese column heading is a name.
PLACEHOLDER = re.compile(r"\$\$\{|\$\{(\w+(?:\.\w+)*)\}")
# After a backslash, the dollar sign belongs to a regular expression or a shell.
_ANY_OPENING = re.compile(rf"{PLACEHOLDER.pattern}|(?<!\\)(?P<malformed>\$[{{｛][^}}｝\n]{{0,60}}[}}｝]*)")


def names(text: str) -> set[str]:
    return {name for name in PLACEHOLDER.findall(text) if name}


def malformed(text: str) -> list[str]:
    """Find what opens like a placeholder and is none, such as `${a${b}}` or `${first name}`. It would stay as it is."""
    return [found["malformed"] for found in _ANY_OPENING.finditer(text) if found["malformed"]]


def sole_name(text: str) -> str | None:
    """Return the variable's name, if the text is one placeholder and nothing else."""
    found = PLACEHOLDER.fullmatch(text.strip())
    return found[1] if found else None


def fill(text: str, lookup: Callable[[str], str], escape: Callable[[str], str] = str) -> str:
    """Replace each placeholder with its value, passed through `escape`. A value is never searched for more of them."""
    return PLACEHOLDER.sub(lambda found: escape(lookup(found[1])) if found[1] else "${", text)
