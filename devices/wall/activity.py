"""Tell the wall what each of this host's phones is doing, through callbacks that their users register."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from core.phrases import Phrase

_sources: dict[int, Callable[[], Phrase]] = {}


@contextmanager
def reporting(device_id: int, source: Callable[[], Phrase]) -> Iterator[None]:
    """Register a phone's `source` for the block. Another thread calls it: it must not wait or use the database."""
    _sources[device_id] = source
    try:
        yield
    finally:
        _sources.pop(device_id, None)


def current(device_id: int) -> Phrase:
    return _sources.get(device_id, Phrase)()
