import sys
from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandError
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rich.console import Console

from core import clock
from core.management import base, terminal
from core.secrets import vault
from devices.models import Device
from jobs import serializers
from jobs.maestro import flows
from jobs.management import answers, board_text, files
from jobs.models import Job, Run
from jobs.progress import decisions, hand_marks, reports
from jobs.progress.board import Board
from jobs.progress.exporting import BoardResource
from jobs.publishing import bundles, saving
from jobs.publishing.copies import LooksLikeCopy
from jobs.scheduling import pausing, queueing, waiting
from jobs.spec import document, picture_files
from jobs.spec.errors import SpecError
from jobs.spec.roster import STORED


class Command(base.Command):
    def declare(self) -> None:
        load = self.verb("load", self.load)
        load.add_argument("--copy", action="store_true", help=_("save a copy of another job as a second job"))
        answers.add_options(load)
        for parser in (load, self.verb("check", self.check_file)):
            parser.add_argument("file", type=Path, metavar="FILE", help=_("a job in YAML or JSON, or a Maestro flow"))
            parser.add_argument("--env", action="append", metavar="NAME=VALUE", help=_("a variable of a Maestro flow"))
            parser.add_argument("--skip-unsupported", action="store_true", help=_("leave out what a flow can't keep"))
        self.verb("list", self.list_jobs)
        actions = (self.dump, self.run, self.stop, self.progress, self.resume, self.enable, self.disable, self.archive)
        about_one = (self.excuse, self.retire, self.expect)
        parsers = {action: self.verb(action.__name__, action) for action in (*actions, *about_one)}
        for action, parser in parsers.items():
            parser.add_argument("name", metavar="NAME", help=_("the job's name or key"))
            if action in about_one:
                parser.add_argument("identity", metavar="ACCOUNT")
        board_text.add_filters(parsers[self.progress])
        parsers[self.progress].add_argument(
            "--export", type=Path, metavar="FILE", help=_("Excel, or CSV if it ends in .csv")
        )
        done = self.verb("done", self.mark_done)
        done.add_argument("name", metavar="NAME", help=_("the job's name or key"))
        done.add_argument("accounts", nargs="+", metavar="ACCOUNT", help=_("an account, or the name of a phone"))
        done.add_argument("--chore", metavar="NAME", help=_("only this chore"))
        done.add_argument("--note", default="", metavar="TEXT", help=_("such as who did it"))
        done.add_argument("--undo", action="store_true", help=_("take the mark back"))
        parsers[self.dump].add_argument("--no-roster", action="store_true", help=_("leave the roster's rows out"))
        parsers[self.dump].add_argument("--with-actions", action="store_true", help=_("include its custom actions"))
        parsers[self.run].add_argument("--wait", action="store_true", help=_("fail unless the job ends complete"))
        parsers[self.run].add_argument("--missing", action="store_true", help=_("only where there is work left"))
        parsers[self.run].add_argument("--device", action="append", metavar="PHONE", help=_("only on this phone"))
        parsers[self.run].add_argument("--next", action="store_true", help=_("go before the other queued jobs"))
        parsers[self.run].add_argument(
            "--param", "--parameter", action="append", metavar="NAME=VALUE", help=_("a parameter, for this start only")
        )

    @base.described(gettext_lazy("Save a job from a file. A key that exists updates that job."))
    def load(self, options: Namespace) -> None:
        content, notes = _read(options, stores_secrets=True)
        try:
            saved = answers.edit(self, options, lambda: bundles.save(content, allow_copy=options.copy))
        except LooksLikeCopy as problem:
            if not self.confirm(f"{problem}\n" + _("Save it as a second job?")):
                raise CommandError(f"{problem} (--copy)") from problem
            saved = bundles.save(content, allow_copy=True)
        text = _("Saved %(job)s as revision %(number)s.") if saved.changed else _("%(job)s is unchanged.")
        data = serializers.job_data(saved.job) | {
            "created": saved.created,
            "warnings": self.warn(notes + saved.warnings),
        }
        self.report(data, text % {"job": saved.job, "number": saved.job.published.number})

    @base.described(gettext_lazy("Check a job file without saving it."))
    def check_file(self, options: Namespace) -> None:
        content, notes = _read(options)
        checked = bundles.check(content)
        data = {
            "name": checked.spec.name,
            "steps": len(checked.spec.nodes),
            "warnings": self.warn(notes + checked.warnings),
        }
        self.report(data, _("%(name)s is valid. Steps: %(steps)s.") % data)

    @base.described(gettext_lazy("List the jobs that are not archived."))
    def list_jobs(self, options: Namespace) -> None:
        jobs = map(serializers.job_data, Job.objects.filter(archived_at=None).select_related("revision"))
        self.table(jobs, "name", "key", "revision", "enabled", "next_run", "paused", "stalled", empty=_("No jobs yet."))

    @base.described(gettext_lazy("Print a job as its file."))
    def dump(self, options: Namespace) -> None:
        data = saving.dump(job := Job.objects.get_by_name(options.name), whole=not options.no_roster)
        if options.with_actions:
            data = bundles.with_actions(job, data)
        if options.no_roster and "roster" in data:
            data["roster"] = dict(STORED)
        text = document.write(data)
        if not document.loads_again(data, text):
            raise CommandError(
                _("The roster is too large for a job file. Add --no-roster, and save its rows with “roster export”.")
            )
        self.report(data, text.rstrip("\n"))

    @base.described(gettext_lazy("Queue a run on each target phone."))
    def run(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        device_ids = options.device and [Device.objects.get_by_name(name).pk for name in options.device]
        warnings = self.warn(job.spec.run_warnings)
        if options.next and not (options.param or options.missing or device_ids):
            runs = queueing.run_next(job)
        else:
            given = _pairs(options.param, _("Write --param as NAME=VALUE."))
            runs = queueing.run_now(
                job, only_missing=options.missing, device_ids=device_ids, parameters=given, first=options.next
            )
        if options.wait:
            self._wait(job, runs, warnings)
            return
        if runs and not waiting.worker_is_alive():
            self.stderr.write(_("No worker is running. Start “autocontrol serve”: the runs stay queued for it."))
        text = _("Runs queued or running: %(count)s.") % {"count": len(runs)} if runs else _("Nothing is left to do.")
        self.report({"runs": [serializers.run_data(run) for run in runs], "warnings": warnings}, text)

    @base.described(gettext_lazy("Stop a job's queued and running runs."))
    def stop(self, options: Namespace) -> None:
        count = queueing.stop(Job.objects.get_by_name(options.name))
        self.report({"stopped": count}, _("Runs stopped: %(count)s.") % {"count": count})

    @base.described(gettext_lazy("Show who is done and who is missing in this period."))
    def progress(self, options: Namespace) -> None:
        board, wanted = board_text.board_and_filter(Job.objects.get_by_name(options.name), options)
        if options.export:
            with timezone.override(clock.zone()):
                BoardResource(board, wanted).save_as(options.export)
            self.report({"file": str(options.export)}, _("Saved %(path)s.") % {"path": options.export})
        elif self.as_json:
            self.report(serializers.board_data(board, wanted), "")
        else:
            if rows := wanted.detailed_rows(board):
                self.stdout.write(terminal.aligned(board_text.grid(rows, wanted.chores(board))))
            self.report(None, board_text.headline(board))

    @base.described(gettext_lazy("Mark accounts as done by hand, in one chore or in all."))
    def mark_done(self, options: Namespace) -> None:
        job = Job.objects.get_by_name(options.name)
        if options.undo:
            count = hand_marks.undo(job, options.accounts, options.chore)
            self.report({"undone": count}, _("Marks taken back: %(count)s.") % {"count": count})
        else:
            count = hand_marks.mark_done(job, options.accounts, options.chore, note=options.note)
            self.report({"marked": count}, _("Chores marked as done by hand: %(count)s.") % {"count": count})

    @base.described(gettext_lazy("Let a job that paused itself go on."))
    def resume(self, options: Namespace) -> None:
        resumed = pausing.resume(Job.objects.get_by_name(options.name))
        self.report({"resumed": resumed}, _("Resumed.") if resumed else _("The job was not paused."))

    @base.described(gettext_lazy("Turn a job on, or bring it back from the archive."))
    def enable(self, options: Namespace) -> None:
        saving.set_state(Job.objects.get_by_name(options.name), enabled=True)
        self.report({"enabled": True}, _("Enabled."))

    @base.described(gettext_lazy("Stop a job and turn its schedule off."))
    def disable(self, options: Namespace) -> None:
        saving.set_state(Job.objects.get_by_name(options.name), enabled=False)
        self.report({"enabled": False}, _("Disabled."))

    @base.described(gettext_lazy("Put a job away. Its ledger stays."))
    def archive(self, options: Namespace) -> None:
        saving.set_state(Job.objects.get_by_name(options.name), enabled=False, archived=True)
        self.report({"archived": True}, _("Archived."))

    @base.described(gettext_lazy("Let an account, or a phone, off for this period."))
    def excuse(self, options: Namespace) -> None:
        decisions.exempt(Job.objects.get_by_name(options.name), options.identity, for_good=False)
        self.report({"excused": options.identity}, _("Excused for this period."))

    @base.described(gettext_lazy("Let an account off for good."))
    def retire(self, options: Namespace) -> None:
        decisions.exempt(Job.objects.get_by_name(options.name), options.identity, for_good=True)
        self.report({"retired": options.identity}, _("Retired."))

    @base.described(gettext_lazy("Undo excuse or retire."))
    def expect(self, options: Namespace) -> None:
        decisions.expect_again(Job.objects.get_by_name(options.name), options.identity)
        self.report({"expected": options.identity}, _("Expected again."))

    def _wait(self, job: Job, started: list[Run], warnings: list[str]) -> None:
        with Console(stderr=True, quiet=not sys.stderr.isatty()).status("") as status:
            for left in waiting.unfinished_counts(job):
                status.update(_("Runs left: %(count)s") % {"count": left})
        job.refresh_from_db()
        runs, board = waiting.last_runs(job, started), Board(job)
        data = {"runs": [serializers.run_data(run) for run in runs], **serializers.board_data(board)}
        self.report(data | {"warnings": warnings + data["warnings"]}, board_text.headline(board))
        failed = [run for run in runs if run.status != Run.Status.SUCCESS]
        problems = [f"{run.device}: {run.get_status_display()}. {run.reason}" for run in failed]
        problems += (
            [] if board.complete else [_("The job is not complete.") + f" {reports.describe_outstanding(board)}"]
        )
        if problems:
            raise CommandError("\n".join(problems))


def _pairs(arguments: list[str] | None, advice: str) -> dict[str, str]:
    pairs = [argument.partition("=") for argument in arguments or []]
    if not all(sign for _name, sign, _value in pairs):
        raise CommandError(advice)
    return {name: value for name, _sign, value in pairs}


def _read(options: Namespace, *, stores_secrets: bool = False) -> tuple[document.Document, list[SpecError]]:
    path, env = options.file, _pairs(options.env, _("Write --env as NAME=VALUE."))
    documents = document.read_all(files.read_text(path))
    if not flows.is_flow(documents):
        return picture_files.inline(document.only(documents), path.parent), []
    store = vault.store if stores_secrets else None
    try:
        return flows.convert(
            documents, path, read=files.read_text, env=env, skip=options.skip_unsupported, store_secret=store
        )
    except flows.HasUnsupported as problem:
        raise CommandError(f"{problem}\n" + _("To load the flow without them, add --skip-unsupported.")) from problem
