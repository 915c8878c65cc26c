from argparse import Namespace

from django.utils.translation import gettext as _

from core import clock
from core.management import base
from jobs.models import Job
from jobs.publishing import revisions
from jobs.scheduling import pacing
from jobs.spec import document
from jobs.spec.pacing import Pacing


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.pace)
        parser.add_argument("name", metavar="JOB")
        for key in Pacing.known_keys():
            parser.add_argument(f"--{key.replace('_', '-')}", metavar="VALUE", help=_("an empty value lifts it"))

    def pace(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        if given := {key: value for key in Pacing.known_keys() if (value := getattr(options, key)) is not None}:
            job = revisions.set_pacing(job, job.spec.pacing.to_data() | given).job
        data, why = job.spec.pacing.to_data(), pacing.capacity(job, clock.now()).why_none
        text = document.write(data) if data else _("The job has no pacing.")
        self.report(data | {"held_back_because": why}, f"{text}{why}".strip())
