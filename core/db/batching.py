"""Gather the items that many threads hand in, so that one call does the work for all of them."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger(__name__)


@contextmanager
def batching(
    work: Callable[[list[T]], object], *, gap_seconds: Callable[[], float], name: str
) -> Iterator[Callable[[T], None]]:
    """Yield a function that takes one item, and returns or raises once `work` has dealt with it.

    Batches begin at least `gap_seconds()` apart, so an item that comes alone does not wait. When a batch fails, each of
    its items is tried by itself: `work` must be safe to repeat.
    """
    waiting: deque[tuple[T, Future[None]]] = deque()
    next_batch_at = 0.0

    def hand_in(item: T) -> None:
        done: Future[None] = Future()
        waiting.append((item, done))
        thread.submit(take_batch)
        done.result()

    def take_batch() -> None:
        nonlocal next_batch_at
        if waiting:
            time.sleep(max(0, next_batch_at - time.monotonic()))
            next_batch_at = time.monotonic() + gap_seconds()
            perform([waiting.popleft() for _ in range(len(waiting))])

    def perform(batch: list[tuple[T, Future[None]]]) -> None:
        try:
            work([item for item, _done in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            logger.warning("Trying %s items of %s again one by one: %s", len(batch), name, error)
            for entry in batch:
                perform([entry])
        else:
            for _item, done in batch:
                done.set_result(None)

    with ThreadPoolExecutor(1, thread_name_prefix=name) as thread:
        yield hand_in
