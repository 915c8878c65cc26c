"""What each of this host's phones is doing. Whoever works a phone says how to find out, and only the wall asks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from core.phrases import Phrase

_sources: dict[int, Callable[[], Phrase]] = {}


@contextmanager
def reporting(device_id: int, source: Callable[[], Phrase]) -> Iterator[None]:
    """`source` is called from another thread, and must neither wait nor use the database."""
    _sources[device_id] = source
    try:
        yield
    finally:
        _sources.pop(device_id, None)


def current(device_id: int) -> Phrase:
    return _sources.get(device_id, Phrase)()
