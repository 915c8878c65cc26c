from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from core.management import base
from devices.models import Device
from editor.models import RehearsalResult
from editor.trials import rehearsing, trying
from jobs.models import Job
from jobs.models.run import Status


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.rehearse)
        parser.add_argument("name", metavar="NAME", help=_("the job's name or key"))
        parser.add_argument("--device", required=True, metavar="PHONE", help=_("the phone to rehearse on"))
        parser.add_argument("--draft", action="store_true", help=_("the job's draft, and not what is published"))

    def rehearse(self, options: Namespace) -> None:
        job, device = Job.objects.get_by_name(options.name), Device.objects.get_by_name(options.device)
        trial = rehearsing.start(job, device, draft=options.draft)
        try:
            trial = rehearsing.wait(trial)
        except KeyboardInterrupt:
            trying.stop(trial)
            raise
        data = rehearsing.describe(trial)
        if self.as_json:
            self.report(data, "")
        else:
            rows = (row | {"result": RehearsalResult(row["result"]).label} for row in data["rehearsed"])
            self.table(rows, "account", "chore", "result", "detail", empty=_("No commit step has been reached."))
        if trial.status != Status.SUCCESS:
            raise CommandError(f"{Status(trial.status).label}. {trial.reason}")
