import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rich.console import Console

from core.management import base
from core.phrases import Phrase, UserError
from devices import pool, preferences, serializers
from devices.discovery import candidates
from devices.health import probes
from devices.health.probes import PROBED_AT_ONCE
from devices.models import Candidate, Device, DeviceTask
from devices.tasks import bulk, device_tasks, operations
from devices.tasks.device_tasks import Answer

SELF_TEST_PATIENCE_SECONDS = 30


class Command(base.Command):
    def declare(self) -> None:
        add = self.verb("add", self.add)
        add.add_argument("addresses", nargs="+", metavar="ADDRESS", help=_("a USB serial, or IP:port"))
        add.add_argument("--name", default="", help=_("what to call the phone"))
        listing = self.verb("list", self.list)
        listing.add_argument("--retired", action="store_true", help=_("the retired phones instead"))
        scan = self.verb("scan", self.scan)
        scan.add_argument("subnets", nargs="*", metavar="SUBNET", help=_("as 192.168.1.0/24; default: the settings'"))
        scan.add_argument("--port", type=base.positive, metavar="N", help=_("default: the settings', 5555"))
        self.verb("found", self.found)
        accept = self.verb("accept", self.accept)
        accept.add_argument("addresses", nargs="*", metavar="ADDRESS")
        accept.add_argument("--all", action="store_true", help=_("every found phone that is not ignored"))
        for parser in (add, accept):
            parser.add_argument("--group", action="append", help=_("a group to put it in; a new one is made"))
        self.verb("ignore", self.ignore).add_argument("addresses", nargs="+", metavar="ADDRESS")
        pair = self.verb("pair", self.pair)
        pair.add_argument("address", metavar="ADDRESS", help=_("IP:port in the phone's pairing dialog"))
        pair.add_argument("code", metavar="CODE")
        pair.add_argument(
            "--connect-to", default="", metavar="ADDRESS", help=_("IP:port on its Wireless debugging page")
        )
        do = self.verb("do", self.do)
        do.add_argument("what", choices=list(bulk.all_actions()), metavar="ACTION", help=", ".join(bulk.all_actions()))
        do.add_argument("phones", nargs="+", metavar="PHONE")
        for name in sorted({name for action in bulk.all_actions().values() for name in action.form.base_fields}):
            do.add_argument(f"--{name}", dest=f"value_{name}", metavar=name.upper())
        replace = self.verb("replace", self.replace)
        replace.add_argument("old", metavar="OLD")
        replace.add_argument("new", metavar="NEW")
        ledger = replace.add_mutually_exclusive_group(required=True)
        ledger.add_argument("--keep-ledger", action="store_true", help=_("what OLD has done counts as done"))
        ledger.add_argument("--fresh", action="store_true", help=_("what OLD has done as a phone is due again"))

    @base.described(gettext_lazy("Connect to phones and put them in the pool."))
    def add(self, options: Namespace) -> None:
        if options.name and len(options.addresses) > 1:
            raise CommandError(_("--name is for one phone at a time."))

        def add(address: str) -> tuple[Device, Phrase]:
            device, to_do = pool.add(address, name=options.name, groups=options.group, finding=probed[address].result())
            if not to_do:
                operations.self_test_if_new(device)
            return device, to_do

        # Asked all at once, and entered in the order given.
        with ThreadPoolExecutor(PROBED_AT_ONCE) as threads:
            probed = {address: threads.submit(pool.probe, address) for address in options.addresses}
            self._add_each(probed, add)

    @base.described(gettext_lazy("Put found phones in the pool, or give known ones their new addresses."))
    def accept(self, options: Namespace) -> None:
        if bool(options.addresses) == options.all:
            raise CommandError(_("Give either addresses or --all."))

        def accept(wanted: str | Candidate) -> tuple[Device, Phrase]:
            found = candidates.get_by_address(wanted) if isinstance(wanted, str) else wanted
            return _outcome(
                operations.ask_host(operations.ADD_PHONE, found.host, address=found.serial, groups=options.group)
            )

        self._add_each(options.addresses or Candidate.objects.filter(ignored=False), accept)

    def _add_each(self, wanted: Iterable[Any], add: Callable[[Any], tuple[Device, Phrase]]) -> None:
        added, failures = [], []
        for each in wanted:
            try:
                device, to_do = add(each)
            except UserError as problem:
                failures.append(str(problem))
                continue
            added.append(device)
            if to_do:
                self.stderr.write(str(to_do))
        self._await_self_tests(added)
        if added or not failures:
            self._show(probes.current(Device.objects.filter(pk__in=[device.pk for device in added]), probing=False))
        if failures:
            raise CommandError("\n".join(failures))

    def _await_self_tests(self, phones: Sequence[Device]) -> None:
        """Wait for the self-tests. One that has to wait for its phone is left to end by itself."""
        tests = DeviceTask.objects.filter(device__in=phones, operation=operations.SELF_TEST.name)
        pending = list(tests.unfinished().values_list("pk", flat=True))
        deadline = time.monotonic() + SELF_TEST_PATIENCE_SECONDS
        with Console(stderr=True, quiet=not sys.stderr.isatty()).status(_("Self-test")):
            while tests.unfinished().exists() and time.monotonic() < deadline:
                time.sleep(0.1)
        for failed in tests.filter(pk__in=pending, status=DeviceTask.Status.FAILED):
            self.stderr.write(f"{failed.subject}: {failed.message}")

    def _show(self, devices: Sequence[Device]) -> None:
        rows = [serializers.device_data(device) for device in devices]
        self.table(rows, "name", "serial", "model", "fingerprint", "state", "reason", empty=_("No phones yet."))

    @base.described(gettext_lazy("Look for phones from this host. New ones wait to be accepted."))
    def scan(self, options: Namespace) -> None:
        if not options.subnets and not preferences.SUBNETS.get():
            self.stderr.write(_("No subnet was given or set, so only USB and mDNS are searched."))
        self._show_found(candidates.scan(options.subnets or None, options.port))

    @base.described(gettext_lazy("List the phones that wait to be accepted."))
    def found(self, options: Namespace) -> None:
        self._show_found(Candidate.objects.filter(ignored=False).select_related("known_as"))

    def _show_found(self, found: Iterable[Candidate | Device]) -> None:
        columns = ("serial", "model", "fingerprint", "state", "name", "reason")
        self.table(map(serializers.found_data, found), *columns, empty=_("No phones were found."))

    @base.described(gettext_lazy("Stop offering found phones."))
    def ignore(self, options: Namespace) -> None:
        candidates.ignore([candidates.get_by_address(address) for address in options.addresses])
        self.report({"ignored": options.addresses}, _("Ignored: %(count)s") % {"count": len(options.addresses)})

    @base.described(gettext_lazy("Pair with an Android 11 phone by its code, and add it."))
    def pair(self, options: Namespace) -> None:
        arguments = {"address": options.address, "code": options.code, "connect_to": options.connect_to}
        answer = operations.ask_host(operations.PAIR, "", **arguments)
        self.report({"id": answer.data.get("id"), "message": answer.message}, str(answer.message))

    @base.described(gettext_lazy("Do one thing to several phones, and print each one's result."))
    def do(self, options: Namespace) -> None:
        given = {k.removeprefix("value_"): v for k, v in vars(options).items() if k.startswith("value_") and v}
        phones = list(dict.fromkeys(Device.objects.get_by_name(name) for name in options.phones))
        ended = [device_tasks.wait(each) for each in bulk.results(bulk.get_action(options.what).start(phones, given))]
        rows = [{"phone": each.subject, "status": each.status, "message": each.message} for each in ended]
        self.table(rows, "phone", "status", "message", empty="")
        if failed := [each.subject for each in ended if each.status == DeviceTask.Status.FAILED]:
            raise CommandError(_("It failed on: %(phones)s.") % {"phones": ", ".join(failed)})

    @base.described(
        gettext_lazy("Have a phone of the pool take another's name, groups, values and jobs, and retire that one.")
    )
    def replace(self, options: Namespace) -> None:
        old, new = Device.objects.get_by_name(options.old), Device.objects.get_by_name(options.new)
        self._show([pool.replace(old, new, keep_ledger=options.keep_ledger)])

    @base.described(gettext_lazy("List the pool, with each phone's state."))
    def list(self, options: Namespace) -> None:
        self._show(probes.current(Device.objects.filter(retired_at__isnull=not options.retired)))


def _outcome(answer: Answer) -> tuple[Device, Phrase]:
    return Device.objects.get(pk=answer.data["id"]), answer.message if answer.data["to_do"] else Phrase()
