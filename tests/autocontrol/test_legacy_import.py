import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, time, timedelta
from urllib.parse import urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from autocontrol.legacy_import import source
from core import clock
from core.models import AuditEntry
from dedup.models import LedgerEntry
from devices.models import Device, Group
from jobs.models import Action, Job
from jobs.progress import decisions
from jobs.progress.board import Board
from jobs.publishing import saving
from jobs.spec.job import JobSpec
from tests.jobs.test_commands import as_json
from tests.support.databases import FileDatabase, new_database
from tests.support.fleet import OPEN, check_in_job, load

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.database]

COLUMNS = {
    "device": "serial name model enabled note fingerprint",
    "device_group": "name serials description",
    "custom_action": "id name icon steps",
    "task_job": "id name task_type target params schedule retry",
    "done_mark": "scope_key kind job_id job_name serial device_name identity created_at",
}
KEY = "auto_control:a1b2c3d4"
TAP = {"type": "click_el", "params": {"selector_value": "${签到}"}}
CHECK = {"selector_type": "dedup", "ident_type": "xpath", "ident_value": "//*[@text='x']"}
BLOCK = {"type": "if_el", "params": CHECK | {"then": [], "else": [TAP, {"type": "mark_done"}]}}
NOTHING_NEW = dict.fromkeys(("phones", "groups", "actions", "jobs", "marks"), 0)


class OldSystem:
    def __init__(self, folder):
        self.database = new_database(folder)
        self.source = self.database.file if isinstance(self.database, FileDatabase) else self.database.url
        charset = "" if isinstance(self.database, FileDatabase) else "CHARACTER SET utf8mb4"
        for table, columns in COLUMNS.items():
            typed = ", ".join(f"`{name}` TEXT" for name in columns.split())
            self.database.sql(f"CREATE TABLE {table} ({typed}) {charset}")

    def add(self, table, **row):
        values = [value if isinstance(value, str) else json.dumps(value) for value in row.values()]
        names, places = ", ".join(f"`{name}`" for name in row), ", ".join(["%s"] * len(row))
        self.database.sql(f"INSERT INTO {table} ({names}) VALUES ({places})", *values)

    def job(self, steps=(TAP, BLOCK), reset="day", **row):
        self.add(
            "task_job", **{"id": "a1b2c3d4", "name": "签到", "params": {"steps": steps, "dedup_reset": reset}} | row
        )

    def mark(self, identity, days_ago=0, **row):
        when = clock.now().astimezone(clock.zone()) - timedelta(days=days_ago)
        usual = {"kind": "day", "job_id": "a1b2c3d4", "serial": "sim-1", "created_at": f"{when:%Y-%m-%d %H:%M:%S}"}
        self.add("done_mark", identity=identity, **usual | row)

    def move_in(self, *options):
        return as_json("move_in", self.source, *options)


@pytest.fixture
def old(tmp_path, set_clock):
    set_clock(clock.now().astimezone(clock.zone()).replace(hour=12, minute=30))
    yield (system := OldSystem(tmp_path))
    system.database.drop()


def finished(**settings):
    """The job as a person rewrites it: the block has another spelling, name, identity and commit step."""
    data = check_in_job(name="签到", key=KEY, **settings)
    data["steps"][2]["for_each"]["steps"][0]["once"]["name"] = "check in"
    return data


def enabled(job):
    saving.set_state(job, enabled=True)
    job.refresh_from_db()
    return job


@pytest.mark.parametrize(
    ("reset", "period", "acting"),
    [
        ("day", "day", {"10002", "10003"}),
        ("all", "all", {"10003"}),
        ("hours", {"reset": "hours", "hours": 6}, {"10002", "10003"}),
    ],
)
def test_a_job_that_is_finished_by_hand_still_finds_its_marks(fleet, old, reset, period, acting):
    fleet.add("10001", "10002", "10003")
    old.job(reset=reset)
    old.mark(" 10001", kind=reset)
    old.mark("10002", days_ago=1, kind=reset)
    old.move_in()

    fleet.run(enabled(load(finished(dedup=period))))

    assert fleet.actions == dict.fromkeys(acting, 1)


