import json
from argparse import Namespace
from pathlib import Path

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from jobs import serializers
from jobs.management import answers, files
from jobs.models import Job
from jobs.publishing import revisions, saving
from jobs.spec import document


class Command(base.Command):
    def declare(self) -> None:
        actions = (self.show, self.diff, self.draft, self.publish, self.discard, self.rollback)
        parsers = {"list": self.verb("list", self.history)} | {a.__name__: self.verb(a.__name__, a) for a in actions}
        for parser in parsers.values():
            parser.add_argument("name", metavar="JOB")
        for name in ("show", "rollback"):
            parsers[name].add_argument("number", type=base.positive, metavar="NUMBER")
        for name in ("old", "new"):
            parsers["diff"].add_argument(name, nargs="?", type=base.positive, metavar=name.upper())
        for name in ("publish", "rollback"):
            answers.add_options(parsers[name])
        parsers["draft"].add_argument("file", type=Path, metavar="FILE")
        parsers["publish"].add_argument("--overwrite", action="store_true", help=_("even if the job was saved since"))

    @base.described(gettext_lazy("List a job's revisions."))
    def history(self, options: Namespace) -> None:
        listed = Job.objects.get_by_name(options.name).revisions.defer("source", "resolved").order_by("number")
        self.table(map(revisions.describe, listed), "number", "published", "saved_at", "author", "note", empty="")

    @base.described(gettext_lazy("Print a revision's file."))
    def show(self, options: Namespace) -> None:
        data = json.loads(revisions.get_revision(Job.objects.get_by_name(options.name), options.number).source)
        self.report(data, document.write(data).rstrip("\n"))

    @base.described(
        gettext_lazy("Compare two revisions, one with the published one, or the published one with the draft.")
    )
    def diff(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        old, new = (revisions.get_revision(job, n) if n else job.published for n in (options.old, options.new))
        text = revisions.diff(old, new if options.old else revisions.draft_of(job))
        self.report({"diff": text}, text or _("No difference."))

    @base.described(gettext_lazy("Keep a file as the job's draft, without running it."))
    def draft(self, options: Namespace) -> None:
        draft, warnings = revisions.save_draft(Job.objects.get_by_name(options.name), files.read_document(options.file))
        data = {"version": draft.version, "based_on": draft.based_on, "warnings": self.warn(warnings)}
        self.report(data, _("The draft was saved. It does not run until it is published."))

    @base.described(gettext_lazy("Publish the draft."))
    def publish(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        self._published(answers.edit(self, options, lambda: revisions.publish(job, overwrite=options.overwrite)))

    @base.described(gettext_lazy("Throw the draft away."))
    def discard(self, options: Namespace) -> None:
        revisions.discard_draft(Job.objects.get_by_name(options.name))
        self.report({"discarded": True}, _("The draft was discarded."))

    @base.described(gettext_lazy("Publish an earlier revision again. Accounts that are done stay done."))
    def rollback(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        based_on = job.published.number  # The question may stay on the screen for a while.
        self._published(
            answers.edit(self, options, lambda: revisions.roll_back(job, options.number, based_on=based_on))
        )

    def _published(self, saved: saving.Saved) -> None:
        data = serializers.job_data(saved.job) | {"warnings": self.warn(saved.warnings)}
        self.report(data, _("Revision %(number)d is published.") % {"number": saved.job.published.number})
