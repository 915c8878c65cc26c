"""Trying each kind of driver operation on a phone, harmlessly, for a report that can go into a bug."""

import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from core import clock
from core.phrases import Phrase, phrase, verbatim
from devices import driver, inbox
from devices.models import Device
from devices.selectors import Selector

SETTINGS_APP = "com.android.settings"
TEST_FILE = "/data/local/tmp/autocontrol-self-test"
PROPERTIES = ("ro.product.manufacturer", "ro.product.model", "ro.build.version.release", "ro.build.version.sdk")
# With these failed, the rest would only fail in the same way.
ESSENTIAL = {"shell", "server"}
# With these failed, a touch could land in an app or on the lock screen.
BEFORE_TOUCHING = {"unlock", "key"}
TOUCHING = {"tap", "swipe", "open_app"}

Report = list[dict[str, Any]]


def run(phone: driver.Phone) -> Report:
    """A row for each check. It leaves the phone awake, on its home screen."""
    report: Report = []
    failed: set[str] = set()
    for name, check in _checks(phone):
        began, result = time.monotonic(), "ok"
        if failed & ESSENTIAL or (name in TOUCHING and failed & BEFORE_TOUCHING):
            result, detail = "skip", Phrase()
        else:
            try:
                detail = verbatim(check() or "")
            except driver.PhoneError as error:
                result, detail = "failed", error.phrase
                failed.add(name)
        took = round((time.monotonic() - began) * 1000)
        report.append({"check": name, "result": result, "ms": took, "detail": detail.to_data()})
    return report


def _checks(phone: driver.Phone) -> Iterator[tuple[str, Callable[[], object]]]:
    def find() -> None:
        kind = next((each.class_name for each in phone.screen().elements if each.class_name), "")
        if not kind or not phone.find(Selector.model_validate({"class": kind}), 2):
            raise driver.Unreadable(phrase("An element that the screen showed could not be found."))

    def clipboard() -> None:
        before = phone.get_clipboard()
        phone.set_clipboard("AutoControl 自检 ✓")
        phone.set_clipboard(before)

    def push() -> None:
        phone.push(Path(__file__), TEST_FILE)
        phone.shell(["rm", TEST_FILE])

    def swipe() -> None:
        width = phone.size()[0]
        phone.swipe(width * 2 // 5, 1, width * 3 // 5, 1)

    def open_app() -> None:
        phone.open_app(SETTINGS_APP)
        phone.press_key("home")

    yield "shell", lambda: " ".join(phone.query(["getprop", name]).output.strip() for name in PROPERTIES)
    yield "push", push
    yield "server", lambda: "{}x{}".format(*phone.size())
    yield "unlock", phone.unlock
    yield "hierarchy", lambda: len(phone.screen().elements)
    yield "screenshot", lambda: f"{len(phone.screenshot()) // 1024} KB"
    yield "clipboard", clipboard
    yield "key", lambda: phone.press_key("home")
    yield "find", find
    # On the top edge of the status bar, over the home screen, where there is nothing to press.
    yield "tap", lambda: phone.tap(phone.size()[0] // 2, 1)
    yield "swipe", swipe
    yield "open_app", open_app


def rows(report: Report) -> Report:
    """The report with each detail as a `Phrase`."""
    return [row | {"detail": Phrase.from_data(row["detail"])} for row in report]


def first_failure(report: Report) -> Phrase:
    return next((row["detail"] for row in rows(report) if row["result"] == "failed"), Phrase())


@transaction.atomic
def record(device: Device, report: Report) -> None:
    device.self_test, device.self_tested_at = report, clock.now()
    device.save(update_fields=["self_test", "self_tested_at"])
    if reason := first_failure(report):
        text = phrase("%(phone)s: %(reason)s", phone=device, reason=reason)
        inbox.SELF_TEST_FAILED.open(str(device.pk), text, device.get_absolute_url())
    else:
        inbox.SELF_TEST_FAILED.close(str(device.pk))


def as_text(device: Device) -> str:
    link = "network" if driver.is_address(device.serial) else "USB"
    lines = [_("Self-test of %(phone)s") % {"phone": device} + f" ({link}, uiautomator2 {version('uiautomator2')})"]
    for row in rows(device.self_test):
        lines.append(f"  {row['result']:<7}{row['check']:<11}{row['ms']:>6} ms  {row['detail']}".rstrip())
    return "\n".join(lines)