def test_a_phones_mark_follows_it_to_a_new_address_and_an_unfinished_job_sends_nothing(fleet, old):
    moved, other = fleet.add("10001"), fleet.add("10002")
    old.add("device", serial="10.0.0.7:5555", name="一号", fingerprint=moved.device.fingerprint)
    old.job(steps=[{"type": "if_el", "selector_type": "dedup", "ident_value": "", "else": [TAP]}])
    old.mark("10.0.0.5:5555", serial="10.0.0.5:5555", device_name="一号")
    assert old.move_in()["added"] == NOTHING_NEW | {"jobs": 1, "marks": 1}

    runs = fleet.run(enabled(Job.objects.get()))
    assert [run.status for run in runs if run.device == other.device] == ["failed"]
    assert [event for event in other.events if event.kind == "tap"] == []

    fleet.run(load({"name": "签到", "steps": [OPEN, {"once": {"steps": [{"click_el": {"id": "checkin"}}]}}]}))
    assert fleet.actions == {"10002": 1}


def test_everything_arrives_with_a_report_and_moving_in_again_changes_nothing(old):
    old.add("device", serial="10.0.0.7:5555", name="一号", enabled="0", fingerprint="0123456789ABCDEF")
    old.add("device_group", name="北区", serials=["10.0.0.7:5555", "gone"], description="三楼")
    old.add("custom_action", id="c1", name="打开", steps=[TAP])
    old.job(
        steps=[{"type": "loop", "params": {"children": [BLOCK]}}], target={"mode": "group"}, retry={"max_attempts": 3}
    )
    old.job(id="b2", params="{broken")
    old.mark("10001")
    old.mark("10009", job_id="deleted")

    preview = old.move_in("--preview")
    assert not Device.objects.exists()
    assert old.move_in() == preview
    assert preview["added"] == {"phones": 1, "groups": 1, "actions": 1, "jobs": 2, "marks": 2}
    for words in ("gone", "Step 1 (loop) was not mapped", "Set “target” by hand", "such as “10001”", "was deleted"):
        assert words in "\n".join(preview["notes"])
    assert list(Job.objects.values_list("name", "enabled")) == [("签到", False), ("签到 (b2)", False)]
    assert list(Group.objects.values_list("description", "devices__name", "devices__enabled")) == [
        ("三楼", "一号", False)
    ]
    job = Job.objects.get(key=KEY)
    assert (job.spec.retry.max_attempts, job.spec.blocks[0].dedup[0].xpath) == (3, CHECK["ident_value"])
    assert Board(job).summary()["done"] == ["10001"]

    Device.objects.update(serial="10.0.0.8:5555", name="renamed")
    Action.objects.update(name="renamed")
    decisions.forget(load(finished()), "10001")
    entries = AuditEntry.objects.count()
    assert old.move_in()["added"] == NOTHING_NEW
    assert (AuditEntry.objects.count(), Board(Job.objects.get(key=KEY)).summary()["done"]) == (entries, [])


def test_marks_made_after_the_job_was_rewritten_reach_its_new_block(old):
    old.job()
    old.move_in()
    job = load(finished())
    old.mark("10001")

    old.move_in()

    assert Board(job).summary()["done"] == ["10001"]


@pytest.mark.parametrize(("holder", "added"), [({"run_id": 7}, 1), ({"trial_id": 7}, 1), ({}, 0)])
def test_a_mark_takes_an_entry_that_a_run_or_a_trial_let_go_but_not_one_that_was_forgotten(old, holder, added):
    old.job()
    old.mark("10001")
    old.move_in()
    LedgerEntry.objects.update(state="open", **holder)

    assert old.move_in()["added"]["marks"] == added


def test_a_job_that_was_rebuilt_here_can_be_given_the_marks(old):
    job = load(check_in_job(name="签到"))
    old.job()
    old.mark("10001")

    assert "--into a1b2c3d4=" in "\n".join(old.move_in("--preview")["notes"])
    assert old.move_in("--into", "a1b2c3d4=签到")["added"] == NOTHING_NEW | {"marks": 1}
    assert Board(job).summary()["done"] == ["10001"]


