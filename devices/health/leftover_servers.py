"""Kill automation servers that were left open to the network, as by an earlier release.

A run kills any server that it finds. This is for the phones that are not about to run anything.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from core.db import executor
from core.phrases import UserError, phrase
from core.worker.services import WorkerContext
from devices import connections
from devices.driver import automation_server
from devices.driver.adb_device import AdbDevice
from devices.health.probes import PROBED_AT_ONCE
from devices.models import Device, Lease, State

EVERY_SECONDS = 15.0

logger = logging.getLogger(__name__)


def serve(worker_context: WorkerContext) -> None:
    """Check each of the host's phones once, as soon as it is online."""
    checked: set[int] = set()
    while True:
        phones = executor.call(_unchecked, worker_context.worker.host, checked)
        with ThreadPoolExecutor(PROBED_AT_ONCE) as threads:
            outcomes = zip(phones, threads.map(partial(_check, worker_context), phones), strict=True)
            checked.update(device.pk for device, is_done in outcomes if is_done)
        if worker_context.ending.wait(EVERY_SECONDS):
            return


def _unchecked(host: str, checked: set[int]) -> list[Device]:
    idle = Device.objects.in_pool().on_host(host).filter(state=State.ONLINE, lease=None)
    return list(idle.in_bulk(set(idle.values_list("pk", flat=True)) - checked).values())


def _check(worker_context: WorkerContext, device: Device) -> bool:
    checkpoint = worker_context.raise_if_ending

    def before_killing() -> None:
        connections.open_read_only(device, checkpoint)  # It raises if another phone has the address.
        if executor.call(Lease.objects.filter(device=device).exists):
            raise UserError(phrase("A worker has started to use the phone."))

    try:
        checkpoint()
        if automation_server.kill_if_exposed(AdbDevice(device.serial, None, checkpoint), before_killing):
            logger.warning("Killed an automation server that was open to the network on %s", device)
    except UserError:
        return False
    return True
