"""Discover phones in the background, by tracking adb's device list and by scanning."""

import logging
import queue
import time
from contextlib import suppress

from django.db import connection

from core.db import executor
from core.phrases import Phrase, UserError
from core.worker.services import WorkerContext
from devices import driver, hosts, preferences
from devices.discovery import candidates
from devices.driver import adb
from devices.models import Source

ADB_RETRY_SECONDS = 2
NO_ADB_RETRY_SECONDS = 30
WAKE_SECONDS = 1.0

logger = logging.getLogger(__name__)
_listing: dict[str, str] = {}
_to_identify: queue.SimpleQueue[str] = queue.SimpleQueue()


def listing() -> dict[str, str]:
    """Return adb's state for each serial that it lists. Each change makes a new dict."""
    return _listing


def identify_soon(address: str) -> None:
    _to_identify.put(address)


def track(worker_context: WorkerContext) -> None:
    global _listing

    recorded: Phrase | None = None
    while not worker_context.ending.is_set():
        pause = ADB_RETRY_SECONDS
        try:
            for latest in adb.track_devices(worker_context.raise_if_ending):
                changed = [serial for serial, state in latest.items() if _listing.get(serial) != state]
                _listing = latest
                for serial in changed:
                    identify_soon(serial)
                if recorded != Phrase():
                    recorded = Phrase()
                    executor.call(hosts.set_adb_trouble, recorded)
        except driver.PhoneError as error:
            pause = NO_ADB_RETRY_SECONDS
            if recorded != error.phrase:
                recorded = error.phrase
                executor.call(hosts.set_adb_trouble, recorded)
        except UserError:
            pass  # The worker is stopping.
        _listing = {}
        worker_context.ending.wait(pause)


def identify_queued(worker_context: WorkerContext) -> None:
    """Identify the phones at addresses that adb has just listed, or where a probe found another phone."""
    while not worker_context.ending.is_set():
        try:
            addresses = {_to_identify.get(timeout=WAKE_SECONDS)}
        except queue.Empty:
            continue
        while not _to_identify.empty():
            addresses.add(_to_identify.get())
        found = candidates.listed_sources({address: _listing.get(address, "") for address in addresses})
        _identify(found)


def scan(worker_context: WorkerContext) -> None:
    scanned = time.monotonic() - preferences.SCAN_SECONDS.default + 5 * WAKE_SECONDS
    subnets: list[str] = []
    while not worker_context.ending.wait(3 * WAKE_SECONDS):
        before = subnets
        subnets, seconds = executor.call(lambda: (preferences.SUBNETS.get(), preferences.SCAN_SECONDS.get()))
        if subnets == before and time.monotonic() - scanned < seconds:
            continue
        scanned = time.monotonic()
        try:
            if subnets or _listing or not executor.call(hosts.has_adb_trouble):
                candidates.scan(stopping=worker_context.ending.is_set, thorough=False)
        except UserError as problem:
            logger.warning("Could not scan: %s", problem)
        finally:
            connection.close()


def _identify(found: dict[str, Source]) -> None:
    try:
        with suppress(driver.PhoneError):  # adb has gone, which the tracker reports.
            candidates.identify(found, thorough=False)
    finally:
        connection.close()
