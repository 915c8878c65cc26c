"""Take the screenshots that viewers of the wall want. This service never starts or keeps an on-phone server."""

import hashlib
import logging
import queue
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from core import clock
from core.db import executor
from core.phrases import Phrase, UserError, phrase
from core.worker.lookout import Watch
from core.worker.services import WorkerContext
from devices import connections
from devices.models import Frame, Lease
from devices.models.device import FAILING
from devices.screen import privacy
from devices.wall import activity

TICK_SECONDS = 0.2
UNWATCHED_TICK_SECONDS = 0.5
TILE_SIDE, LARGE_SIDE = 400, 1100
# Between two pictures of one phone, by whether it is opened and whether it is in a run.
GAP_SECONDS = {(False, False): 2.0, (False, True): 5.0, (True, False): 0.2, (True, True): 2.0}
# For all the tiles of a host together. Decoding a screenshot takes the processor that runs need.
TILES_A_SECOND, TILES_A_SECOND_DURING_RUNS = 12.0, 2.0
MOST_AT_ONCE = 24
TIMEOUT_SECONDS = 10
AFTER_A_FAILURE_SECONDS = 15
# Tiles' changes are stored together, because on SQLite every write makes a run's ledger wait.
STORE_SECONDS = 1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Wanted:
    frame: Frame
    large: bool
    in_a_run: bool


class Camera:
    def __init__(self, worker_context: WorkerContext) -> None:
        self._worker_context = worker_context
        self._taking: set[int] = set()
        self._taken: queue.SimpleQueue[tuple[int, bytes, Phrase]] = queue.SimpleQueue()
        self._taken_at: dict[int, float] = {}
        self._changes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        self._allowance, self._ticked, self._stored = 0.0, time.monotonic(), 0.0

    def tick(self) -> bool:
        """Store finished screenshots and start those that are due. Return False while nobody is watching."""
        wanted, has_runs = executor.call(_wanted, self._worker_context.worker.host)
        now = time.monotonic()
        self._collect(wanted, now)
        if self._changes and (now - self._stored > STORE_SECONDS or any(wanted[pk].large for pk in self._changes)):
            executor.call(_store, self._changes)
            self._changes, self._stored = defaultdict(dict), now
        rate = TILES_A_SECOND_DURING_RUNS if has_runs else TILES_A_SECOND
        self._allowance, self._ticked = min(self._allowance + (now - self._ticked) * rate, rate), now
        for each in self._due(wanted, now):
            if each.large or (self._allowance >= 1 and len(self._taking) < MOST_AT_ONCE):
                self._allowance -= not each.large
                self._taking.add(each.frame.pk)
                threading.Thread(target=self._take, args=(each,), name=f"camera-{each.frame.pk}", daemon=True).start()
        return bool(wanted)

    def _due(self, wanted: dict[int, _Wanted], now: float) -> list[_Wanted]:
        """Return the frames that are due for a screenshot, those that have waited longest first."""
        waited = {pk: now - self._taken_at.get(pk, float("-inf")) for pk in wanted.keys() - self._taking}
        return [
            each
            for pk in sorted(waited, key=lambda pk: (-waited[pk], pk))
            if (each := wanted[pk]).frame.device.state not in FAILING
            and waited[pk] >= GAP_SECONDS[each.large, each.in_a_run]
        ]

    def _collect(self, wanted: dict[int, _Wanted], now: float) -> None:
        while not self._taken.empty():
            pk, picture, problem = self._taken.get()
            self._taking.discard(pk)
            self._taken_at[pk] = now + (AFTER_A_FAILURE_SECONDS if problem else 0)
            digest = hashlib.blake2b(picture, digest_size=8).hexdigest() if picture else ""
            if pk in wanted and (
                pk in self._changes or (wanted[pk].frame.digest, wanted[pk].frame.problem) != (digest, problem)
            ):
                self._changes[pk] |= {"picture": picture, "digest": digest, "problem": problem}
        for pk, each in wanted.items():
            if (doing := activity.current(pk)) != self._changes.get(pk, {}).get("activity", each.frame.activity):
                self._changes[pk]["activity"] = doing
        for pk in self._changes.keys() - wanted.keys():
            del self._changes[pk]

    def _take(self, wanted: _Wanted) -> None:
        deadline, picture, problem = time.monotonic() + TIMEOUT_SECONDS, b"", Phrase()

        def checkpoint() -> None:
            if self._worker_context.ending.is_set() or time.monotonic() > deadline:
                raise UserError(phrase("It gave no picture in %(limit)s seconds.", limit=TIMEOUT_SECONDS))

        try:
            read_only_device = connections.open_read_only(wanted.frame.device, checkpoint)
            picture = privacy.screenshot(
                read_only_device, wanted.frame.device, LARGE_SIDE if wanted.large else TILE_SIDE
            )
        except UserError as error:
            problem = error.phrase
        except Exception as error:
            logger.exception("Could not take a picture of %s", wanted.frame.device)
            problem = phrase("An internal error, which the text log has in full: %(error)s", error=repr(error))
        self._taken.put((wanted.frame.pk, picture, problem))


def serve(worker_context: WorkerContext) -> None:
    camera = Camera(worker_context)
    watch = Watch(lambda until: [Frame.objects.filter(wanted_until__gt=clock.now())], UNWATCHED_TICK_SECONDS)
    while not (worker_context.ending.wait(TICK_SECONDS) if camera.tick() else worker_context.lookout.wait(watch)):
        pass


def _wanted(host: str) -> tuple[dict[int, _Wanted], bool]:
    """Return the frames that this host is to keep fresh, and whether any of its phones is in a run."""
    now = clock.now()
    if not Frame.objects.filter(wanted_until__gt=now).exists():
        return {}, False
    here = Frame.objects.filter(wanted_until__gt=now, device__host__in=["", host], device__retired_at=None)
    frames = list(here.select_related("device").defer("picture", "device__values", "device__self_test", "device__note"))
    if not frames:
        return {}, False
    in_runs = set(Lease.objects.of_runs().filter(worker__host=host).values_list("device", flat=True))
    return {f.pk: _Wanted(f, (f.large_until or now) > now, f.pk in in_runs) for f in frames}, bool(in_runs)


@transaction.atomic
def _store(changes: dict[int, dict[str, Any]]) -> None:
    for pk in sorted(changes):
        Frame.objects.filter(pk=pk).update(**changes[pk])
