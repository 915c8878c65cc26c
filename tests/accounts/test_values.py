"""Recorded values: how they are read, their change, thresholds, pages, exports and retention."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from accounts import lists
from accounts.models import AccountValue, DailyValue
from accounts.sheets import editing
from accounts.values import recording, tables
from assistant import tools
from assistant.models import Conversation
from core import clock
from core.access import apikeys
from core.phrases import UserError
from core.secrets import vault
from core.worker import retention
from notify.models import Notice


@pytest.fixture
def staff(db):
    staff = lists.make_list("Staff")
    editing.put_rows(staff, [{"identity": "10001", "owner": "Team A", "password": "hunter-2-secret"}, "10002", "10003"])
    return staff


@pytest.fixture
def pass_days(monkeypatch):
    def advance(days):
        later = clock.now() + timedelta(days=days)
        monkeypatch.setattr(clock, "now", lambda: later)

    return advance


def record(staff, shown, identity="10001", name="points"):
    return recording.record(staff.get_account(identity), name, recording.as_number(shown))


def alerts():
    return [
        (notice.owner, str(notice.text)) for notice in Notice.objects.filter(event="value_threshold").order_by("pk")
    ]


@pytest.mark.parametrize(
    ("shown", "kept"),
    [("1,234 pts", "1,234"), ("1.2万", "≈12,000"), ("99+", "≥99"), ("余额 -3.50", "-3.5"), ("０", "0"), ("100", "100")],
)
def test_a_number_is_read_as_apps_show_it(staff, shown, kept):
    assert str(record(staff, shown)) == kept


@pytest.mark.parametrize("shown", ["", "--", "Loading…", "3/5", "9" * 30])
def test_what_is_not_one_number_is_unknown_and_never_zero(shown):
    assert recording.as_number(shown) is None


@given(st.integers(-(10**18), 10**18))
def test_a_whole_number_keeps_every_digit(number):
    assert recording.as_number(f"{number:,} pts").text == str(number)


def test_a_text_is_kept_without_secrets(db):
    vault.store("pin", "open-sesame")

    assert "open-sesame" not in recording.as_text(" Code: open-sesame ").text


def test_the_change_is_from_the_last_number_of_the_day_before_or_unknown(staff, pass_days):
    assert [record(staff, shown).change for shown in ("5", "0.1")] == [None, None]
    pass_days(1)
    assert [record(staff, shown).change for shown in ("0.3", "0.1", "99+", "0")] == [0.2, 0, None, -0.1]
    pass_days(2)
    assert record(staff, "7").change is None

    (trend,) = tables.trends(staff.get_account("10001"))
    assert (trend.latest, trend.line.path.count("M"), DailyValue.objects.count()) == ("7", 2, 3)


def test_a_threshold_alerts_the_owner_once_for_each_crossing(staff):
    recording.set_thresholds(staff, "points", above="1k", below="100")

    for shown in ("1000", "1001", "1500", "99+", "1200", "500", "2,000", "99", "5", "100", "20+"):
        record(staff, shown)

    assert alerts() == [
        ("Team A", "Staff: points of 10001 is 1,001, above 1,000."),
        ("Team A", "Staff: points of 10001 is 2,000, above 1,000."),
        ("Team A", "Staff: points of 10001 is 99, below 100."),
    ]


def test_only_a_changed_threshold_alerts_again(staff):
    for above in ("10", "10", "20"):
        recording.set_thresholds(staff, "points", above=above)
        record(staff, "50")

    assert len(alerts()) == 2


@pytest.mark.parametrize("limits", [{"above": "many"}, {"above": "1", "below": "2"}])
def test_a_bad_threshold_is_refused_with_nothing_changed(staff, limits):
    with pytest.raises(UserError):
        recording.set_thresholds(staff, "points", **limits)

    assert not staff.value_columns.exists()


def test_a_list_has_a_limited_number_of_values_until_one_is_deleted(staff, monkeypatch):
    monkeypatch.setattr(recording, "MAX_COLUMNS", 1)
    record(staff, "1")
    with pytest.raises(UserError, match="at most 1 values"):
        record(staff, "1", name="coins")

    recording.delete_column(staff, "points")
    record(staff, "1", name="coins")

    assert [day.value.name for day in DailyValue.objects.all()] == ["coins"]


def test_old_values_expire(staff, pass_days):
    record(staff, "1"), record(staff, "1", "10002")
    pass_days(401)
    record(staff, "2")

    retention.purge()

    assert [[str(row) for row in model.objects.all()] for model in (AccountValue, DailyValue)] == [["2"], ["2"]]


@pytest.mark.database
def test_the_table_sorts_with_unknown_last_and_exports_it_as_empty(staff, admin_client, pass_days, tmp_path):
    record(staff, "9", "10003")
    pass_days(1)
    record(staff, "10", "10003"), record(staff, "-2", "10002")
    url = reverse("admin:accounts_account_values", args=[staff.pk])

    for order, expected in (("number", ["10002", "10003", "10001"]), ("-change", ["10003", "10001", "10002"])):
        page = admin_client.get(url, {"sort": "points", "order": order})
        assert [account.identity for account, _values in page.context["rows"]] == expected
    assert "(+1)" in page.text

    call_command("value", "export", "Staff", str(file := tmp_path / "values.csv"), stdout=StringIO())
    rows = [line.split(",") for line in file.read_text("utf-8-sig").splitlines()]
    assert [row[3:5] for row in rows] == [["points", "points: change"], ["", ""], ["-2", ""], ["10", "1"]]
    call_command("value", "export", "Staff", str(file), "--history", stdout=StringIO())
    assert [line.split(",")[-1] for line in file.read_text("utf-8-sig").splitlines()] == ["Value", "-2", "9", "10"]


def test_the_api_reads_values_and_sets_thresholds(staff, client):
    record(staff, "1.5")
    url, keys = f"/api/account-lists/{staff.pk}", {}
    for scope in ("read", "write"):
        keys[scope] = {"Authorization": f"Bearer {apikeys.create(scope, [scope])[1]}"}

    def put(scope, **body):
        return client.put(f"{url}/thresholds", {"name": "points", **body}, "application/json", headers=keys[scope])

    for route in ("values", "values/history"):
        (value,) = client.get(f"{url}/{route}?identity=10001", headers=keys["read"]).json()["items"]
        assert (value["identity"], value["name"], value["value"]) == ("10001", "points", 1.5)
    assert (put("read", above=2).status_code, put("write", abvoe=2).status_code) == (403, 422)
    assert put("write", above=2).json() == {"name": "points", "above": 2, "below": None}


def test_a_model_reads_values_but_no_column_and_needs_approval_to_set_a_state(staff):
    record(staff, "120")
    conversation, account = (
        Conversation.objects.create(created_at=clock.now(), updated_at=clock.now()),
        {"list": "Staff", "account": "10001"},
    )

    listed = tools.call(conversation, "list_accounts", json.dumps({"list": "Staff", "search": "team a"})).text
    read = tools.call(conversation, "read_account", json.dumps(account)).text
    paused = tools.call(conversation, "set_account_state", json.dumps(account | {"state": "paused"}))

    assert [each["account"] for each in json.loads(listed)["accounts"]] == ["10001"]
    assert json.loads(read)["values"]["points"]["value"] == 120
    assert "password" not in listed + read
    assert paused.needs_approval and staff.get_account("10001").state == "active"
