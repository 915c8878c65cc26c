import hashlib
import json
import zipfile

import pytest

from backup.format import writing
from core.access import roles


@pytest.fixture(autouse=True)
def _own_folders(settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT = tmp_path / "files"
    store = tmp_path / "backups"
    store.mkdir()
    monkeypatch.setattr("backup.backup_store.folder", lambda: store)


@pytest.fixture
def back_up(transactional_db, tmp_path):
    roles.sync()

    def make(**options):
        path = tmp_path / f"{len(list(tmp_path.glob('*.zip')))}.zip"
        writing.write(path, writing.Options(**options))
        return path

    return make


def rewrite(path, change, *, reseal=False):
    """`change(members, manifest)` edits the zip. With `reseal` its checksums are made to fit."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(members, manifest)
    if reseal:
        for label, table in manifest["tables"].items():
            table["sha256"] = hashlib.sha256(members[f"tables/{label}.jsonl"]).hexdigest()
        members["manifest.json"] = json.dumps(manifest).encode()
        members["manifest.sha256"] = hashlib.sha256(members["manifest.json"]).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path
