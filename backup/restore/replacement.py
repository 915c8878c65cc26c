"""Restore over a SQLite file that is damaged, empty or missing.

It runs on a new file, which starts with whatever can be read from the old one, so that today's ledger is merged as
in any restore. The old file is moved aside only once the new one is complete.
"""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from django.core.management import call_command
from django.db import connection
from filelock import AcquireReturnProxy, FileLock, Timeout

from backup.format import writing
from backup.format.archive import Archive
from backup.restore import applying, salvage
from core import clock, site_settings, startup
from core.db import integrity
from core.models import Deployment
from core.phrases import Phrase, UserError, phrase
from core.worker import lock_files


@dataclass(frozen=True)
class Replacement:
    old: Path
    new: Path
    # What was wrong with the old file, and what could be read from it.
    warnings: list[Phrase]

    def back_up(self) -> Path:
        """Make a temporary backup of what could be read, for a site that has no other."""
        path = self.new.with_name("salvaged.zip")
        writing.write(path, writing.Options(largest_file=0))
        return path

    def restore(self, archive: Archive, path: Path, passphrase: str, progress: writing.Progress) -> None:
        """Restore into the new file, and put it in the old one's place."""
        # Under a new id, the report does not claim that this database knows all that happened since the backup.
        Deployment.objects.update(stamp_id=uuid.uuid4())
        record = applying.restore_opened(archive, path, passphrase, progress)
        aside = self.old.parent / f"damaged-{datetime.now(UTC):%Y%m%d-%H%M%S}Z"
        kept = [phrase("The old file is kept in %(folder)s.", folder=aside)] if self.old.exists() else []
        record.findings[:0] = [finding.to_data() for finding in (*self.warnings, *kept)]
        record.save(update_fields=["findings"])
        connection.close()
        try:
            for file in integrity.files_of(self.old):
                aside.mkdir(mode=0o700, exist_ok=True)
                file.rename(aside / file.name)
        except OSError as error:
            raise UserError(
                phrase(
                    "Can't move %(path)s aside: %(cause)s. Close the programs that use it, and restore again.",
                    path=self.old,
                    cause=error.strerror,
                )
            ) from error
        self.new.rename(self.old)


@contextmanager
def salvaged_database(broken: integrity.BrokenDatabase) -> Iterator[Replacement]:
    """Point this process at a new database, made from what is left of the broken one."""
    old = integrity.database_file()
    has_content = integrity.size() > integrity.BLANK_BYTES
    connection.close()
    with _lock_out_serve(broken), tempfile.TemporaryDirectory(prefix=".salvage-", dir=old.parent) as folder:
        new = Path(folder) / old.name
        incomplete = salvage.copy_readable_rows(old, new) if has_content else None
        with _connected_to(new):
            startup.check()
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            yield Replacement(old, new, [broken.what, _describe(incomplete)])
    integrity.mark_in_use()


def _describe(incomplete: set[str] | None) -> Phrase:
    if incomplete is None:
        return phrase("No records could be read from it, so it can't say who has acted.")
    if not incomplete:
        return phrase("Every record could still be read from it.")
    return phrase("Its records could be read, except for some in: %(tables)s.", tables=", ".join(sorted(incomplete)))


def _lock_out_serve(broken: integrity.BrokenDatabase) -> AcquireReturnProxy:
    """Keep `serve` from running: its processes would go on using the old file."""
    try:
        return FileLock(lock_files.SERVING, timeout=1).acquire()
    except Timeout:
        raise UserError(
            phrase("%(what)s Stop AutoControl, which still has it open, and restore again.", what=broken.what)
        ) from None


@contextmanager
def _connected_to(file: Path) -> Iterator[None]:
    """Point the default connection at another file, in the way that Django's test runner does.

    A second alias would not serve, because migrations and restore hooks query the default one.
    """
    before = connection.settings_dict["NAME"]
    connection.settings_dict["NAME"] = str(file)
    try:
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = before
        clock.forget()
        site_settings.forget()
