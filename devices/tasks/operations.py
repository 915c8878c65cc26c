"""Define the device tasks that a host can be asked to do with its phones."""

import re
import time
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from core import clock
from core.access import audit
from core.access.actors import current_actor
from core.db import executor
from core.models import Worker
from core.phrases import Phrase, UserError, joined, phrase
from devices import connections, driver, pool, preferences, scrcpy, unlocking
from devices.discovery import candidates, hardware_ids, subnets
from devices.driver import pairing
from devices.driver.commands import Command
from devices.driver.read_only import ReadOnlyDevice
from devices.health import selftest
from devices.models import Candidate, Device, Lease
from devices.screen import privacy
from devices.tasks.device_tasks import Access, Answer, Operation

ADD, CONTROL = "devices.add_device", "devices.control_device"
BLINKS = 4
BLINK_SECONDS = 0.7
# adbd restarts to open its port, and a phone that has just paired takes a moment to advertise itself.
SETTLE_SECONDS = 8


def _reboot(phone: driver.Phone, device: Device) -> Answer:
    phone.reboot()
    if driver.is_address(device.serial):
        return Answer(phrase("Restarting. Most phones then need wireless debugging turned on again."))
    return Answer(phrase("Restarting."))


def _wake(phone: driver.Phone, device: Device) -> Answer:
    unlocking.unlock(phone, device)
    return Answer(phrase("Awake and unlocked."))


def _identify(phone: driver.Phone, device: Device) -> Answer:
    phone.wake()
    for _blink in range(BLINKS):
        for act in (phone.screen_off, phone.wake):
            time.sleep(BLINK_SECONDS)
            act()
    return Answer(phrase("Its screen blinked %(count)s times, and is now on.", count=BLINKS))


def _self_test(phone: driver.Phone, device: Device) -> Answer:
    report = selftest.run(phone, partial(unlocking.unlock, phone, device))
    executor.call(selftest.record, device, report)
    if reason := selftest.first_failure(report):
        raise UserError(reason)
    return Answer(phrase("Every check passed."))


def self_test_without_worker(device: Device) -> None:
    """Run the self-test for `doctor` before `serve` has started. It has no lease, so it yields to any worker's."""

    def checkpoint() -> None:
        if Lease.objects.filter(device=device, worker__in=Worker.objects.alive(clock.now())).exists():
            raise UserError(phrase("A worker has started to use the phone."))

    checkpoint()
    with connections.use(device, checkpoint) as phone, phone:
        _self_test(phone, device)


def _move_to_wifi(phone: driver.Phone, device: Device) -> Answer:
    if driver.is_address(device.serial):
        return Answer(phrase("It is on the network already."))
    found = re.search(r"inet (\d+\.\d+\.\d+\.\d+)", phone.read(Command.WIFI_ADDRESS()).output)
    if not found:
        raise UserError(phrase("%(phone)s has no Wi-Fi address. Join it to this computer's network.", phone=device))
    port = executor.call(preferences.SCAN_PORT.get)
    address, deadline = f"{found[1]}:{port}", time.monotonic() + SETTLE_SECONDS
    phone.close()
    pairing.listen_on_network(device.serial, port)
    while True:
        try:
            ids = hardware_ids.read(address)
            break
        except driver.PhoneError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
    if not hardware_ids.matches(device, ids):
        raise driver.WrongPhone(phrase("Another phone answers at %(address)s.", address=address))
    executor.call(transaction.atomic(pool.move), device, settings.HOST_NAME, address, spare=device.serial, ids=ids)
    return Answer(phrase("It is at %(address)s until it restarts. You can unplug it.", address=address))


def _open_scrcpy(phone: driver.Phone, device: Device) -> Answer:
    scrcpy.open_window(device)
    return Answer(
        phrase("scrcpy is open on the screen of %(host)s, until your reservation ends.", host=settings.HOST_NAME)
    )


