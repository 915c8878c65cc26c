"""Run the checks of the `doctor` command. Each finding that is not good says what to do."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

from backup import maintenance
from core import clock, startup
from core.db import executor, integrity
from core.models import Worker
from core.monitoring import diagnosis
from core.phrases import Phrase, UserError, phrase, verbatim
from devices import hosts
from devices.discovery import hardware_ids
from devices.driver import adb
from devices.health import probes, selftest
from devices.models import Candidate, Device, State
from devices.models.device import FAILING
from devices.models.host import not_running
from devices.tasks import device_tasks, operations

LEAST_FREE_BYTES = 500 * 2**20
MOST_SKEW_SECONDS = 30
PROTOCOL_WITH_PAIRING = 41

Level = Literal["ok", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: Phrase


def run_checks() -> Iterator[Finding]:
    yield from _run_check("adb", _check_adb)
    yield from _run_check("disk", _check_disk)
    about_database = list(_run_check("database", _check_database))
    yield from about_database
    # On a full disk the workers and phones would only seem to be down, and their cures would mislead.
    if about_database[0].level != "error" and not diagnosis.disk_problem():
        for name, check in (
            ("keys", _check_keys),
            ("clock", _check_clock),
            ("workers", _check_workers),
            ("phones", _check_phones),
        ):
            yield from _run_check(name, check)


def _run_check(name: str, check: Callable[[], Iterator[tuple[Level, Phrase]]]) -> Iterator[Finding]:
    try:
        for level, message in check():
            yield Finding(name, level, message)
    except UserError as problem:
        yield Finding(name, "error", problem.phrase)
    except (DatabaseError, OSError) as error:
        if cause := diagnosis.problem_behind(error):
            yield Finding(name, "error", cause.phrase)
        elif isinstance(error, DatabaseError):
            cure = phrase("The database failed (%(reason)s). Check that it runs, and DATABASE_URL.", reason=error)
            yield Finding(name, "error", cure)
        else:
            raise


def _check_adb() -> Iterator[tuple[Level, Phrase]]:
    if (version := adb.server_version()) < PROTOCOL_WITH_PAIRING:
        yield (
            "warning",
            phrase("adb 1.0.%(version)s is old. Install Android's current platform tools.", version=version),
        )
    else:
        yield "ok", verbatim(f"1.0.{version}")


def _check_disk() -> Iterator[tuple[Level, Phrase]]:
    if problem := diagnosis.disk_problem():
        raise problem
    for folder in diagnosis.folders():
        free = shutil.disk_usage(folder).free
        words = {"folder": folder, "free": free // 2**20}
        if free < LEAST_FREE_BYTES:
            yield "error", phrase("%(folder)s has only %(free)s MB free. Make room on that disk.", **words)
        else:
            yield "ok", phrase("%(folder)s has %(free)s MB free.", **words)


def _check_database() -> Iterator[tuple[Level, Phrase]]:
    if problem := integrity.find_problem():
        raise problem
    startup.prepare()
    yield "ok", verbatim(f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}")


def _check_keys() -> Iterator[tuple[Level, Phrase]]:
    if problem := diagnosis.key_problem():
        raise problem
    yield "ok", phrase("Every secret can be read.")


def _check_clock() -> Iterator[tuple[Level, Phrase]]:
    now = clock.now()
    if (skew := abs((now - timezone.now()).total_seconds())) > MOST_SKEW_SECONDS:
        yield (
            "warning",
            phrase(
                "This computer's clock is %(seconds)s s from the database's. Turn on network time on both.",
                seconds=round(skew),
            ),
        )
    else:
        yield "ok", verbatim(f"{now.astimezone(clock.zone()):%Y-%m-%d %H:%M} {clock.zone()}")


def _check_workers() -> Iterator[tuple[Level, Phrase]]:
    if hold := maintenance.current_hold():
        yield "warning", hold.refusal().phrase
    running = set(Worker.objects.alive(clock.now()).values_list("host", flat=True))
    for name in sorted(running):
        yield "ok", phrase("The host %(host)s is running.", host=name)
    if settings.HOST_NAME not in running:
        yield "warning" if running else "error", not_running(settings.HOST_NAME)
    for host in hosts.overview().exclude(name=settings.HOST_NAME):
        if host.name not in running and Device.objects.filter(enabled=True, host=host.name).exists():
            yield "error", not_running(host.name)
        elif host.name in running and host.adb_trouble:
            yield "error", _about(host, host.adb_trouble)


def _check_phones() -> Iterator[tuple[Level, Phrase]]:
    phones = probes.current(Device.objects.filter(enabled=True))
    for device in phones:
        state, reason = device.status
        if state in FAILING:
            yield "error", _about(device, reason)
        if device.battery_alarm:
            yield "warning", _about(device, phrase("Its battery is low. Charge it."))
        for weakness in filter(None, [hardware_ids.weak_id_warning(device), selftest.first_failure(device.self_test)]):
            yield "warning", _about(device, weakness)
    if waiting := Candidate.objects.filter(ignored=False).count():
        yield "warning", phrase("Found phones that wait: %(count)s. See “autocontrol device found”.", count=waiting)
    if not phones:
        yield "warning", phrase("There are no phones yet. Plug one in and run “autocontrol device scan”.")
    elif online := sum(device.status[0] in (State.ONLINE, State.BUSY) for device in phones):
        yield "ok", phrase("%(online)s of %(count)s answer.", online=online, count=len(phones))


def self_test(phones: Sequence[Device]) -> Iterator[Finding]:
    """Self-test each phone through its host or, where that is this one and it is not running, directly."""
    idle_here = not Worker.objects.alive(clock.now()).filter(host=settings.HOST_NAME).exists()

    def test(device: Device) -> Finding:
        before = device.self_tested_at
        try:
            if idle_here and device.host in ("", settings.HOST_NAME):
                operations.self_test_without_worker(device)
            else:
                device_tasks.get_answer(device_tasks.wait(operations.SELF_TEST.send(device)))
        except UserError as problem:
            device.refresh_from_db()
            ran = device.self_tested_at != before
            return Finding(
                "self-test", "error", verbatim(selftest.as_text(device)) if ran else _about(device, problem.phrase)
            )
        else:
            device.refresh_from_db()
            return Finding("self-test", "ok", verbatim(selftest.as_text(device)))
        finally:
            connection.close()

    with ThreadPoolExecutor(executor.SERVER_CONNECTIONS) as threads:
        yield from threads.map(test, phones)


def _about(subject: object, reason: Phrase) -> Phrase:
    return phrase("%(phone)s: %(reason)s", phone=subject, reason=reason)
