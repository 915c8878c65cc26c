from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from core.management import base
from jobs import serializers
from jobs.models import Run, StepRecord


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.list).add_argument("run", type=base.positive, metavar="RUN", help=_("an id from runs"))

    def list(self, options: Namespace) -> None:
        run = Run.objects.filter(pk=options.run).first()
        if run is None:
            raise CommandError(_("There is no run %(id)s.") % {"id": options.run})
        rows = map(serializers.step_data, StepRecord.objects.filter(run_id=run.pk).order_by("position"))
        self.table(
            rows, "path", "type", "selector", "result", "duration_ms", "detail", empty=_("No steps were logged.")
        )
        if run.dropped_rows:
            self.stderr.write(
                _("Rows dropped because the database was too slow: %(count)s.") % {"count": run.dropped_rows}
            )
