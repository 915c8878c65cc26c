"""Run the self-test of a phone, store its results, and format them."""

import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from core import clock
from core.phrases import Phrase, phrase, verbatim
from devices import driver, notifications
from devices.driver import transcript
from devices.driver.selftest_checks import OWN_TEXTS, Check, Checks, Skipped
from devices.health.redaction import Redactor
from devices.models import Device, Transcript

Report = list[dict[str, Any]]


def run(phone: driver.Phone, unlock: Callable[[], None] | None = None) -> Report:
    """Return a row for each check, with its redacted `transcript`. It leaves the phone awake, on its home screen."""
    report: Report = []
    recordings = []
    for check in Checks(phone, unlock or phone.unlock):
        began, passed = time.monotonic(), {row["check"] for row in report if row["result"] == "ok"}
        with transcript.recording() as exchanges:
            result, detail = _perform(check) if passed.issuperset(check.needs) else ("skip", Phrase())
        took = round((time.monotonic() - began) * 1000)
        report.append({"check": check.name, "result": result, "ms": took, "detail": detail.to_data()})
        recordings.append(exchanges)
    redactor = Redactor([each for exchanges in recordings for each in exchanges], OWN_TEXTS, [phone.serial, phone.name])
    with translation.override("en"):
        for row, shown, exchanges in zip(report, rows(report), recordings, strict=True):
            heading = _line(shown | {"detail": redactor.phrase(shown["detail"])})
            row["transcript"] = "\n".join([f"## {heading}", *redactor.transcript(exchanges)])
    return report


def _perform(check: Check) -> tuple[str, Phrase]:
    try:
        detail = check.perform()
    except Skipped as reason:
        return "skip", reason.phrase
    except driver.PhoneError as error:
        return "failed", error.phrase
    return "ok", detail if isinstance(detail, Phrase) else verbatim(detail or "")


def rows(report: Report) -> Report:
    """Return the report's rows, with each detail as a `Phrase`."""
    return [row | {"detail": Phrase.from_data(row["detail"])} for row in report]


def first_failure(report: Report) -> Phrase:
    return next((row["detail"] for row in rows(report) if row["result"] == "failed"), Phrase())


@transaction.atomic
def record(device: Device, report: Report) -> None:
    text = "\n\n".join(row.get("transcript", "") for row in report)
    Transcript.objects.update_or_create(device=device, defaults={"text": text})
    device.self_test = [{name: value for name, value in row.items() if name != "transcript"} for row in report]
    device.self_tested_at = clock.now()
    device.save(update_fields=["self_test", "self_tested_at"])
    if reason := first_failure(report):
        said = phrase("%(phone)s: %(reason)s", phone=device, reason=reason)
        notifications.SELF_TEST_FAILED.open(str(device.pk), said, device.get_absolute_url())
    else:
        notifications.SELF_TEST_FAILED.close(str(device.pk))


def as_text(device: Device) -> str:
    connection = _("network") if driver.is_address(device.serial) else "USB"
    lines = [
        _("Self-test of %(phone)s") % {"phone": device} + f" ({connection}, uiautomator2 {version('uiautomator2')})"
    ]
    return "\n  ".join([*lines, *map(_line, rows(device.self_test))])


def _line(row: dict[str, Any]) -> str:
    words = {
        "ok": pgettext("self-test", "ok"),
        "skip": pgettext("self-test", "skip"),
        "failed": pgettext("self-test", "failed"),
    }
    return "{:<7}{check:<11}{ms:>6} ms  {detail!s}".format(words[row["result"]], **row).rstrip()
