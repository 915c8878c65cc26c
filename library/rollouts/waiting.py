"""Follow a rollout from a terminal."""

import time
from collections.abc import Callable

from core.phrases import Phrase, UserError, phrase
from core.worker.services import worker_is_expected
from devices.models import Device
from devices.models.device import FAILING
from library.models import Install, Rollout

POLL_SECONDS = 0.1
NO_WORKER_SECONDS = 10


def wait(rollout: Rollout, show: Callable[[int], None]) -> None:
    """Wait until a rollout stops, or only unreachable phones remain. `show` is told how many lines have ended."""
    heard = time.monotonic()
    while Rollout.objects.filter(pk=rollout.pk, state=Rollout.State.RUNNING).exists():
        remaining = list(rollout.installs.filter(active=True))
        show(rollout.installs.count() - len(remaining))
        phones = Device.objects.with_status().in_bulk([line.device_id for line in remaining])
        if worker_is_expected():
            heard = time.monotonic()
            if remaining and all(obstacle(line, phones[line.device_id]) for line in remaining):
                break
        elif time.monotonic() - heard > NO_WORKER_SECONDS:
            raise UserError(phrase("No worker is running. Start “autocontrol serve”: the rollout waits for it."))
        time.sleep(POLL_SECONDS)
    rollout.refresh_from_db()


def obstacle(line: Install, phone: Device) -> Phrase:
    """Explain why a line may have to wait for long, if it does."""
    if line.state != Install.State.WAITING:
        return Phrase()
    if not phone.enabled:
        return phrase("The phone is disabled.")
    state, why = phone.status
    if state in FAILING or state == "unknown":
        return why or (Phrase() if line.sent else line.message)
    return phone.reservation or (Phrase() if line.sent else line.message)
