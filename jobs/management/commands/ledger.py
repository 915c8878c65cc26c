from argparse import Namespace

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from core.management import base
from dedup import corrections
from dedup.models import FINISHED, Evidence, LedgerEntry, State
from jobs import serializers
from jobs.models import Job
from jobs.progress import decisions


class Command(base.Command):
    help = "See who has acted, settle a doubt, or make an identity due again."

    def declare(self) -> None:
        listing = self.verb("list", self.list)
        listing.add_argument("--job", metavar="NAME")
        listing.add_argument("--state", choices=State.values, help="default: every state but open")
        listing.add_argument("--evidence", choices=Evidence.values, help="only entries that are done on this evidence")
        listing.add_argument("--limit", type=base.positive, help="only the newest entries")
        for action in (self.forget, self.confirm_doubt, self.settle, self.clear):
            parser = self.verb(action.__name__.split("_")[0], action)
            parser.add_argument("name", metavar="NAME", help="the job's name or key")
            parser.add_argument("--yes", action="store_true", help="don't ask")
            if action == self.settle:
                parser.add_argument("outcome", choices=["done", "again"], help="they have all acted, or may all act")
            elif action != self.clear:
                parser.add_argument("identity", metavar="IDENTITY", help="an account, or the name of a phone")
                parser.add_argument("--block", help="only in the block of this name")

    def list(self, options: Namespace) -> None:
        """List entries, newest first."""
        entries = Job.objects.named(options.job).ledger if options.job else LedgerEntry.objects.all()
        entries = entries.filter(state=options.state) if options.state else entries.exclude(state=State.OPEN)
        entries = entries.filter(evidence=options.evidence) if options.evidence else entries
        rows = map(serializers.of_entry, entries.order_by("-pk")[: options.limit].iterator())
        self.table(rows, "job", "identity", "period", "state", "evidence", "device", "acted_at", empty=_("No entries."))

    def forget(self, options: Namespace) -> None:
        """Make one identity due again in this period."""
        job = Job.objects.named(options.name)
        # Read before asking: it may be settled, and act, while the question is on the screen.
        entry = decisions.entries_of(job, options.identity, options.block).filter(state__in=FINISHED).first()
        self._ask(options, _("Let %(identity)s act again?") % {"identity": options.identity})
        seen = corrections.version_of(entry) if entry else None
        self._report_forgotten(decisions.forget(job, options.identity, options.block, seen=seen))

    def confirm_doubt(self, options: Namespace) -> None:
        """Say that an action in doubt did happen."""
        count = decisions.confirm(Job.objects.named(options.name), options.identity, options.block)
        self.report({"confirmed": count}, _("Entries confirmed: %(count)s.") % {"count": count})

    def settle(self, options: Namespace) -> None:
        """Settle all of this period's doubts together, as after an edit or a restore."""
        job, happened = Job.objects.named(options.name), options.outcome == "done"
        seen = decisions.version_of_doubts(job)
        if not happened:
            self._ask(options, _("Let them all act? Any that did act before will have acted twice."))
        count = decisions.settle_doubts(job, happened=happened, seen=seen)
        self.report({"settled": count}, _("Doubts settled: %(count)d") % {"count": count})

    def clear(self, options: Namespace) -> None:
        """Make all of a job's identities due again in this period."""
        job = Job.objects.named(options.name)
        self._ask(options, _("Let every account of %(job)s act again?") % {"job": job})
        self._report_forgotten(decisions.clear(job))

    def _ask(self, options: Namespace, question: str) -> None:
        if not options.yes and self.confirm(question) is False:
            raise CommandError(_("Nothing was changed."))

    def _report_forgotten(self, count: int) -> None:
        self.report({"forgotten": count}, _("Entries forgotten: %(count)s.") % {"count": count})
