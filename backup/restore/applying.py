"""Apply a restore: stop the runs, make a safety backup, load the rows and files, and save the report."""

import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from zoneinfo import ZoneInfo

from django.db import DatabaseError
from django.views.decorators.debug import sensitive_variables

from backup import backup_store, hooks, maintenance
from backup.format import writing
from backup.format.archive import Archive, open_archive
from backup.format.coverage import Coverage, stored_files
from backup.models import Restore
from backup.restore import access, files, loading, migrating, preview
from core import clock, site_settings
from core.access import audit, roles
from core.encrypted import EncryptedValue
from core.models import Deployment
from core.phrases import UserError, phrase
from core.secrets import encrypted_columns, keyring


@sensitive_variables()
def restore(path: Path, given_passphrase: str = "", progress: writing.Progress = writing.ignore_progress) -> Restore:
    progress(phrase("Checking the backup"))
    with open_archive(path) as archive:
        return restore_opened(archive, path, given_passphrase, progress)


@sensitive_variables()
def restore_opened(archive: Archive, path: Path, given_passphrase: str, progress: writing.Progress) -> Restore:
    secrets = archive.secrets(given_passphrase)
    with migrating.upgraded_archive(archive, path, progress) as rows, maintenance.restoring():
        progress(phrase("Stopping runs on all hosts"))
        maintenance.wait_for_workers()
        progress(phrase("Making a safety backup"))
        # A restore deletes no file, so the safety backup needs none but for those that it overwrites.
        overwrites = not archive.manifest.files.keys().isdisjoint(stored_files())
        safety = backup_store.add(
            backup_store.Kind.BEFORE_RESTORE, writing.Options(largest_file=None if overwrites else 0)
        )
        try:
            with loading.unchecked_transaction():
                record = _apply(archive, rows, secrets, safety.name, progress)
                audit.record(phrase("Restored a backup"), path.name, after={"made_at": record.backup_made_at})
        except (OSError, DatabaseError) as error:
            raise UserError(phrase("The restore failed, and nothing was changed: %(cause)s", cause=error)) from error
        finally:
            files.finish_staging()
            for cached in (clock, site_settings, encrypted_columns):
                cached.forget()
    return record


@sensitive_variables()
def _apply(
    archive: Archive, rows: Archive, secrets: Mapping[str, str], safety_backup: str, progress: writing.Progress
) -> Restore:
    manifest, uid = archive.manifest, uuid.uuid4()
    restoring = hooks.RestoreContext(manifest.made_at, preview.is_from_this_deployment(manifest))
    keeps_access = access.is_kept(rows, same_deployment=restoring.same_deployment)
    about_access = [access.STAYS if keeps_access else access.IS_REPLACED]
    with ExitStack() as stack:
        for hook in hooks.restore_hooks:
            stack.enter_context(hook(restoring))
        with access.keeping(restoring, about_access) if keeps_access else access.replacing():
            loading.replace_rows(rows, Coverage(), progress)
        # Periods and schedules mean what they meant in the backup. The environment stamp stays.
        Deployment.objects.update(time_zone=ZoneInfo(manifest.time_zone).key)
        clock.forget()
        roles.sync()
        if unreadable := _reencrypt_secrets(secrets):
            restoring.findings.append(
                phrase("Secrets that can't be read here, and must be entered again: %(count)s.", count=unreadable)
            )
        progress(phrase("Merging the ledger"))
    progress(phrase("Restoring files"))
    files.unpack(archive, uid)
    return Restore.objects.create(
        uid=uid,
        restored_at=clock.now(),
        backup_made_at=manifest.made_at,
        safety_backup=safety_backup,
        replaced_access=not keeps_access,
        findings=[finding.to_data() for finding in restoring.findings + about_access],
    )


@sensitive_variables()
def _reencrypt_secrets(secrets: Mapping[str, str]) -> int:
    """Encrypt another machine's secrets with this one's key. Returns how many stay unreadable."""
    unreadable = 0
    for row, column, encrypted in list(encrypted_columns.all_encrypted_values()):
        if not encrypted or keyring.can_decrypt(encrypted.token):
            continue
        if encrypted.token in secrets:
            row.update(**{column: EncryptedValue.encrypt(secrets[encrypted.token])})
        else:
            unreadable += 1
    return unreadable
