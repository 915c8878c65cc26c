import shlex
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator import PACKAGE
from simulator.shell.syntax import ShellSyntaxError, parse


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("""echo 'a  b' "c;d" e\\ f ''""", "a  b c;d e f"),
        ("false; echo $?; echo $?", "1\n0"),
        ("false && echo no || echo yes", "yes"),
        ("true || echo no | head -1; echo end", "end"),
        ("""X=1; echo "$X" '$X' $(echo a   b) `echo c`""", "1 $X a b c"),
        ("printf '%s\\n' one two three | grep -E 'two|three' | head -n 1", "two"),
        ("printf '%s\\n' a b | grep 'a|b'; echo $?", "1"),
        ("nothing 2>/dev/null; echo $?", "127"),
        ("echo a > /sdcard/f; echo b >> /sdcard/f; cat /sdcard/f", "a\nb"),
        ("sh -c 'exit 3'; echo $?", "3"),
        ("echo 'open", "/system/bin/sh: syntax error: no closing quote"),
        ("pm list packages -3", f"package:{PACKAGE}"),
        (f"cmd package resolve-activity --brief {PACKAGE} | tail -n 1", f"{PACKAGE}/.MainActivity"),
        ("cmd package resolve-activity --brief com.missing", "No activity found"),
        ("am start -n com.missing/.Main 2>&1 | grep -c 'does not exist'", "1"),
        ("am start -d demo://feed -p com.android.browser 2>&1 | grep -c 'unable to resolve'", "1"),
        ("settings put system a 1; settings get system a; settings get system b", "1\nnull"),
    ],
)
def test_command_lines_give_what_a_phone_gives(adb, line, output):
    assert adb.shell(line) == output


@settings(max_examples=200)
@given(st.lists(st.text() | st.text("a '\"\\$`;&|<>()#\n"), min_size=1, max_size=4))
def test_quoted_words_come_out_as_they_went_in(words):
    [command] = parse(shlex.join(words))

    assert ["".join(part.value for part in word) for word in command.words] == words
    assert all(part.kind == "text" for word in command.words for part in word)


@settings(max_examples=300)
@given(st.text("a12 '\"\\$`;&|<>(){}#\n", max_size=20))
def test_any_line_is_a_syntax_error_or_has_no_empty_command(line):
    with suppress(ShellSyntaxError):
        assert all(command.words or command.redirections for command in parse(line))


def test_an_unquoted_value_runs_as_a_command_and_is_recorded(adb, phone):
    adb.shell("echo a;getprop ro.serialno")
    adb.shell(["echo", "a;getprop ro.serialno"])

    assert phone.commands == [["echo", "a"], ["getprop", "ro.serialno"], ["echo", "a;getprop ro.serialno"]]


def test_battery_storage_and_properties_show_what_was_set(adb, phone):
    phone.battery.level, phone.battery.charging, phone.storage.free = 12, True, 2048 * 1024
    phone.properties["ro.product.model"] = "小米 13"
    battery = adb.battery()

    assert (battery.level, battery.usb_powered, battery.temperature) == (12, True, 28.5)
    assert adb.shell("df /data").splitlines()[1].split()[3] == "2048"
    assert (adb.prop.model, adb.wlan_ip()) == ("小米 13", phone.ip)
    phone.canned["dumpsys battery"] = "  level: 5\n"
    assert adb.battery().level == 5


def test_permissions_are_granted_and_go_with_the_apps_data(d, phone):
    permissions = phone.packages[PACKAGE].permissions
    d.app_auto_grant_permissions(PACKAGE)
    assert set(phone.packages[PACKAGE].permissions.values()) == {True}

    d.app_clear(PACKAGE)
    assert phone.packages[PACKAGE].permissions == dict.fromkeys(permissions, False)


def test_the_server_can_be_found_and_killed_from_the_shell(d, adb, phone):
    assert "com.wetest.uia2.Main" in adb.shell("ps -ef")
    adb.shell("kill -9 $(pidof app_process)")

    assert not phone.server_running
    assert adb.shell2("pgrep -f uia2").returncode == 1
