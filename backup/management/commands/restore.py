from argparse import Namespace
from pathlib import Path

from django.utils.translation import gettext as _

from backup import applying, hold, preview, shelf
from backup.archive import opened
from backup.management import terminal
from backup.models import Restore
from core import commands
from core.phrases import Problem, phrase
from core.terminal import aligned


class Command(commands.Command):
    help = "Replace the records with a backup's. Nobody who is done acts again."

    def declare(self) -> None:
        parser = self.verb(None, self.restore)
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", type=Path, nargs="?", metavar="FILE")
        what.add_argument("--report", action="store_true", help="show the report that jobs are paused for")
        what.add_argument("--resume", action="store_true", help="show that report, and let jobs start again")
        parser.add_argument("--preview", action="store_true", help="show what would happen, and change nothing")
        parser.add_argument("--yes", action="store_true", help="do not ask")
        parser.add_argument("--passphrase", action="store_true", help="ask for the backup's passphrase")

    def restore(self, given: Namespace) -> None:
        if given.file is None:
            return self._show_report(resume=given.resume and not given.preview)
        path = given.file.expanduser()
        with opened(path) as archive:
            seen = preview.of(archive)
            if given.preview:
                return self.report(seen.model_dump() | {"warnings": seen.warnings}, _describe(seen))
            if not self.as_json:
                self.report(None, _describe(seen))
            if not (given.yes or self.confirm(_("Replace today's records with this backup?"))):
                raise Problem(phrase("Nothing was restored. Answer yes, or add --yes."))
            applying.restore_opened(archive, path, terminal.ask_passphrase() if given.passphrase else "", terminal.show)
        return self._show_report(resume=False)

    def _show_report(self, *, resume: bool) -> None:
        restores = list(Restore.objects.unseen().order_by("pk"))
        if not restores:
            return self.report({"paused": False, "report": []}, _("No restore is holding jobs back."))
        if resume:
            hold.resume(restores[-1].pk)
        findings = [str(finding) for restore in restores for finding in restore.report]
        safety = shelf.folder() / restores[-1].safety_backup
        lines = [
            _("Restored. What was there before is in %(safety)s") % {"safety": safety},
            *(f"- {finding}" for finding in findings),
        ]
        how_to_resume = _("Jobs are paused. When you have checked the above, run: autocontrol restore --resume")
        return self.report(
            {"paused": not resume, "report": findings, "safety_backup": str(safety)},
            "\n".join([*lines, _("Jobs may start again.") if resume else how_to_resume]),
        )


def _describe(seen: preview.Preview) -> str:
    counts = ([row.table, *("—" if n is None else str(n) for n in (row.backup, row.today))] for row in seen.tables)
    warnings = (_("Warning: %(warning)s") % {"warning": warning} for warning in seen.warnings)
    return "\n".join([str(seen.origin), aligned([["table", "backup", "today"], *counts]), *warnings])
