from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from django.utils.translation import gettext as _

from backup import backup_store, maintenance
from backup.format.archive import open_archive
from backup.management import terminal
from backup.models import Restore
from backup.restore import applying, preview, replacement
from core.db import integrity
from core.management import base
from core.phrases import Phrase, UserError, phrase


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.restore)
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", type=Path, nargs="?", metavar="FILE")
        what.add_argument("--report", action="store_true", help=_("show the report that jobs are paused for"))
        what.add_argument("--resume", action="store_true", help=_("show that report, and let jobs start again"))
        what.add_argument(
            "--salvage", action="store_true", help=_("with no backup: keep what can be read from a damaged database")
        )
        parser.add_argument("--preview", action="store_true", help=_("show what would happen, and change nothing"))
        parser.add_argument("--yes", action="store_true", help=_("do not ask"))
        parser.add_argument("--passphrase", action="store_true", help=_("ask for the backup's passphrase"))

    def prepare(self) -> None:
        """Skip the usual checks: only a report needs a database that works."""

    def restore(self, given: Namespace) -> None:
        if given.report or given.resume:
            super().prepare()
            return self._show_report(resume=given.resume and not given.preview)
        if broken := integrity.find_problem():
            with replacement.salvaged_database(broken) as new:
                path = given.file or new.back_up()
                self._preview_and_restore(path, given, new.restore, new.warnings)
        elif given.salvage:
            raise UserError(phrase("The database is not damaged, so there is nothing to salvage."))
        else:
            super().prepare()
            self._preview_and_restore(given.file, given, applying.restore_opened, [])
        return None if given.preview else self._show_report(resume=False)

    def _preview_and_restore(
        self, path: Path, given: Namespace, restore: Callable[..., object], warnings: list[Phrase]
    ) -> None:
        path = path.expanduser()
        with open_archive(path) as archive:
            summary = preview.build(archive)
            summary.warnings += warnings
            if given.preview or not given.yes:
                summary.changes = preview.describe_changes(archive, path, terminal.show)
            if given.preview or not self.as_json:
                sentences = {"warnings": summary.warnings, "changes": summary.changes}
                self.report(summary.model_dump() | sentences, _describe(summary))
            if given.preview:
                return
            if not (given.yes or self.confirm(_("Replace today's records with this backup?"))):
                raise UserError(phrase("Nothing was restored. Answer yes, or add --yes."))
            restore(archive, path, terminal.ask_passphrase() if given.passphrase else "", terminal.show)

    def _show_report(self, *, resume: bool) -> None:
        restores = list(Restore.objects.unacknowledged().order_by("pk"))
        if not restores:
            return self.report({"paused": False, "report": []}, _("No restore is holding jobs back."))
        if resume:
            maintenance.resume(restores[-1].pk)
        findings = [str(finding) for restore in restores for finding in restore.report]
        safety = backup_store.folder() / restores[-1].safety_backup
        lines = [
            _("Restored. What was there before is in %(safety)s") % {"safety": safety},
            *(f"- {finding}" for finding in findings),
        ]
        how_to_resume = _("Jobs are paused. When you have checked the above, run: autocontrol restore --resume")
        return self.report(
            {"paused": not resume, "report": findings, "safety_backup": str(safety)},
            "\n".join([*lines, _("Jobs may start again.") if resume else how_to_resume]),
        )


def _describe(summary: preview.Preview) -> str:
    warnings = (_("Warning: %(warning)s") % {"warning": warning} for warning in summary.warnings)
    return "\n".join([str(summary.origin), *(f"- {change}" for change in summary.changes), *warnings])
