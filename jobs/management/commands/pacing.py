from argparse import Namespace

from django.utils.translation import gettext as _

from core import clock, commands
from jobs import pacing, revisions
from jobs.definition import document
from jobs.definition.pacing import Pacing
from jobs.models import Job


class Command(commands.Command):
    help = "Show or change how fast a job's runs may start."

    def declare(self) -> None:
        parser = self.verb(None, self.pace)
        parser.add_argument("name", metavar="JOB")
        for key in Pacing.known_keys():
            parser.add_argument(f"--{key.replace('_', '-')}", metavar="VALUE", help="an empty value lifts it")

    def pace(self, options: Namespace) -> None:
        job = Job.objects.named(options.name)
        if given := {key: value for key in Pacing.known_keys() if (value := getattr(options, key)) is not None}:
            job = revisions.set_pacing(job, job.spec.pacing.to_data() | given).job
        data, why = job.spec.pacing.to_data(), pacing.room(job, clock.now()).why_none
        text = document.write(data) if data else _("The job has no pacing.")
        self.report(data | {"held_back_because": why}, f"{text}{why}".strip())
