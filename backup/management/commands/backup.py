import zipfile
from argparse import Namespace
from pathlib import Path

from django.utils.translation import gettext as _

from backup.format import coverage, writing
from backup.management import terminal
from core import startup
from core.access import audit
from core.db import integrity
from core.management import base
from core.phrases import UserError, phrase


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.back_up)
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--no-step-log", action="store_true", help=_("leave out the step log"))
        parser.add_argument("--no-files", action="store_true", help=_("leave out all stored files"))
        parser.add_argument("--largest-file", type=base.positive, metavar="MB", help=_("leave out larger files"))
        parser.add_argument("--passphrase", action="store_true", help=_("ask for one, to make secrets portable"))

    def prepare(self) -> None:
        integrity.check()
        if coverage.applied_migrations():  # One that awaits its upgrade is saved as it is.
            startup.check()
        else:
            super().prepare()

    def back_up(self, given: Namespace) -> None:
        path: Path = given.file.expanduser()
        if path.exists() and not zipfile.is_zipfile(path):
            raise UserError(phrase("%(path)s exists and is not a zip. Give the name of a new file.", path=path))
        current = coverage.is_current(coverage.applied_migrations())
        options = writing.Options(
            logs=not given.no_step_log,
            largest_file=0 if given.no_files or not current else given.largest_file and given.largest_file * 10**6,
            passphrase=terminal.ask_passphrase(twice=True) if given.passphrase else "",
        )
        manifest = writing.write(path, options, terminal.show)
        if current:
            audit.record(phrase("Made a backup"), path.name)
        rows, files = sum(table.rows for table in manifest.tables.values()), len(manifest.files)
        self.report(
            {"file": str(path), "rows": rows, "files": files, "left_out": manifest.left_out},
            _("Saved %(path)s. Rows: %(rows)s. Files: %(files)s. It holds sensitive data.")
            % {"path": path, "rows": rows, "files": files},
        )
