from argparse import Namespace
from pathlib import Path
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import AnonymousUser
from django.core.management.base import CommandError
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock, startup
from core.management import base
from core.tabular.exporting import ExportResource
from dedup.models import LedgerEntry, State
from devices.models import Device, Group
from devices.resources import GroupResource, PhoneResource
from jobs.models import Job, Run, StepRecord

_FILTERS = ("since", "until", "status", "state", "q", "result", "run")


class Command(base.Command):
    def declare(self) -> None:
        actions = (self.devices, self.groups, self.runs, self.ledger, self.steps)
        devices, _groups, runs, ledger, steps = parsers = [self.verb(action.__name__, action) for action in actions]
        for parser in parsers:
            parser.add_argument("file", type=Path, metavar="FILE", help=_("Excel, or CSV if it ends in .csv"))
        devices.add_argument("--group", metavar="NAME")
        for parser in (runs, ledger, steps):
            parser.add_argument("--job", metavar="NAME")
            parser.add_argument("--phone", metavar="PHONE")
            parser.add_argument(
                "--since", metavar="TIME", help=_("as 2030-01-31 or 2030-01-31T09:00, in the site's zone")
            )
            parser.add_argument("--until", metavar="TIME", help=_("only what is before it"))
        runs.add_argument("--status", choices=Run.Status.values)
        ledger.add_argument("--state", choices=State.values)
        ledger.add_argument("--account", dest="q", metavar="TEXT", help=_("identities that begin with it"))
        steps.add_argument("--result", choices=StepRecord.Result.values)
        steps.add_argument("--run", type=base.positive, metavar="RUN")

    @base.described(gettext_lazy("The phones of the pool."))
    def devices(self, options: Namespace) -> None:
        phones = Device.objects.in_pool()
        if options.group and not Group.objects.filter(name=options.group).exists():
            raise CommandError(_("There is no group named “%(name)s”.") % {"name": options.group})
        self._save(options, PhoneResource(), phones.filter(groups__name=options.group) if options.group else phones)

    @base.described(gettext_lazy("The groups. Their members are in the table of phones."))
    def groups(self, options: Namespace) -> None:
        self._save(options, GroupResource(), Group.objects.all())

    @base.described(gettext_lazy("Runs, newest first."))
    def runs(self, options: Namespace) -> None:
        self._save_filtered(options, Run)

    @base.described(gettext_lazy("Ledger entries, newest first."))
    def ledger(self, options: Namespace) -> None:
        self._save_filtered(options, LedgerEntry)

    @base.described(gettext_lazy("The step log, newest first."))
    def steps(self, options: Namespace) -> None:
        self._save_filtered(options, StepRecord)

    def _save_filtered(self, options: Namespace, model: type[Model]) -> None:
        """Export through the admin's own filters, so that both give the same rows."""
        startup.load_admin()
        model_admin: Any = admin.site.get_model_admin(model)
        given = {name: getattr(options, name, None) for name in _FILTERS}
        if options.job:
            job = Job.objects.get_by_name(options.job)
            given["job"] = job.key if model is LedgerEntry else job.pk
        given["phone"] = options.phone and Device.objects.get_by_name(options.phone).pk
        request = HttpRequest()
        request.user = AnonymousUser()
        request.GET.update({name: str(value) for name, value in given.items() if value})
        with timezone.override(clock.zone()):
            self._save(options, model_admin.resource_class(), model_admin.get_export_queryset(request))

    def _save(self, options: Namespace, resource: ExportResource, rows: QuerySet[Any]) -> None:
        resource.save(rows, options.file)
        self.report({"file": str(options.file)}, _("Saved %(path)s.") % {"path": options.file})
