"""The `${name}` syntax of job files: plain substitution in one pass, never code. `$${` is a literal `${`."""

import re
from collections.abc import Callable

# \w takes the letters of any script, so a spreadsheet's Chinese column heading is a name.
PLACEHOLDER = re.compile(r"\$\$\{|\$\{(\w+(?:\.\w+)*)\}")


def names(text: str) -> set[str]:
    return {name for name in PLACEHOLDER.findall(text) if name}


def sole_name(text: str) -> str | None:
    """The variable, if the text is one placeholder and nothing else."""
    found = PLACEHOLDER.fullmatch(text.strip())
    return found[1] if found else None


def fill(text: str, lookup: Callable[[str], str], escape: Callable[[str], str] = str) -> str:
    """Replace each placeholder with its value, passed through `escape`. A value is never searched for more of them."""
    return PLACEHOLDER.sub(lambda found: escape(lookup(found[1])) if found[1] else "${", text)
