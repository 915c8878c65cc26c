"""Write the file of `doctor --report`: what it takes to fix a phone that we have never seen."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import autocontrol
from autocontrol.doctor import Finding
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from devices import driver
from devices.driver import adb
from devices.models import Device, Transcript

PACKAGES = ("Django", "adbutils", "uiautomator2")


def write(path: Path, findings: Sequence[Finding], phones: Sequence[Device]) -> None:
    lines = [*_versions(), "", "# Findings", *map(_format_finding, findings)]
    for number, device in enumerate(phones, 1):
        lines += ["", f"# Phone {number}", *_describe_phone(device)]
    try:
        path.write_text(scrub("\n".join(lines)) + "\n", encoding="utf-8")
    except OSError as error:
        raise UserError(
            phrase("%(file)s could not be written (%(reason)s).", file=path, reason=error.strerror)
        ) from None


def _versions() -> Iterator[str]:
    yield f"# AutoControl {autocontrol.__version__}"
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    with suppress(UserError):  # It is among the findings.
        yield f"adb protocol {adb.server_version()}"


def _format_finding(finding: Finding) -> str:
    """Format a finding in English and without its values, which name people's phones, hosts and folders."""
    message = finding.message
    # A finding about one phone wraps the message that matters.
    if isinstance(reason := message.values.get("reason"), Phrase):
        message = reason
    is_version = (finding.check, finding.level) == ("database", "ok")
    text = str(message) if is_version else message.template.removeprefix("%(text)s")
    return f"{finding.level:<8}{finding.check:<10}{text}".rstrip()


def _describe_phone(device: Device) -> Iterator[str]:
    link = "network" if driver.is_address(device.serial) else "USB"
    yield f"{device.model}, Android {device.android_version}, over {link}, {device.state}"
    if recorded := Transcript.objects.filter(device=device).first():
        yield f"Self-test of {device.self_tested_at:%Y-%m-%d %H:%M} UTC. “>” was sent, and *** is hidden.\n"
        yield recorded.text
