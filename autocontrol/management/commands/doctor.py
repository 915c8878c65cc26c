from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from autocontrol import checkup
from core import commands
from core.secrets import scrub
from devices.models import Device


class Command(commands.Command):
    help = "Say what is wrong with adb, the phones, the database, the workers or the clock, and the cure."

    def declare(self) -> None:
        self.verb(None, self.examine).add_argument(
            "--self-test",
            nargs="*",
            metavar="PHONE",
            help="also try each driver operation on these phones, or on all; it leaves them on their home screens",
        )

    def prepare(self) -> None:
        """A database that is away or refused is one of the findings."""

    def examine(self, options: Namespace) -> None:
        findings = list(checkup.examine())
        has_database = any(each.check == "phones" for each in findings)
        if options.self_test is not None and has_database:
            named = [Device.objects.named(name) for name in options.self_test]
            findings += checkup.self_test(named or list(Device.objects.filter(enabled=True)))
        rows = [{"check": each.check, "level": each.level, "message": scrub(str(each.message))} for each in findings]
        self.report(rows, "\n".join("{level:<8}{check:<10}{message}".format(**row) for row in rows))
        if errors := sum(each.level == "error" for each in findings):
            raise CommandError(_("Problems found: %(count)s.") % {"count": errors})
