from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from autocontrol import bug_report, doctor
from core.management import base
from core.secrets.vault import scrub
from devices.models import Device


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.run_checks)
        parser.add_argument(
            "--self-test",
            nargs="*",
            metavar="PHONE",
            help=_("also try each driver operation on these phones, or on all; it leaves them on their home screens"),
        )
        parser.add_argument(
            "--report",
            type=Path,
            metavar="FILE",
            help=_("run the self-test, and write its commands and replies to a file, with no secret or account in it"),
        )

    def prepare(self) -> None:
        """Skip the checks: a database that is away or refused is one of the findings."""

    def run_checks(self, options: Namespace) -> None:
        findings = list(doctor.run_checks())
        has_database = any(each.check == "phones" for each in findings)
        phones: list[Device] = []
        if (options.self_test is not None or options.report) and has_database:
            named = [Device.objects.get_by_name(name) for name in options.self_test or []]
            phones = named or list(Device.objects.filter(enabled=True))
            findings += doctor.self_test(phones)
        rows = [{"check": each.check, "level": each.level, "message": scrub(str(each.message))} for each in findings]
        self.report(rows, "\n".join("{level:<8}{check:<10}{message}".format(**row) for row in rows))
        if options.report:
            bug_report.write(options.report, findings, phones)
            self.stderr.write(_("The report is in %(file)s. Read it before you share it.") % {"file": options.report})
        if errors := sum(each.level == "error" for each in findings):
            raise CommandError(_("Problems found: %(count)s.") % {"count": errors})
