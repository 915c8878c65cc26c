import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.models.functions import Upper

from autocontrol import environment
from autocontrol.serving.address import Address
from core.models import Setting
from core.phrases import UserError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "BASE_DIR", tmp_path)
    with mock.patch.dict(os.environ, AUTOCONTROL_DATA=str(tmp_path / "data")):
        yield environment.open_data_folder()


def test_racing_first_starts_agree_on_one_key_that_only_the_owner_can_read(folder):
    with ThreadPoolExecutor(16) as pool:
        keys = set(pool.map(lambda number: environment.read_or_create(folder / "key", f"key {number}"), range(16)))

    assert len(keys) == 1
    assert os.name == "nt" or (folder / "key").stat().st_mode & 0o777 == 0o600


def test_a_host_keeps_its_name_when_the_machine_is_renamed(folder):
    assert environment.host_name(folder, "desk") == "desk"
    assert environment.host_name(folder, "desk-2.local") == "desk"
    os.environ["AUTOCONTROL_HOST"] = "rack"
    assert environment.host_name(folder, "desk") == "rack"


def test_an_env_file_from_notepad_is_read_and_the_environment_overrules_it(folder):
    (folder / ".env").write_bytes("ONLY_IN_FILE=机房\r\nTIME_ZONE=Asia/Tokyo\r\n".encode("utf-8-sig"))

    environment.open_data_folder()

    assert (environment.variable("ONLY_IN_FILE"), environment.variable("TIME_ZONE")) == ("机房", "UTC")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("IN_FILE = a b", "a b"),
        ("\t export  IN_FILE＝a  # by the door", "a"),
        ("IN_FILE=mysql://u:p#1=2@h/db", "mysql://u:p#1=2@h/db"),
        ("IN_FILE=#a", "#a"),
        ('IN_FILE = "a # b" # c', "a # b"),
        ("IN_FILE='a' ", "a"),
        ("IN_FILE= # none", ""),
        (r"set IN_FILE=C:\new", r"C:\new"),
    ],
)
def test_an_env_line_is_read_as_people_type_it(folder, caplog, line, value):
    (folder / ".env").write_text(f"  # A comment\n \n{line}\n", encoding="utf-8")

    environment.open_data_folder()

    assert (os.environ["IN_FILE"], caplog.text) == (value, "")


@pytest.mark.parametrize(
    "line", ["URL: mysql://u:hunter2@h/db?a=b", "mysql://u:hunter2@h", 'A="hunter2', "A B=hunter2"]
)
def test_an_env_line_that_cannot_be_read_is_refused_by_its_number_alone(folder, caplog, line):
    (folder / ".env").write_text(f"A=1\n{line}\n")

    with pytest.raises(ImproperlyConfigured, match="Line 2 of") as refusal:
        environment.open_data_folder()

    assert "hunter2" not in f"{refusal.value}{caplog.text}"


def test_our_own_names_are_read_in_any_case(folder):
    (folder / ".env").write_text("autocontrol_in_file=a\nother_in_file=b\n")

    environment.open_data_folder()

    assert (os.environ["AUTOCONTROL_IN_FILE"], os.environ["other_in_file"]) == ("a", "b")  # noqa: SIM112


def test_a_refused_address_is_shown_without_its_password():
    with pytest.raises(ImproperlyConfigured, match="is '…@h/db'"):
        environment.public_url("mysql://u:hunter2@h/db")


def test_the_demo_gets_neither_the_users_folder_nor_their_database(folder):
    del os.environ["DATABASE_URL"]
    (folder / ".env").write_text("DATABASE_URL=sqlite:///real.sqlite3\n")

    environment.switch_to_demo_site()

    assert (environment.open_data_folder(), environment.variable("DATABASE_URL")) == (folder / "demo", "")


@pytest.mark.parametrize(
    "url", ["postgres://u:hunter2@db/x", "hunter2", "mysql://u:hunter2@db", "mysql://u:hunter2@db:port/x", "sqlite://"]
)
def test_a_bad_database_url_is_refused_without_repeating_its_password(url, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="should look like") as refusal:
        environment.database(url, tmp_path)

    assert "hunter2" not in str(refusal.value)


def test_a_missing_mysql_driver_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "find_spec", lambda name: None)

    with pytest.raises(ImproperlyConfigured, match="pip install mysqlclient"):
        environment.database("mysql://u:p@db/x", tmp_path)


@pytest.mark.parametrize("name", ["Beijing", "UTC+8", "Asia", "../etc"])
def test_a_bad_time_zone_is_refused(name):
    with pytest.raises(ImproperlyConfigured, match="Asia/Shanghai"):
        environment.time_zone(name)


@pytest.mark.parametrize(
    ("text", "meant"),
    [("9000", "127.0.0.1:9000"), (":9000", "127.0.0.1:9000"), ("0.0.0.0", "0.0.0.0:8000"), ("[::1]:80", "[::1]:80")],
)
def test_either_half_of_an_address_may_be_left_out(text, meant):
    assert str(Address.parse(text)) == meant


@pytest.mark.parametrize("text", ["", "host:http", "host:70000", "http://host:80", "[::1"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(UserError, match="HOST:PORT"):
        Address.parse(text)


def test_names_are_exact_and_searches_ignore_case_on_every_database(db):
    names = ["xyz", "XYZ", "xÿz", "😀", "😁"]
    Group.objects.bulk_create(Group(name=name) for name in names)

    assert [Group.objects.get(name=name).name for name in names] == names
    assert sorted(Group.objects.filter(name__icontains="Yz").values_list("name", flat=True)) == ["XYZ", "xyz"]


def test_the_database_is_set_up_for_exactly_once(db):
    if connection.vendor == "sqlite":
        expected = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
    else:
        isolation = "tx_isolation" if connection.mysql_is_mariadb else "transaction_isolation"
        expected = {f"SELECT @@{isolation}": "READ-COMMITTED", "SELECT @@sql_mode LIKE '%STRICT_ALL%'": 1}

    with connection.cursor() as cursor:
        for question, answer in expected.items():
            cursor.execute(question)
            assert cursor.fetchone()[0] == answer


def test_json_comes_back_as_it_was_written_and_can_be_sorted_on_every_database(db):
    values = [{"zz": 1, "a": 10**25}, {"long": "x" * 600_000}]
    for value in values:
        Setting.objects.create(name=f"test.{len(value)}", value=value)

    stored = Setting.objects.filter(name__startswith="test.").order_by(Upper("name").desc())

    assert [list(row.value.items()) for row in stored] == [list(value.items()) for value in values]
