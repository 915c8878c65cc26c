"""Upgrade an older release's backup, by running the migrations on its rows in a scratch database.

That happens in a process of its own, where a migration that names no database can reach no other.
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.management import create_permissions
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from backup.format import coverage, writing
from backup.format.archive import Archive, open_archive
from backup.restore import loading
from core.phrases import UserError, phrase

logger = logging.getLogger(__name__)


@contextmanager
def upgraded_archive(archive: Archive, path: Path, progress: writing.Progress) -> Iterator[Archive]:
    """Yield an archive that has the rows of `archive` in this release's tables."""
    if coverage.is_current(archive.manifest.migration_state):
        yield archive
        return
    progress(phrase("Upgrading the backup"))
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=settings.DATA_DIR / "run") as folder:
        # Relative to the data folder, whose own path may not be fit for a URL.
        variables = {"DATABASE_URL": f"sqlite:///run/{Path(folder).name}/scratch.sqlite3", "DEPLOY_ENV": ""}
        upgraded = Path(folder) / "upgraded.zip"
        process = start_process(__name__, path.resolve(), upgraded, variables=variables, stderr=subprocess.PIPE)
        complaint = process.communicate()[1].strip().rpartition("\n")[2]
        if process.returncode:
            raise UserError(phrase("The backup could not be upgraded: %(cause)s", cause=complaint))
        with open_archive(upgraded) as result:
            result.manifest.made_at = archive.manifest.made_at
            yield result


def start_process(
    module: str, *arguments: object, variables: dict[str, str] | None = None, **options: Any
) -> subprocess.Popen:
    """Call a module's `main(*arguments)` in a new process of the same site."""
    site = {"AUTOCONTROL_DATA": str(settings.DATA_DIR), "DJANGO_SETTINGS_MODULE": "autocontrol.settings"}
    code = f"import sys, django; django.setup(); from {module} import main; main(*sys.argv[1:])"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=settings.BASE_DIR,
        env={**os.environ, **site, "PYTHONUTF8": "1", **(variables or {})},
        encoding="utf-8",
        stdout=subprocess.DEVNULL,
        **options,
    )


def main(source: str, target: str) -> None:
    try:
        _upgrade(Path(source), Path(target))
    except Exception as error:
        logger.exception("Could not upgrade %s", source)
        sys.exit(" ".join(str(error).split()))


def _upgrade(source: Path, target: Path) -> None:
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=OFF")
    with open_archive(source) as archive:
        executor = MigrationExecutor(connection)
        graph, state = executor.loader.graph, archive.manifest.migration_state
        order = dict.fromkeys(key for leaf in graph.leaf_nodes() for key in graph.forwards_plan(leaf))
        executor.migrate([], plan=[(graph.nodes[key], False) for key in order if key in state])
        for app in apps.get_app_configs():
            create_permissions(app, verbosity=0, apps=archive.coverage.registry)
        with loading.unchecked_transaction():
            loading.replace_rows(archive, archive.coverage)
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    writing.write(target, writing.Options(largest_file=0))
