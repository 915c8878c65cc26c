from argparse import Namespace

from django.utils.translation import gettext as _

from core.management import base
from jobs import serializers
from jobs.models import Job, Run

SHOWN_TO_PEOPLE = 50


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.list)
        parser.add_argument("--job", metavar="NAME")
        parser.add_argument("--status", choices=Run.Status.values)
        parser.add_argument("--limit", type=base.positive, help=_("default: %d, or all with --json") % SHOWN_TO_PEOPLE)

    def list(self, options: Namespace) -> None:
        runs = Run.objects.prefetch_related("job", "device").order_by("-pk")  # With joins, MySQL would sort every run.
        if options.job:
            runs = runs.filter(job=Job.objects.get_by_name(options.job))
        if options.status:
            runs = runs.filter(status=options.status)
        limit = options.limit or (None if self.as_json else SHOWN_TO_PEOPLE)
        rows = map(serializers.run_data, runs[:limit].iterator(chunk_size=2000))
        self.table(rows, "id", "job", "device", "attempt", "status", "started_at", "reason", empty=_("No runs yet."))
