"""Probe this host's phones, and those that a stopped host has left within its reach."""

import logging
import queue
import threading
import time
from dataclasses import dataclass

from django.db import transaction

from core.access import audit
from core.db import executor
from core.phrases import phrase
from core.worker.services import WorkerContext
from devices import driver, hosts, preferences
from devices.discovery import candidates, worker
from devices.health import probes
from devices.health.probes import ProbeResult
from devices.models import Device, Lease, State
from devices.models.host import working_hosts

TICK_SECONDS = 0.5
# With the probe's own deadline, a frozen phone shows within 30 seconds.
PROBE_EVERY_SECONDS = 15.0
FIRST_RETRY_SECONDS = 1.0
LAST_RETRY_SECONDS = 60.0
RELOAD_SECONDS = 4.0
# Readings that change no state are saved together, because each commit waits for the disk.
SAVE_SECONDS = 5.0
REPORT_SECONDS = 15.0
STARTED_AT_ONCE = 50
# After the database has been away, every heartbeat is old for a moment.
TAKE_OVER_AFTER_SECONDS = 4.0

_WATCHED = ("host", "serial", "spare_serial", "state", "fingerprint", "shared_serial", "android_id", "name", "enabled")

logger = logging.getLogger(__name__)


class Ending(Exception):
    pass


@dataclass
class Watch:
    device: Device
    due: float = 0
    device_info_due: float = 0
    failures: int = 0
    probing: bool = False


class HealthWorker:
    def __init__(self, worker_context: WorkerContext) -> None:
        self._worker_context, self._host = worker_context, worker_context.worker.host
        self._watches: dict[int, Watch] = {}
        self._arrived: queue.SimpleQueue[tuple[Watch, Device, ProbeResult | None]] = queue.SimpleQueue()
        self._unsaved: list[tuple[Device, ProbeResult]] = []
        self._listing: dict[str, str] = {}
        self._device_info_seconds = preferences.BATTERY_SECONDS.default
        self._reloaded = self._saved = float("-inf")
        self._reported = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        urgent = self._collect(now)
        if self._unsaved and (urgent or now - self._saved > SAVE_SECONDS):
            unsaved, self._unsaved, self._saved = self._unsaved, [], now
            executor.call(self._save, unsaved)
        if now - self._reloaded > RELOAD_SECONDS or worker.listing() is not self._listing:
            self._reloaded = now
            executor.call(self._reload, now)
        if now - self._reported > REPORT_SECONDS:
            self._reported = now
            executor.call(probes.report_failing)
            executor.call(hosts.report_stopped)
        self._probe_adb_changes()
        due = [watch for watch in self._watches.values() if watch.due <= now and not watch.probing]
        for watch in sorted(due, key=lambda watch: watch.due)[:STARTED_AT_ONCE]:
            watch.probing, watch.due = True, float("inf")
            # Only a full probe brings a phone back, or over from another host.
            full = watch.device_info_due <= now or (watch.device.state, watch.device.host) != (State.ONLINE, self._host)
            # A thread each, so that a phone which hangs holds up no other.
            threading.Thread(target=self._probe, args=(watch, watch.device, full), name="probe", daemon=True).start()

    def _reload(self, now: float) -> None:
        self._device_info_seconds = preferences.BATTERY_SECONDS.get()
        running = set(working_hosts()) - {self._host}
        phones = Device.objects.in_pool().exclude(host__in=running)
        watches, changed = {}, []
        # Few of the rows differ from last time, and making objects of them all would be most of the idle cost.
        for pk, *facts in phones.values_list("pk", *_WATCHED):
            watch = self._watches.get(pk)
            if watch and facts == [getattr(watch.device, name) for name in _WATCHED]:
                watches[pk] = watch
            elif facts[0] in ("", self._host) or driver.is_address(facts[1]) or driver.is_address(facts[2]):
                changed.append(pk)
        for pk, device in phones.defer("self_test", "values", "note").in_bulk(changed).items():
            watch = watches[pk] = self._watches.get(pk) or Watch(device)
            if device.host not in ("", self._host):
                watch.due = now + TAKE_OVER_AFTER_SECONDS
            elif (device.serial, device.state) != (watch.device.serial, watch.device.state):
                watch.due = watch.failures = 0
            watch.device = device
        self._watches = watches

    def _probe_adb_changes(self) -> None:
        """Make a probe due at once for each phone whose entry in adb's device list has changed."""
        if (listing := worker.listing()) is self._listing:
            return
        for watch in self._watches.values():
            device = watch.device
            before, after = self._listing.get(device.serial), listing.get(device.serial)
            # A failing phone's own reconnections change the list too, and must not undo its back-off.
            matters = device.state == State.ONLINE or (after == "device" and device.state != State.UNRESPONSIVE)
            if before != after and matters and device.host in ("", self._host):
                watch.due = 0
        self._listing = listing

    def _probe(self, watch: Watch, device: Device, full: bool) -> None:
        finding = None
        try:
            finding = probes.probe(device, full=full, checkpoint=self._checkpoint)
            # A dead Wi-Fi connection stays in adb's list until it is dropped. A run has deadlines of its own.
            stuck = finding.state == State.UNRESPONSIVE and watch.failures and driver.is_address(device.serial)
            if stuck and not executor.call(Lease.objects.filter(device=device).exists):
                candidates.disconnect_quietly(device.serial)
        except Ending:
            pass
        except Exception:
            logger.exception("Could not probe %s", device)
        self._arrived.put((watch, device, finding))

    def _checkpoint(self) -> None:
        if self._worker_context.ending.is_set():
            raise Ending

    def _collect(self, now: float) -> bool:
        """Schedule the next probe after each finished one. Return True if a change of state must be saved at once."""
        urgent = False
        while not self._arrived.empty():
            watch, device, finding = self._arrived.get()
            online = finding is not None and finding.state == State.ONLINE
            watch.probing, watch.failures = False, 0 if online else watch.failures + 1
            retry = min(FIRST_RETRY_SECONDS * 2 ** min(watch.failures - 1, 10), LAST_RETRY_SECONDS)
            watch.due = min(watch.due, now + (min(PROBE_EVERY_SECONDS, self._device_info_seconds) if online else retry))
            if finding is None or (device.host not in ("", self._host) and not (online and device.is_identified)):
                continue
            if finding.info:
                watch.device_info_due = now + self._device_info_seconds - TICK_SECONDS
            if finding.ids and not online:
                worker.identify_soon(finding.address)
            news = (finding.state, finding.address, self._host) != (device.state, device.serial, device.host)
            if news or finding.info or finding.reason != device.state_reason:
                self._unsaved.append((device, finding))
            urgent |= news
        return urgent

    @transaction.atomic
    def _save(self, findings: list[tuple[Device, ProbeResult]]) -> None:
        for device, finding in sorted(findings, key=lambda each: each[0].pk):
            was_online, former_host = device.state == State.ONLINE, device.host
            if former_host not in ("", self._host) and working_hosts().filter(host=former_host).exists():
                continue
            probes.record(device, finding)
            if former_host not in ("", device.host):
                audit.record(phrase("Moved a phone"), device, before={"host": former_host}, after={"host": device.host})
            if device.state == State.ONLINE and not was_online:
                candidates.delete_stale(device)


def serve(worker_context: WorkerContext) -> None:
    executor.call(hosts.join, worker_context.worker)
    health_worker = HealthWorker(worker_context)
    while not worker_context.ending.wait(TICK_SECONDS):
        if worker_context.heartbeat_is_fresh:
            health_worker.tick()
