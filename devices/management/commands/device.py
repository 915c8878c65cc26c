from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from core import commands
from core.phrases import Problem
from devices import driver, pool
from devices.models import Device


class Command(commands.Command):
    help = "Add phones to the pool and list them."

    def declare(self) -> None:
        add = self.verb("add", self.add)
        add.add_argument("addresses", nargs="+", metavar="ADDRESS", help="a USB serial, or IP:port")
        add.add_argument("--name", default="", help="what to call the phone")
        add.add_argument("--group", action="append", help="a group to put it in; a new one is made")
        self.verb("list", self.list)

    def add(self, options: Namespace) -> None:
        """Connect to phones and put them in the pool."""
        if options.name and len(options.addresses) > 1:
            raise CommandError(_("--name is for one phone at a time."))
        added, failures = [], []
        for address in options.addresses:
            try:
                device, to_do = pool.add(address, name=options.name, groups=options.group)
            except Problem as problem:
                failures.append(str(problem))
                continue
            added.append(device)
            if to_do:
                self.stderr.write(str(to_do))
        if added:
            self._show(added)
        if failures:
            raise CommandError("\n".join(failures))

    def _show(self, devices: list[Device]) -> None:
        states = driver.adb_devices() if devices else {}
        rows = [
            {
                "name": device.name or "",
                "serial": device.serial,
                "fingerprint": device.fingerprint or "",
                "model": device.model,
                "enabled": device.enabled,
                "state": {"device": "online"}.get(state := states.get(device.serial, "offline"), state),
            }
            for device in devices
        ]
        self.table(rows, "name", "serial", "model", "fingerprint", "state", empty=_("No phones yet."))

    def list(self, options: Namespace) -> None:
        """List the pool, with each phone's state."""
        self._show([*Device.objects.all()])
