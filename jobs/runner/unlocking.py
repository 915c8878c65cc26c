"""Unlock a phone with its owner's PIN. Wrong ones lock or wipe a phone, so one that has failed is never typed again."""

from contextlib import suppress

from core.db import executor
from core.models import Secret
from core.phrases import phrase
from devices.driver import Locked, Phone
from devices.models import Device
from jobs.models import ScreenLock
from jobs.preferences import UNLOCK_SECRET


def unlock(phone: Phone, device: Device) -> None:
    secret, has_failed = executor.call(_secret_for, device)
    if secret is None:
        return phone.unlock()
    if has_failed:
        with suppress(Locked):
            return phone.unlock()
        raise Locked(
            phrase(
                "Phone %(phone)s is locked. The PIN in the secret %(name)s did not open it, and is not tried again "
                "until that secret is saved anew.",
                phone=device,
                name=secret.name,
            )
        )
    typed = False

    def note_the_try() -> None:
        # Before it is typed, so that a crash can't lead to a second try.
        nonlocal typed
        executor.call(ScreenLock.objects.update_or_create, device=device, defaults={"failed_pin": _version(secret)})
        typed = True

    phone.unlock(executor.call(secret.value.reveal), before_pin=note_the_try)
    if typed:
        executor.call(ScreenLock.objects.filter(device=device).update, failed_pin="")
    return None


def _secret_for(device: Device) -> tuple[Secret | None, bool]:
    lock = ScreenLock.objects.filter(device=device).first()
    name = (lock and lock.secret_name) or UNLOCK_SECRET.get()
    secret = Secret.objects.filter(name__iexact=name).first() if name else None
    return secret, bool(secret and lock and lock.failed_pin == _version(secret))


def _version(secret: Secret) -> str:
    return f"{secret.name} {secret.changed_at.timestamp()}"
