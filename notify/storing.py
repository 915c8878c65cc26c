"""Makes a caller's keys and text fit to store, so that odd text fails no transaction and holds no secret."""

import hashlib
import json

from core.phrases import Phrase
from core.secrets.vault import scrub


def digest(*parts: str) -> str:
    """A key of one length that no collation confuses with another."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def storable(text: str) -> str:
    return scrub(text).encode(errors="replace").decode()


def storable_phrase(text: Phrase) -> Phrase:
    values = {name: storable_phrase(v) if isinstance(v, Phrase) else storable(v) for name, v in text.values.items()}
    return Phrase(text.template, values)
