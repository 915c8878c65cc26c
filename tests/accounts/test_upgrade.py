"""Rosters in the released database become account lists."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.backup.test_released_database import COPY_TO_SERVER, DATABASE, ENCRYPTION_KEY

pytestmark = [pytest.mark.database, pytest.mark.slow]

MARKER = "MARK9d2f"
UPGRADE = """
import json
from core import startup
startup.prepare(upgrade=True)

from django.contrib.auth.models import Group, User
from accounts import secret_columns
from jobs.models import Job, Sheet
from jobs.publishing import saving
from jobs.sheets import draft_secrets, job_accounts

job = Job.objects.get()
account = job_accounts.list_of(job.pk).get_account("007")
print(json.dumps({
    "roster": saving.dump(job, whole=True)["roster"],
    "typed": [secret_columns.reveal(account, "密码"), account.cell("负责人"), account.cell("状态")],
    "removed": [*map(str, account.account_list.accounts.exclude(removed_at=None))],
    "draft": draft_secrets.whole_file(job.draft)["roster"],
    "lists": {str(sheet): [*map(str, sheet.current_rows())] for sheet in Sheet.objects.all()},
    "may": [
        User.objects.get(username="direct").user_permissions.filter(codename="change_account").exists(),
        Group.objects.get(name="Everything").permissions.filter(codename="delete_accountlist").exists(),
    ],
}))
"""


def add_rosters(database):
    def insert(table, **row):
        columns = ", ".join(f'"{name}"' for name in row)
        values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
        return database.execute(
            f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", values
        ).lastrowid

    job, source = database.execute("SELECT job_id, source FROM jobs_revision").fetchone()
    then = "2026-01-01 00:00:00"
    roster = insert("jobs_sheet", job_id=job, in_force=1, columns=["密码", "负责人", "状态"])
    posts = insert("jobs_sheet", name="Posts", in_force=0, columns=[])
    row = {"name": "", "from_file": 0, "added_at": then}
    cells = {"密码": f"{MARKER}now", "负责人": "Ann", "状态": "停用"}
    insert("jobs_sheetrow", sheet_id=roster, key="007", values=cells, present=1, **row)
    insert("jobs_sheetrow", sheet_id=roster, key="8", values={"pwd": f"{MARKER}old"}, removed_at=then, **row)
    insert("jobs_sheetrow", sheet_id=posts, key="p1", values={}, present=1, **row)
    draft = json.loads(source) | {"roster": [{"identity": "9", "PIN": f"{MARKER}draft"}]}
    insert("jobs_draft", job_id=job, source=draft, based_on=1, version=1, author="", saved_at=then)
    database.execute("UPDATE core_auditentry SET before = ? WHERE target_type = 'jobs.job'", [json.dumps(draft)])
    detail = json.dumps(["%(text)s", {"text": f"shown = {MARKER}now"}])
    assert database.execute("UPDATE jobs_steprecord SET detail = ?", [detail]).rowcount
    database.commit()


def test_rosters_move_whole_and_leave_no_secret_in_clear(make_site):
    site = make_site(empty=True)
    site.env["AUTOCONTROL_ENCRYPTION_KEYS"] = ENCRYPTION_KEY
    file = site.folder / "released.sqlite3" if site.database.url else site.database.file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.decompress(DATABASE.read_bytes()))
    with closing(sqlite3.connect(file)) as database:
        add_rosters(database)
    if site.database.url:
        site.python(COPY_TO_SERVER, timeout=600)

    found = json.loads(site.python(UPGRADE, timeout=600))

    assert found == {
        "roster": [{"identity": "007", "owner": "Ann", "状态": "停用", "密码": "***"}],
        "typed": [f"{MARKER}now", "Ann", "停用"],
        "removed": ["8"],
        "draft": [{"identity": "9", "PIN": f"{MARKER}draft"}],
        "lists": {"Posts": ["p1"]},
        "may": [True, True],
    }
    for table in ("accounts_account", "jobs_sheetrow", "jobs_draft", "core_auditentry", "jobs_steprecord"):
        assert MARKER not in str(site.sql(f"SELECT * FROM {table}"))
    if not site.database.url:
        assert not any(MARKER.encode() in each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
