from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.management import base
from dedup import corrections
from dedup.models import FINISHED, Evidence, LedgerEntry, State
from jobs import serializers
from jobs.models import Job
from jobs.progress import decisions


class Command(base.Command):
    def declare(self) -> None:
        listing = self.verb("list", self.list)
        listing.add_argument("--job", metavar="NAME")
        listing.add_argument("--state", choices=State.values, help=_("default: every state but open"))
        listing.add_argument(
            "--evidence", choices=Evidence.values, help=_("only entries that are done on this evidence")
        )
        listing.add_argument("--limit", type=base.positive, help=_("only the newest entries"))
        for action in (self.forget, self.confirm_doubt, self.settle, self.clear):
            parser = self.verb(action.__name__.split("_")[0], action)
            parser.add_argument("name", metavar="NAME", help=_("the job's name or key"))
            parser.add_argument("--yes", action="store_true", help=_("don't ask"))
            if action == self.settle:
                parser.add_argument("outcome", choices=["done", "again"], help=_("they have all acted, or may all act"))
            elif action != self.clear:
                parser.add_argument("identity", metavar="ACCOUNT", help=_("an account, or the name of a phone"))
                parser.add_argument("--block", help=_("only in the block of this name"))

    @base.described(gettext_lazy("List entries, newest first."))
    def list(self, options: Namespace) -> None:
        entries = Job.objects.get_by_name(options.job).ledger if options.job else LedgerEntry.objects.all()
        entries = entries.filter(state=options.state) if options.state else entries.exclude(state=State.OPEN)
        entries = entries.filter(evidence=options.evidence) if options.evidence else entries
        rows = serializers.entries_data(entries.order_by("-pk")[: options.limit])
        columns = ("job", "block", "identity", "period", "turn", "state", "evidence", "device", "acted_at")
        self.table(rows, *columns, empty=_("No entries."))

    @base.described(gettext_lazy("Make one account due again in this period."))
    def forget(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        # Read before asking: it may be settled, and act, while the question is on the screen.
        entry = decisions.entries_of(job, options.identity, options.block).filter(state__in=FINISHED).first()
        self._ask(options, _("Let %(identity)s act again?") % {"identity": options.identity})
        seen = corrections.version_of(entry) if entry else None
        self._report_forgotten(decisions.forget(job, options.identity, options.block, seen=seen))

    @base.described(gettext_lazy("Say that an action in doubt did happen."))
    def confirm_doubt(self, options: Namespace) -> None:
        count = decisions.confirm(Job.objects.get_by_name(options.name), options.identity, options.block)
        self.report({"confirmed": count}, _("Entries confirmed: %(count)s.") % {"count": count})

    @base.described(gettext_lazy("Settle all of this period's doubts together, as after an edit or a restore."))
    def settle(self, options: Namespace) -> None:
        job, happened = Job.objects.get_by_name(options.name), options.outcome == "done"
        seen = decisions.version_of_doubts(job)
        if not happened:
            self._ask(options, _("Let them all act? Any that did act before will have acted twice."))
        count = decisions.settle_doubts(job, happened=happened, seen=seen)
        self.report({"settled": count}, _("Doubts settled: %(count)d") % {"count": count})

    @base.described(gettext_lazy("Make all of a job's accounts due again in this period."))
    def clear(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        self._ask(options, _("Let every account of %(job)s act again?") % {"job": job})
        self._report_forgotten(decisions.clear(job))

    def _ask(self, options: Namespace, question: str) -> None:
        if not options.yes and self.confirm(question) is False:
            raise CommandError(_("Nothing was changed."))

    def _report_forgotten(self, count: int) -> None:
        self.report({"forgotten": count}, _("Entries forgotten: %(count)s.") % {"count": count})
