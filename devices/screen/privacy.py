"""Blur the wall's and the API's screenshots of a phone while a typed secret may be on its screen.

Painting over it would take the screen's elements, which an idle phone does not give and a run can't spare the time for.
So the whole picture is blurred, from before the secret is sent until the screen has been read and found clean.
"""

import io
from contextlib import suppress

from core.db import executor
from core.secrets.vault import scrub
from devices.driver import Phone, PhoneError
from devices.driver.read_only import ReadOnlyDevice
from devices.models import Device
from devices.screen.dump import BadDump

# Across the longer side. The layout shows, and no letter does.
BLURRED_PIXELS = 32


def expect_secret(device: Device) -> None:
    """Start blurring. Call it before the secret can reach the phone, where the database may be used."""
    _set(device, True)


def unblur_if_secret_is_gone(phone: Phone, device: Device) -> None:
    """Clear `may_show_secret` if the screen shows no secret. Call it when a use of the phone ends."""
    if device.may_show_secret:
        with suppress(PhoneError, BadDump):
            labels = "\n".join(f"{each.text}\n{each.desc}" for each in phone.screen().elements)
            if executor.call(scrub, labels) == labels:
                executor.call(_set, device, False)


def screenshot(read_only_device: ReadOnlyDevice, device: Device, longest_side: int = 0) -> bytes:
    picture = read_only_device.screenshot(longest_side)
    # A run may have begun, or ended, while the picture was taken.
    if device.may_show_secret or executor.call(Device.objects.filter(pk=device.pk, may_show_secret=True).exists):
        return _blurred(picture)
    return picture


def _set(device: Device, may_show_secret: bool) -> None:
    Device.objects.filter(pk=device.pk).update(may_show_secret=may_show_secret)
    device.may_show_secret = may_show_secret


def _blurred(picture: bytes) -> bytes:
    from PIL import Image

    image, jpeg = Image.open(io.BytesIO(picture)), io.BytesIO()
    size = image.size
    image.thumbnail((BLURRED_PIXELS, BLURRED_PIXELS))
    image.resize(size).save(jpeg, "JPEG")
    return jpeg.getvalue()
