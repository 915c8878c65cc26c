import os
from argparse import Namespace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from autocontrol.legacy_import import importer, source
from core import clock
from core.management import base
from jobs.models import Job

URL_VARIABLE = "OLD_DATABASE_URL"


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.move_in)
        sources = _("users.db, a mysql:// address, or groups.json and jobs.json; default: $OLD_DATABASE_URL")
        parser.add_argument("sources", nargs="*", metavar="SOURCE", help=sources)
        parser.add_argument("--time-zone", metavar="ZONE", help=_("of the older system's clock; default: this site's"))
        parser.add_argument(
            "--into", action="append", metavar="OLD_ID=JOB", help=_("give a job here an old job's marks")
        )
        parser.add_argument("--preview", action="store_true", help=_("only say what would happen"))

    def move_in(self, options: Namespace) -> None:
        if not any(sources := options.sources or [os.environ.get(URL_VARIABLE, "")]):
            raise CommandError(_("Give the older system's database, or its groups.json and jobs.json."))
        try:
            zone = ZoneInfo(options.time_zone) if options.time_zone else clock.zone()
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise CommandError(_("Write --time-zone as a name such as Asia/Shanghai or UTC.")) from None
        pairs = (pair.partition("=") for pair in options.into or [])
        into = {old_id: Job.objects.get_by_name(name) for old_id, _sign, name in pairs}

        report = importer.move_in(source.read(sources), zone, into=into, preview=options.preview)

        lines = [*map(str, report.to_dos_and_notes), str(report.summary)]
        if options.preview:
            lines.append(_("Nothing is saved yet."))
        elif report.jobs:
            lines.append(_("Jobs arrive disabled. Finish any TO_DO steps, try the job, and then enable it."))
        self.report({"added": report.counts, "notes": report.to_dos_and_notes}, "\n".join(lines))
