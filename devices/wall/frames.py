"""Serve stored frames to the wall's viewers. It only reads and marks rows, so no phone can block a web thread."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from django.db.models import Q

from core import clock
from devices.models import Device, Frame

WANTED_FOR = timedelta(seconds=8)
# Renewed only when half of it has passed, so that most looks write nothing.
RENEWED_WITHIN = WANTED_FOR / 2
KEPT_FOR = timedelta(minutes=1)


def watch(devices: Collection[Device], *, large: bool = False) -> dict[int, Frame]:
    """Return the devices' frames without pictures, and have their hosts keep them fresh for a few seconds."""
    now, rows = clock.now(), Frame.objects.filter(device__in=devices)
    frames = rows.defer("picture").in_bulk()
    if new := [Frame(device=device) for device in devices if device.pk not in frames]:
        Frame.objects.bulk_create(new, ignore_conflicts=True)
    marks = ["wanted_until", "large_until"] if large else ["wanted_until"]
    if new or any((getattr(frame, marks[-1]) or now) < now + RENEWED_WITHIN for frame in frames.values()):
        rows.update(**dict.fromkeys(marks, now + WANTED_FOR))
    return frames | {frame.pk: frame for frame in new}


def pictures(frames: Mapping[int, Frame], known: Mapping[int, str]) -> dict[int, tuple[str, bytes]]:
    """Fetch the digest and the picture of each frame that differs from the one that a viewer has."""
    changed = [pk for pk, frame in frames.items() if frame.digest != known.get(pk)]
    rows = Frame.objects.filter(pk__in=changed).values_list("pk", "digest", "picture")
    return {pk: (digest, bytes(picture or b"")) for pk, digest, picture in rows}


def purge() -> None:
    """Delete unwatched frames: a screen is private, and an old picture would pass for a live one."""
    Frame.objects.filter(Q(wanted_until__lt=clock.now() - KEPT_FOR) | Q(wanted_until=None)).delete()
