"""Have a phone follow a finger that is still moving in a browser.

One device task holds the phone from the touch to the lift. The browser keeps replacing the path in the task's row with
a longer one, so a request that is lost, late or repeated changes nothing.
"""

import time
from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, Field

from core.db import executor
from core.phrases import UserError, phrase
from devices.driver import Phone
from devices.models import DeviceTask

LONGEST_SECONDS = 30
MOST_POINTS = 2000
POLL_SECONDS = 0.02
# A browser also reports a finger that rests, several times a second.
SILENCE_SECONDS = 3

Share = Annotated[float, Field(ge=0, le=1)]


class Stroke(BaseModel):
    """A finger's path so far. Each point is two fractions of the picture, and the seconds since the touch."""

    path: list[tuple[Share, Share, Annotated[float, Field(ge=0, le=LONGEST_SECONDS)]]] = Field(
        default=[], max_length=MOST_POINTS
    )
    lifted: bool = False


def extend(task: DeviceTask, stroke: Stroke) -> None:
    """Give a drag's task more of its path."""
    known = Stroke(**task.arguments)
    if not known.lifted and (len(stroke.path), stroke.lifted) > (len(known.path), False):
        DeviceTask.objects.unfinished().filter(pk=task.pk).update(arguments=task.arguments | stroke.model_dump())


def follow(phone: Phone, task: DeviceTask, to_pixels: Callable[[float, float], tuple[int, int]]) -> None:
    """Send the path as it grows, at the pace at which it was drawn: that decides a long press, and a fling."""
    stroke, done = Stroke(**task.arguments), 1
    at = to_pixels(*stroke.path[0][:2])
    with phone.finger(*at) as move:
        began = heard = time.monotonic()
        while True:
            if points := stroke.path[done:]:
                # After a gap in the network, the path goes on from here and is not rushed.
                began = max(began, time.monotonic() - points[0][2])
                for (x, y, seconds), following in zip(points, [*points[1:], None], strict=True):
                    if following and began + following[2] < time.monotonic():
                        continue  # The phone is slower than the finger.
                    time.sleep(max(began + seconds - time.monotonic(), 0))
                    phone.checkpoint()
                    if at != (at := to_pixels(x, y)):
                        move(*at)
                done, heard = len(stroke.path), time.monotonic()
            elif not stroke.lifted:
                if time.monotonic() - heard > SILENCE_SECONDS:
                    raise UserError(phrase("The browser went silent during a drag, so the finger was lifted."))
                phone.checkpoint()
                time.sleep(POLL_SECONDS)
            if stroke.lifted:
                return
            executor.call(task.refresh_from_db, fields=["arguments"])
            stroke = Stroke(**task.arguments)
