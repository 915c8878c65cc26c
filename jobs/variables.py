"""What `${name}` can stand for, beside the variables that steps set."""

from typing import TYPE_CHECKING

from core import clock, secrets
from core.phrases import NotFound, phrase

if TYPE_CHECKING:
    from jobs.models import Run

SECRET = "secret."

BUILT_IN = ("phone.name", "phone.model", "job.name", "date", "time")


def is_secret(name: str) -> bool:
    return name.startswith(SECRET)


def value_of(name: str, run: "Run") -> str:
    if name in BUILT_IN:
        now = clock.now().astimezone(clock.zone())
        values = (str(run.device), run.device.model, run.job.name, f"{now:%Y-%m-%d}", f"{now:%H:%M}")
        return values[BUILT_IN.index(name)]
    if is_secret(name):
        return secrets.reveal(name.removeprefix(SECRET))
    raise NotFound(phrase("The variable “%(name)s” has no value: the step that sets it did not run.", name=name))