def _screenshot(read_only_device: ReadOnlyDevice, device: Device, longest_side: int = 0) -> Answer:
    return Answer(content=privacy.screenshot(read_only_device, device, longest_side))


def self_test_if_new(device: Device) -> None:
    if not device.self_tested_at:
        with suppress(UserError):  # With no worker running, it is left for `doctor`.
            SELF_TEST.send(device)


def _add(address: str, name: str = "", groups: list[str] | None = None) -> Answer:
    device, to_do = pool.add(address, name=name, groups=groups)
    if not to_do:
        self_test_if_new(device)
    return Answer(to_do or phrase("%(phone)s is in the pool.", phone=device), {"id": device.pk, "to_do": bool(to_do)})


def _scan(ranges: list[str] | None = None, port: int | None = None) -> Answer:
    found = candidates.scan(ranges, port)
    new = sum(isinstance(each, Candidate) and not each.ignored for each in found)
    counts = phrase("Phones that answered: %(count)s. Waiting to be accepted: %(new)s.", count=len(found), new=new)
    if ranges or preferences.SUBNETS.get():
        return Answer(counts)
    said = joined([phrase("No subnet was given or set, so only USB and mDNS are searched."), counts])
    if lost := candidates.subnets_of_lost_phones():
        advice = phrase("To find the Wi-Fi phones that are offline, scan %(subnets)s.", subnets=", ".join(lost))
        raise UserError(joined([said, advice]))
    return Answer(said)


def _pair(address: str, code: str, connect_to: str = "") -> Answer:
    address, code = subnets.clean_address(address), "".join(code.split())
    if not driver.is_address(address) or not re.fullmatch(r"[0-9]{6}", code):
        raise UserError(phrase("Give the IP address, port and six-digit code that the phone's pairing dialog shows."))
    pairing.pair(address, code)
    audit.record(phrase("Paired a phone"), address)
    if connect_to := connect_to.strip() or _advertised_at(address.rpartition(":")[0]):
        return _add(connect_to)
    text = phrase("Paired. Now add the phone by the address on its Wireless debugging page, which has another port.")
    return Answer(text, {"to_do": True})


def _advertised_at(ip: str) -> str:
    deadline = time.monotonic() + SETTLE_SECONDS / 2
    while not (found := [each for each in pairing.advertised() if each.startswith(f"{ip}:")]):
        if time.monotonic() > deadline:
            return ""
        time.sleep(0.5)
    return found[0]


def ask_host(operation: Operation, host: str, **arguments: object) -> Answer:
    """Run an operation on a host. This host's own needs no worker, so a command works before `serve` has started."""
    if host not in ("", settings.HOST_NAME):
        return operation.ask(host, **arguments)
    current_actor().require(operation.permission)
    return operation.perform(**arguments) or Answer(Phrase())


REBOOT = Operation("reboot", _("Restart"), CONTROL, _reboot)
WAKE = Operation("wake", _("Wake"), CONTROL, _wake)
IDENTIFY = Operation("identify", _("Identify: blink the screen"), CONTROL, _identify)
MOVE_TO_WIFI = Operation("move_to_wifi", _("Move from USB to Wi-Fi"), "devices.change_device", _move_to_wifi)
SELF_TEST = Operation(
    "self_test", _("Self-test"), CONTROL, _self_test, seconds=240, start_within=600, waits_for_phone=True
)
SCRCPY = Operation("scrcpy", _("Open scrcpy on the phone's host"), CONTROL, _open_scrcpy)
SCREENSHOT = Operation("screenshot", _("Screenshot"), CONTROL, _screenshot, Access.LOOK, seconds=30)
ADD_PHONE = Operation("add", _("Add a phone"), ADD, _add, Access.HOST, start_within=300)
SCAN = Operation("scan", _("Scan"), ADD, _scan, Access.HOST, seconds=120)
PAIR = Operation("pair", _("Pair by code"), ADD, _pair, Access.HOST)
