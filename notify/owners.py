"""Compare the names of owners: the people who look after accounts, and to whom a channel can be limited."""

import unicodedata
from collections.abc import Callable, Iterable

from core.phrases import Phrase, UserError, phrase
from core.text import visible_text

MAX_OWNERS = 200
MAX_LENGTH = 200

Source = Callable[[], Iterable[str]]

_sources: list[Source] = []


def register(source: Source) -> Source:
    """Decorate a function that lists the owners that exist."""
    _sources.append(source)
    return source


def match_key(name: str) -> str:
    """Spell a name for comparing, so that case, spacing and full-width letters make no difference."""
    return "".join(unicodedata.normalize("NFKC", visible_text(name)).casefold().split())


def cleaned(names: Iterable[str]) -> list[str]:
    """Trim a channel's owners, and drop blank and repeated ones."""
    unique = list({key: name.strip() for name in names if (key := match_key(name))}.values())
    if len(unique) > MAX_OWNERS or any(len(name) > MAX_LENGTH for name in unique):
        limits = phrase(
            "A channel has at most %(count)s owners, of at most %(length)s characters each.",
            count=MAX_OWNERS,
            length=MAX_LENGTH,
        )
        raise UserError(limits)
    return unique


def unknown_warning(names: list[str]) -> Phrase:
    """Warn of the names that own no account, since a misspelt owner would hear nothing."""
    known = {match_key(name) for source in _sources for name in source()} if names else set()
    if unknown := [name for name in names if match_key(name) not in known]:
        return phrase("No account has this owner yet: %(names)s.", names="; ".join(unknown))
    return Phrase()
