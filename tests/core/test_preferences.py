import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from lxml import html

from core.models import AuditEntry, Setting
from core.phrases import UserError
from core.preferences import LOCKOUT_MINUTES, LOGIN_ATTEMPTS
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]

PAGE = "/admin/core/setting/"
COLOURS = {"choices": {"red": "Red", "blue": "Blue"}}


def as_a_browser_would_send(client):
    [form] = html.fromstring(client.get(PAGE).text).xpath("//*[@id='content']//form")
    fields = {}
    for name, value in form.form_values():
        fields.setdefault(name, []).append(value.removeprefix("\n").replace("\n", "\r\n"))
    return fields


@pytest.mark.parametrize(
    ("kind", "default", "more", "given", "value"),
    [
        (int, 1, {}, " 7 ", 7),
        (float, 1.0, {}, "0", 0.0),
        (bool, True, {}, "No", False),
        (bool, False, {}, True, True),
        (str, "x", {}, "007", "007"),
        (str, "x", {}, "", ""),
        (str, "red", COLOURS, "blue", "blue"),
        (list[str], [], {}, "甲\r\n\r\n b ", ["甲", "b"]),
        (list, ["red"], COLOURS, [], []),
        (str, "", {"secret": True}, "hush hush", "hush hush"),
    ],
)
def test_a_setting_keeps_its_type_and_only_a_difference_is_stored(declare, kind, default, more, given, value):
    setting = declare(kind, default, **more)
    assert setting.get() == default

    setting.set(given)
    assert (setting.get(), type(setting.get())) == (value, type(value))

    setting.set(default)
    assert not Setting.objects.exists()


@pytest.mark.parametrize(
    ("kind", "default", "more", "given"),
    [
        (int, 1, {"ge": 1, "le": 5}, 6),
        (int, 1, {}, "1.5"),
        (int, 1, {}, ""),
        (float, 1.0, {}, "nan"),
        (bool, True, {}, "maybe"),
        (str, "red", COLOURS, "green"),
        (str, "", {}, ["a list"]),
        (str, "", {}, "x" * 8001),
    ],
)
def test_a_bad_value_is_refused_with_the_settings_name(declare, kind, default, more, given):
    setting = declare(kind, default, **more)

    with pytest.raises(UserError, match=r"core\.trial"):
        setting.set(given)
    assert setting.get() == default


@pytest.mark.django_db(transaction=True)
def test_a_change_by_another_process_is_seen_without_a_restart():
    assert LOCKOUT_MINUTES.get() == 15

    Setting.objects.create(name=LOCKOUT_MINUTES.name, value=30)

    wait_until(lambda: LOCKOUT_MINUTES.get() == 30)


def test_saving_the_page_untouched_changes_nothing_of_any_kind(declare, admin_client):
    kinds = [(bool, True, {}), (bool, False, {}), (float, 0.5, {}), (list, ["a", "b"], {}), (list, [], {})]
    kinds += [(str, "red", COLOURS), (list, ["red"], COLOURS), (list, [], COLOURS), (str, "", {"secret": True})]
    for number, (kind, default, more) in enumerate(kinds):
        last = declare(kind, default, f"core.trial{number}", **more)
    last.set("hush hush")

    response = admin_client.post(PAGE, as_a_browser_would_send(admin_client), follow=True)

    assert "Settings changed: 0" in response.text
    assert last.get() == "hush hush"


def test_a_page_left_open_saves_its_own_change_and_keeps_a_colleagues(declare, admin_client):
    switch = declare(bool, True)
    form = as_a_browser_would_send(admin_client)
    LOCKOUT_MINUTES.set(60)
    del form[switch.name]

    admin_client.post(PAGE, form | {LOGIN_ATTEMPTS.name: "9"})

    assert (switch.get(), LOGIN_ATTEMPTS.get(), LOCKOUT_MINUTES.get()) == (False, 9, 60)
    entry = AuditEntry.objects.get(target=LOGIN_ATTEMPTS.name)
    assert (entry.actor, entry.route, entry.before, entry.after) == ("admin", "panel", 5, 9)


def test_one_bad_value_on_the_page_saves_none(declare, admin_client):
    def refuse(value):
        raise ValidationError("Not that one.")

    fussy = declare(str, "", validate=refuse)

    form = as_a_browser_would_send(admin_client) | {LOGIN_ATTEMPTS.name: "9", fussy.name: "x"}

    assert "Not that one." in admin_client.post(PAGE, form).text
    assert not Setting.objects.exists()


def test_who_may_only_view_settings_cannot_save_them(client, staff):
    client.force_login(staff("viewer", "view_setting"))

    assert client.get(PAGE).status_code == 200
    assert client.post(PAGE, {LOGIN_ATTEMPTS.name: "9"}).status_code == 403


def test_the_command_sets_and_resets_and_suggests_a_name(capsys):
    call_command("settings", "set", "core.login_attempts", "7", "--json")
    assert json.loads(capsys.readouterr().out)["value"] == 7
    assert AuditEntry.objects.get().route == "command"

    call_command("settings", "reset", "core.login_attempts")
    assert LOGIN_ATTEMPTS.get() == 5
    with pytest.raises(CommandError, match=r"Did you mean core\.login_attempts"):
        call_command("settings", "get", "core.login_atempts")
