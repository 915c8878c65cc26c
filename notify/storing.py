"""Makes a caller's keys and text fit to store, so that odd text never fails the transaction that reports it."""

import hashlib
import json

from core.phrases import Phrase


def digest(*parts: str) -> str:
    """A key of one length that no collation confuses with another."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def storable_phrase(text: Phrase) -> Phrase:
    values = {name: storable_phrase(v) if isinstance(v, Phrase) else storable(v) for name, v in text.values.items()}
    return Phrase(text.template, values)