def test_times_are_read_in_the_older_systems_zone_and_an_unreadable_one_counts_as_now(old):
    old.job(steps=[TAP])
    old.mark("a", created_at="2026-03-01 07:30")
    old.mark("b", created_at="")

    old.move_in("--time-zone", "Asia/Shanghai")

    assert LedgerEntry.objects.get(identity="a").acted_at == datetime(2026, 2, 28, 23, 30, tzinfo=UTC)
    assert Board(Job.objects.get()).summary()["done"] == ["b"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_the_json_files_bring_groups_and_jobs_and_say_that_they_have_no_marks(tmp_path, encoding):
    files = {"groups.json.migrated": {"北区": {"serials": ["USB1"]}}, "jobs.json": [{"id": "j", "name": "签到"}]}
    for name, data in files.items():
        (tmp_path / name).write_text(json.dumps(data, ensure_ascii=False), encoding=encoding)

    report = as_json("move_in", *(tmp_path / name for name in files))

    assert "no done marks" in report["notes"][-1]
    assert (Device.objects.get(groups__name="北区").serial, Job.objects.get().name) == ("USB1", "签到")


def test_a_source_that_is_something_else_is_refused_with_the_cause(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE a (b)")
    (tmp_path / "cut.db").write_bytes((tmp_path / "other.db").read_bytes()[:60])
    (tmp_path / "jobs.json").write_text("[{")
    (tmp_path / "groups.json").write_text("[{}]")
    causes = {"other.db": "lacks task_job", "cut.db": "can't be read", "jobs.json": "not valid JSON"}

    for name, cause in (causes | {"groups.json": "has no name", "absent.db": "Can't read"}).items():
        with pytest.raises(CommandError, match=cause):
            as_json("move_in", tmp_path / name)


def old_step(kind, **params):
    return {"id": "s1", "type": kind, "label": "", "params": params}


def by_id(kind, name, **params):
    return old_step(kind, selector_type="resourceId", selector_value=f"com.example.demo:id/{name}", **params)


@pytest.mark.parametrize("label", ["ID: ", ""])
def test_a_job_of_clear_steps_arrives_whole_and_only_the_missing_accounts_act(fleet, old, label):
    for account in ("10001", "10002"):
        fleet.add(account)
    identity = {"ident_type": "xpath", "ident_value": "//*[@resource-id='com.example.demo:id/account_id']"}
    sign = old_step("if_el", selector_type="text", selector_value="Checked in today", then=[old_step("mark_done")])
    check = old_step("if_el", selector_type="dedup", **identity, **{"else": [by_id("click_el", "checkin"), sign]})
    steps = [old_step("open_app", package="com.example.demo"), old_step("wait", min=0.01, max=0.02), check]
    old.job(steps=steps, schedule={"mode": "cron", "cron": "30 9 * * *"}, target={"mode": "all"})
    old.mark(f"{label}10001")

    old.move_in()

    job = Job.objects.get()
    assert (job.enabled, "TO_DO" in job.published.source, job.spec.schedule.daily) == (False, False, [time(9, 30)])
    for _ in range(2):
        fleet.run(enabled(job))
    assert fleet.actions == {"10002": 1}
    assert LedgerEntry.objects.get(identity=f"{label}10002").evidence == "confirmed"


def test_an_unfinished_job_does_not_even_take_its_converted_steps(fleet, old):
    phone = fleet.add("10001")
    old.job(steps=[old_step("open_app", package="com.example.demo"), by_id("click_el", "checkin"), old_step("ocr")])
    old.move_in()

    (run,) = fleet.run(enabled(Job.objects.get()))

    assert (run.status, [event for event in phone.events if event.kind == "tap"]) == ("failed", [])


@pytest.mark.parametrize(
    ("column", "given", "expected"),
    [
        ("target", {"mode": "group", "group_name": "北区", "serial": "left over"}, {"groups": ["北区"]}),
        ("target", {"mode": "serial", "serial": "10.0.0.7:5555"}, {"devices": ["一号"]}),
        ("target", {"mode": "group", "group_name": "gone"}, None),
        ("target", {"mode": "serial", "serial": "gone"}, None),
        ("schedule", {"mode": "cron", "cron": "5 9,21 * * *"}, {"daily": ["09:05", "21:05"]}),
        ("schedule", {"mode": "cron", "cron": "*/30 8-20 * * mon-fri"}, {"cron": "*/30 8-20 * * mon-fri"}),
        ("schedule", {"mode": "daily", "time": "9:00"}, {"daily": ["09:00"]}),
        ("schedule", {"mode": "daily", "hour": 9, "minute": 5}, {"daily": ["09:05"]}),
        ("schedule", {"mode": "interval", "minutes": 30}, {"every": "30m"}),
        ("schedule", {"mode": "interval", "interval": 30}, None),
        # Monday to Friday for cron, and Tuesday to Saturday for APScheduler.
        ("schedule", {"mode": "cron", "cron": "0 9 * * 1-5"}, None),
        ("schedule", {"mode": "cron", "cron": "0 9 1 * mon"}, None),
        ("schedule", {"mode": "cron", "cron": "0 25 * * *"}, None),
        ("retry", {"max_attempts": 3, "delay": 30}, {"max_attempts": 3, "delay": 30}),
        ("retry", {"max_attempts": 0}, None),
    ],
)
def test_a_setting_is_converted_or_left_to_do(old, column, given, expected):
    old.add("device", serial="10.0.0.7:5555", name="一号")
    old.add("device_group", name="北区", serials=["10.0.0.7:5555"])
    old.job(steps=[old_step("back")], **{column: given})

    notes = old.move_in()["notes"]

    arrived = Job.objects.get().spec
    assert any(f"Set “{column}” by hand" in note for note in notes) == (expected is None)
    assert getattr(arrived, column) == getattr(
        JobSpec.model_validate({"name": "a", "steps": ["unlock"], column: expected}), column
    )


def test_a_schedule_from_another_time_zone_must_be_checked_and_a_window_of_hours_keeps_its_length(old):
    params = {"steps": [old_step("back")], "dedup_reset": "hours", "dedup_hours": 6}
    old.job(params=params, schedule={"mode": "cron", "cron": "0 9 * * *"})

    notes = old.move_in("--time-zone", "Pacific/Chatham")["notes"]

    assert "were in Pacific/Chatham time" in notes[0]
    assert Job.objects.get().spec.dedup.hours == 6


def test_the_page_previews_and_then_moves_in(old, admin_client):
    rebuilt = load(check_in_job(name="Rebuilt"))
    old.job()
    old.job(id="b2", name="<b>second</b>")
    old.mark("10001")
    if isinstance(old.source, str):
        url = urlsplit(old.source)
        login = {"user": url.username, "password": url.password or ""}
        chosen = {"server": f"{url.hostname}:{url.port}", "database": url.path[1:], **login}
    else:
        chosen = {"files": [SimpleUploadedFile("users.db", old.source.read_bytes())]}

    preview = admin_client.post("/admin/move-in/", chosen)
    assert "2 jobs, 1 done marks" in preview.text
    assert "&lt;b&gt;second" in preview.text
    assert (Job.objects.count(), LedgerEntry.objects.count()) == (1, 0)

    confirmation = {"upload": preview.context["upload"], "into-a1b2c3d4": rebuilt.pk}
    assert "1 jobs, 1 done marks" in admin_client.post("/admin/move-in/", confirmation).text
    assert Board(rebuilt).summary()["done"] == ["10001"]
    assert "already imported" in admin_client.post("/admin/move-in/", confirmation).text


def test_marks_that_are_still_in_the_write_ahead_log_arrive_with_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "users.db", isolation_level=None)) as running:
        running.executescript("CREATE TABLE task_job (id, name); CREATE TABLE device_group (name)")
        running.executescript("PRAGMA journal_mode=WAL; INSERT INTO task_job VALUES ('j', 'new')")
        files = [SimpleUploadedFile(path.name, path.read_bytes()) for path in tmp_path.glob("users.db*")]

    assert source.read_uploads(files)["task_job"] == [{"id": "j", "name": "new"}]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({}, "Either choose the files"),
        ({"server": "a/b?c"}, "Write the server as"),
        ({"zone": "../etc"}, "Choose the time zone"),
        ({"files": SimpleUploadedFile("notes.txt", b"hello")}, "notes.txt is not an SQLite database"),
    ],
)
def test_the_page_says_what_is_wrong(admin_client, sent, cause):
    assert cause in admin_client.post("/admin/move-in/", sent).text
