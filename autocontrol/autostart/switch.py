"""Turn the automatic start on and off, and keep it pointed at the copy of AutoControl that ran last."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from autocontrol import environment
from autocontrol.autostart import entries, launcher
from autocontrol.serving.address import AUTOMATIC, Address
from core.access import audit
from core.phrases import UserError, phrase

SCRIPT: Path = settings.DATA_DIR / "autostart.py"
OPTIONS = SCRIPT.with_suffix(".json")


def entry() -> entries.Entry:
    """Return this data folder's entry. Each folder has its own, and none has the name of a hand-written service."""
    return entries.for_this_system(f"autocontrol-{hashlib.sha256(bytes(settings.DATA_DIR)).hexdigest()[:8]}")


def is_on() -> bool:
    return OPTIONS.exists() and entry().is_enabled()


def turn_on(bind: str | None, variable_names: list[str]) -> None:
    """Have `serve` start with this `bind`, and with the values that these variables have now."""
    if _is_forbidden():
        raise UserError(phrase("The automatic start can't be turned on in the demo, or with AUTOCONTROL_NO_AUTOSTART."))
    arguments = ["--no-web"] if bind is None else [] if bind == AUTOMATIC else ["--bind", str(Address.parse(bind))]
    # Windows gives PATH at log-on. A service's own has neither Homebrew's adb nor one in the home folder.
    names = variable_names if sys.platform == "win32" else [*variable_names, "PATH"]
    with _explaining_refusals():
        _write(arguments, {name: os.environ[name] for name in names if name in os.environ})
        entry().enable()
    audit.record(phrase("Turned the automatic start on"), settings.HOST_NAME)


def turn_off() -> None:
    if not (OPTIONS.exists() or entry().exists()):
        return
    with _explaining_refusals():
        entry().remove()
        for file in (SCRIPT, OPTIONS):
            file.unlink(missing_ok=True)
    audit.record(phrase("Turned the automatic start off"), settings.HOST_NAME)


def point_at_this_copy() -> None:
    """Update an existing entry, since an older copy would refuse the database that this one has upgraded."""
    if OPTIONS.exists() and not _is_forbidden() and entry().exists():
        with _explaining_refusals():
            stored = json.loads(OPTIONS.read_text(encoding="utf-8"))
            _write(stored["arguments"], stored["variables"])


def _write(arguments: list[str], variables: dict[str, str]) -> None:
    entry().write(SCRIPT)
    options = {"python": sys.executable, "program": str(settings.BASE_DIR), "arguments": arguments}
    environment.write_private(SCRIPT, Path(launcher.__file__).read_text(encoding="utf-8"))
    environment.write_private(OPTIONS, json.dumps(options | {"variables": variables}, indent=2))


def _is_forbidden() -> bool:
    return bool(environment.variable("AUTOCONTROL_NO_AUTOSTART"))


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        raise UserError(
            phrase(
                "The automatic start could not be changed: %(cause)s. If an antivirus program asked, allow it. "
                "Then turn it off and on again.",
                cause=str(error),
            )
        ) from error
