import errno
import json
import math
import zipfile
from pathlib import Path

import pytest
from django.db import connection

from backup.format import archive, writing
from backup.models import Restore
from backup.restore import applying
from core.phrases import UserError
from devices.models import Group
from tests.backup import contents
from tests.backup.conftest import rewrite

pytestmark = pytest.mark.slow

GROUPS = "tables/devices.group.jsonl"


def edited(change, **options):
    return lambda path: rewrite(path, change, **options)


def without_groups(members, manifest):
    del members[GROUPS], manifest["tables"]["devices.group"]


def with_table(label):
    def add(members, manifest):
        members[f"tables/{label}.jsonl"], manifest["tables"][label] = b"", {"size": 0}

    return edited(add, reseal=True)


def flip_a_byte(path):
    data, entry = bytearray(path.read_bytes()), zipfile.ZipFile(path).getinfo("tables/jobs.run.jsonl")
    data[entry.header_offset + 100] ^= 0xFF
    path.write_bytes(data)


SPOILED = [
    ("end is missing", lambda path: path.write_bytes(path.read_bytes()[:-200])),
    ("not a zip", lambda path: path.write_bytes(b"")),
    ("Can't read", lambda path: path.unlink()),
    ("damaged", flip_a_byte),
    ("not an AutoControl backup", edited(lambda members, _: members.pop("manifest.json"))),
    ("not an AutoControl backup", edited(lambda members, _: members.update({"manifest.json": b'{"name": "x"}'}))),
    ("group.jsonl does not match", edited(lambda members, _: members.update({GROUPS: b""}))),
    ("not an AutoControl backup", edited(lambda members, _: members.update({"manifest.json": b"[" * 100_000}))),
    ("manifest.json is too large", edited(lambda members, _: members.update({"manifest.json": b"[]," * 10**7}))),
    ("manifest.json does not match", edited(lambda members, m: members.update({"manifest.json": json.dumps(m)}))),
    ("added or removed", edited(lambda members, _: members.pop(GROUPS))),
    ("lacks tables that it must have: devices.group", edited(without_groups, reseal=True)),
    *(
        ("leads out of its folder", edited(lambda members, _, name=name: members.update({name: b""})))
        for name in ["files/../../x", "/x", "files/..\\x", "files/C:/x"]
    ),
    ("never restored", with_table("django_q.schedule")),
    ("newer release", edited(lambda _, manifest: manifest.update(format=2), reseal=True)),
    (
        "newer release",
        edited(lambda _, manifest: manifest["migrations"].append(["jobs", "9999_x"]), reseal=True),
    ),
    ("devices.group does not fit", edited(lambda members, _: members.update({GROUPS: b"{}\n"}), reseal=True)),
    ("invalid foreign key", edited(lambda members, _: members.update({GROUPS: b""}), reseal=True)),
]


def test_a_spoiled_backup_is_refused_and_nothing_changes(back_up, tmp_path):
    contents.fill()
    good, path = back_up().read_bytes(), tmp_path / "spoiled.zip"
    Group.objects.create(name="since")
    before = contents.everything()

    for message, spoil in SPOILED:
        path.write_bytes(good)
        spoil(path)
        with pytest.raises(UserError, match=message):
            applying.restore(path)

    assert contents.everything() == before
    assert not Restore.objects.unacknowledged()


def test_a_backup_past_the_limit_is_neither_read_nor_written(back_up, monkeypatch):
    path = back_up()
    monkeypatch.setattr("backup.format.manifest.MAX_BYTES", 100)

    with pytest.raises(UserError, match="too large"):
        applying.restore(path)
    with pytest.raises(UserError, match="too large"):
        back_up()


def disk_is_full(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_the_last_backup_and_no_draft(back_up, monkeypatch):
    path = back_up()
    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", disk_is_full)

    with pytest.raises(UserError, match="No space left"):
        writing.write(path, writing.Options())

    assert path.read_bytes() == before
    assert not list(path.parent.glob("*.draft"))


def test_a_full_disk_while_restoring_files_changes_nothing(back_up, monkeypatch, settings):
    contents.fill()
    path = back_up()
    Group.objects.create(name="since")
    contents.default_storage.delete("sample.png")
    before = contents.everything()
    unpack = applying.files.unpack
    monkeypatch.setattr("backup.restore.files.unpack", lambda *arguments: disk_is_full(unpack(*arguments)))

    with pytest.raises(UserError, match=r"nothing was changed.*No space left"):
        applying.restore(path)

    assert contents.everything() == before
    assert not list(settings.MEDIA_ROOT.glob(".*"))


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite can be given a size limit from here")
def test_a_database_that_runs_out_of_room_stays_as_it_was(back_up):
    Group.objects.bulk_create(Group(name=str(number), description="x" * 50_000) for number in range(20))
    path = back_up()
    Group.objects.exclude(name="0").delete()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1")  # That is, no more than it has.

    try:
        with pytest.raises(UserError, match=r"nothing was changed.*full"):
            applying.restore(path)
    finally:
        connection.close()

    assert Group.objects.get().name == "0"


KILLED = """
import pathlib, psutil
from backup.restore import applying, files
real = files.{step}
files.{step} = lambda *arguments: (arguments and real(*arguments), psutil.Process().kill())
applying.restore(pathlib.Path({path!r}))
"""
LOOK = """
from backup import maintenance; from backup.format import coverage; from backup.restore import files
from core import startup
from devices.models import Group
startup.check()
print(Group.objects.exists(), "sample.png" in coverage.stored_files(), maintenance.is_active(), files._stagings())
"""


def test_a_killed_restore_happens_whole_or_not_at_all(back_up, site):
    contents.fill()
    path = str(back_up())

    def killed_at(step):
        assert site.command("shell", "-c", KILLED.format(step=step, path=path), check=False).returncode not in (0, 1)
        return site.python(LOOK)

    assert killed_at("unpack") == "False False False []"
    assert killed_at("finish_staging") == "True True True []"


@pytest.mark.parametrize("field", ["format", "made_at", "migrations", "files"])
def test_a_manifest_with_a_field_of_the_wrong_kind_is_refused(field, tmp_path):
    for value in (None, math.inf, "²", [[]], {"a": {"size": -1}}):
        (path := tmp_path / "odd.zip").write_bytes((Path(__file__).parent / "formats/format-1.zip").read_bytes())
        rewrite(path, lambda _, manifest, value=value: manifest.update({field: value}), reseal=True)

        with pytest.raises(UserError, match="not an AutoControl backup"), archive.open_archive(path):
            pass
