"""Describe what a restore would do, for a person to read first."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from django.utils.timesince import timesince
from pydantic import BaseModel

from backup import hooks
from backup.format import coverage, writing
from backup.format.archive import Archive
from backup.format.manifest import Manifest
from backup.restore import access, differences, migrating
from core import clock
from core.models import Deployment
from core.phrases import Phrase, phrase


class Count(BaseModel):
    """The row counts of one table. None where the table does not exist."""

    table: str
    backup: int | None
    today: int | None


class Preview(BaseModel):
    made_at: datetime
    host: str
    database: str
    deployment_id: str
    environment: str
    files: int
    needs_passphrase: bool
    tables: list[Count]
    unknown_tables: list[str]
    missing_tables: list[str]
    left_out: dict[str, str]
    warnings: list[Phrase]
    # What would be lost, undone, brought back or kept.
    changes: list[Phrase] = []

    @property
    def origin(self) -> Phrase:
        return phrase(
            "Made on %(host)s (%(database)s) at %(when)s, %(age)s ago. Stored files: %(files)s.",
            host=self.host,
            database=self.database,
            when=f"{self.made_at.astimezone(clock.zone()):%Y-%m-%d %H:%M}",
            age=timesince(self.made_at, clock.now()),
            files=self.files,
        )


def build(archive: Archive) -> Preview:
    manifest, today = archive.manifest, coverage.Coverage().kept
    foreign_secrets = archive.count_foreign_secrets()
    unknown = sorted(manifest.tables.keys() - archive.coverage.kept.keys())
    rows: Counter[str] = Counter()
    for label, member in manifest.tables.items():
        rows[coverage.RENAMED.get(label, label)] += member.rows
    missing = sorted(today.keys() - rows.keys())
    return Preview(
        **manifest.model_dump(include={"made_at", "host", "database", "deployment_id", "environment", "left_out"}),
        files=len(manifest.files),
        needs_passphrase=bool(foreign_secrets and manifest.secrets),
        tables=[
            Count(
                table=label,
                backup=rows.get(label),
                today=today[label]._base_manager.count() if label in today else None,
            )
            for label in sorted({*today, *rows})
        ],
        unknown_tables=unknown,
        missing_tables=missing,
        warnings=list(_warnings(manifest, unknown, foreign_secrets)),
    )


def describe_changes(archive: Archive, path: Path, progress: writing.Progress) -> list[Phrase]:
    """Say in words what a restore would lose, undo, bring back and keep."""
    is_ours = is_from_this_deployment(archive.manifest)
    with migrating.upgraded_archive(archive, path, progress) as rows:
        return [
            *differences.describe(rows, same_deployment=is_ours),
            access.STAYS if access.is_kept(rows, same_deployment=is_ours) else access.IS_REPLACED,
            phrase("Whoever is done today stays done, and the audit log and stored files stay."),
            phrase("Everything else, such as the inbox and the phones' history, goes back to the time of the backup."),
        ]


def is_from_this_deployment(manifest: Manifest) -> bool:
    return manifest.deployment_id == str(Deployment.objects.current().stamp_id)


def _warnings(manifest: Manifest, unknown: list[str], foreign_secrets: int) -> Iterator[Phrase]:
    here = Deployment.objects.current()
    yield phrase("A backup holds sensitive data: accounts, screenshots and password hashes.")
    if not is_from_this_deployment(manifest):
        yield phrase("It comes from another deployment. Stop that one first, or both will run the same jobs.")
    if manifest.environment != here.environment:
        yield phrase(
            "It comes from another environment: %(theirs)s, while this one is %(ours)s.",
            theirs=manifest.environment or "—",
            ours=here.environment or "—",
        )
    if manifest.time_zone != here.time_zone:
        yield phrase(
            "The time zone changes from %(ours)s to %(theirs)s.", ours=here.time_zone, theirs=manifest.time_zone
        )
    if not coverage.is_current(manifest.migration_state):
        yield phrase("It is from an older release, and is upgraded on the way.")
    if unknown:
        yield phrase("These tables are unknown here, and are skipped: %(tables)s.", tables=", ".join(unknown))
    if hooks.logs & manifest.left_out.keys():
        yield phrase("It was made without the step log, so today's step log is emptied.")
    if manifest.files_left_out:
        yield phrase("Large files that were left out of it: %(count)s.", count=manifest.files_left_out)
    if foreign_secrets and manifest.secrets:
        yield phrase("Secrets that need the backup's passphrase: %(count)s.", count=foreign_secrets)
    elif foreign_secrets:
        yield phrase(
            "Secrets that this machine has no key for: %(count)s. Copy the keys folder here, or enter them again.",
            count=foreign_secrets,
        )
