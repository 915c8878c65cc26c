"""Who or what acts once: an account, an account with an item, or a phone."""

import re
import unicodedata
from collections.abc import Sequence

from core.phrases import Phrase, Problem, phrase, verbatim

MAX_LENGTH = 200
SEPARATOR = " | "

# Apps keep the place of a name that has not loaded with a zero-width space.
_INVISIBLE = {"Cc", "Cf", "Zl", "Zp", "Zs"}
_FIRST_PART = re.compile(r"(?:\\.|(?! \| ).)*", re.DOTALL)
_PHONE = re.compile(r"\[(unreadable on )?phone (\d+)\]")


class Unreadable(Problem):
    """There is no identity to go by. It must never become a key that others share."""


def normalise(*parts: str) -> str:
    """The one spelling of an identity. Several parts, such as an account and an item, make one identity."""
    cleaned = [unicodedata.normalize("NFC", part).strip() for part in parts]
    kinds = [{unicodedata.category(character) for character in part} for part in cleaned]
    if not cleaned or any(kind <= _INVISIBLE for kind in kinds):
        raise Unreadable(phrase("The identity is empty."))
    if any("Cs" in kind for kind in kinds):
        raise Unreadable(phrase("The identity has half of a character."))
    identity = joined(cleaned)
    if len(identity) > MAX_LENGTH:
        raise Unreadable(
            phrase(
                "The identity “%(start)s…” is longer than %(limit)s characters.", start=identity[:30], limit=MAX_LENGTH
            )
        )
    return identity


def joined(parts: Sequence[str]) -> str:
    """Parts that are each already in their one spelling."""
    if len(parts) == 1:
        return parts[0]
    return SEPARATOR.join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def parts_of(identity: str) -> list[str]:
    """The reverse of `joined`, for several parts."""
    return [re.sub(r"\\(.)", r"\1", part) for part in identity.split(SEPARATOR)]


def first_part(identity: str) -> str:
    """The account of an identity that was made of several parts."""
    match = _FIRST_PART.match(identity)
    return re.sub(r"\\(.)", r"\1", match.group()) if match else identity


def of_phone(device_id: int) -> str:
    """A phone's record, which outlives its address and its name."""
    return f"[phone {device_id}]"


def unreadable_on(device_id: int) -> str:
    """Stands for whoever acted on a phone whose screen did not say who."""
    return f"[unreadable on phone {device_id}]"


def phone_in(identity: str) -> int | None:
    """The phone's record, if the identity is one of the two above."""
    match = _PHONE.fullmatch(identity)
    return int(match.group(2)) if match else None


def describe(identity: str, phone_name: str) -> Phrase:
    """An identity as a person knows it."""
    if not (match := _PHONE.fullmatch(identity)):
        return verbatim(identity)
    return phrase("unreadable on %(phone)s", phone=phone_name) if match.group(1) else verbatim(phone_name)
