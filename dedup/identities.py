"""Normalise and parse identities: an account, an account with an item, or a phone."""

import re
import unicodedata
from collections.abc import Sequence

from core.phrases import Phrase, UserError, phrase, verbatim
from core.text import FULL_WIDTH_TO_ASCII_DIGITS, visible_text

MAX_LENGTH = 200
SEPARATOR = " | "

# Apps keep the place of a name that has not loaded with a zero-width space.
_INVISIBLE = {"Cc", "Cf", "Zl", "Zp", "Zs"}
_FIRST_PART = re.compile(r"(?:\\.|(?! \| ).)*", re.DOTALL)
_PHONE = re.compile(r"\[(unreadable on )?phone (\d+)\]")

# Controls, and the tag characters, apart from those that tell one flag from another.
_HIDDEN = re.compile(r"(\U0001f3f4[\U000e0020-\U000e007f]+)|[\0-\x08\x0e-\x1b\x7f-\x9f\U000e0000-\U000e01ef]")
# A joiner changes what is drawn between two emoji, and between the letters of Arabic and Indic scripts.
_JOINING = r"[\u0620-\u065f\u066e-\u06d3\u0900-\u0dff\u2190-\u2bff\U0001f300-\U0001faff]"
_VISIBLE_JOINER = re.compile(rf"(?<={_JOINING})\ufe0f?([\u200c\u200d])(?={_JOINING})")
# As phone and card numbers are shown: “+86 138 0001 0001”, “138 **** 0001”. It must be a whole part.
_GROUPED_NUMBER = re.compile(r"(?:^|(?<=\| ))\+?[0-9*]+(?: [0-9*]{3,})+(?=$| \\*\|)")


class Unreadable(UserError):
    """An identity that is empty or invalid. It must never become a key that others share."""


def canonical(text: str) -> str:
    """Spell an account or a stored identity without invisible marks, extra spaces and full-width digits.

    Case, leading zeros, accents and the space between two words still tell accounts apart. The ledger's keys are made
    of the result, so a change here needs a data migration.
    """
    if _is_plain(text):
        return text
    # A name made only of blank characters has nothing else to be known by.
    return SEPARATOR.join(_canonical_part(part) or part for part in text.strip().split(SEPARATOR))


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _canonical_part(part: str) -> str:
    pieces = _VISIBLE_JOINER.split(_HIDDEN.sub(r"\1", part))
    shown = "".join(piece if at % 2 else visible_text(piece) for at, piece in enumerate(pieces))
    lines = unicodedata.normalize("NFC", shown.translate(FULL_WIDTH_TO_ASCII_DIGITS)).splitlines()
    spaced = "\n".join(" ".join(line.split()) for line in lines).strip()
    return _GROUPED_NUMBER.sub(lambda number: number[0].replace(" ", ""), spaced)


def normalise(*parts: str) -> str:
    """Make one identity of its parts, such as an account and an item, each in its canonical spelling."""
    if len(parts) == 1 and _is_plain(parts[0]) and 0 < len(parts[0]) <= MAX_LENGTH:
        return parts[0]
    cleaned = [canonical(part) for part in parts]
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
    """Join parts that are already canonical into one identity."""
    if len(parts) == 1:
        return parts[0]
    return SEPARATOR.join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def parts_of(identity: str) -> list[str]:
    """Split an identity of several parts: the reverse of `joined`."""
    return [re.sub(r"\\(.)", r"\1", part) for part in identity.split(SEPARATOR)]


def first_part(identity: str) -> str:
    """Return the account of an identity that was made of several parts."""
    match = _FIRST_PART.match(identity)
    return re.sub(r"\\(.)", r"\1", match.group()) if match else identity


def for_phone(device_id: int) -> str:
    """Return a phone's identity. It is made of the id, which outlives the phone's address and name."""
    return f"[phone {device_id}]"


def unreadable_on(device_id: int) -> str:
    """Return the identity that stands for whoever acted on a phone whose screen did not say who."""
    return f"[unreadable on phone {device_id}]"


def parse_device_id(identity: str) -> int | None:
    """Return the phone's id, if the identity comes from `for_phone` or `unreadable_on`."""
    match = _PHONE.fullmatch(identity)
    return int(match.group(2)) if match else None


def describe(identity: str, phone_name: str) -> Phrase:
    """Return an identity's display text."""
    if not (match := _PHONE.fullmatch(identity)):
        return verbatim(identity)
    return phrase("unreadable on %(phone)s", phone=phone_name) if match.group(1) else verbatim(phone_name)


def display_text(identity: str, phone_name: str) -> str:
    """Return what `describe` does, in the active language. It builds no phrase for an account."""
    return str(describe(identity, phone_name)) if identity.startswith("[") else identity
