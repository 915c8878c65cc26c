"""List every shell line that the product sends to a phone.

The driver sends only a `Line`, and only this module makes one. tests/devices/test_real_shell.py runs each command
through the real mksh and toybox, and fails for one that it has no check for.
docs/developers/phone-commands.md has the sources.
"""

import shlex
from collections.abc import Sequence
from enum import Enum, unique
from typing import NewType

Line = NewType("Line", str)

_LAUNCHER = "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER"
# Without the extra, MIUI asks which copy of a cloned app is meant, whatever `--user` says.
_START = "am start {options} --user {user} --ez android.intent.extra.auth_to_call_xspace true"


@unique
class Command(Enum):
    """A template whose `{fields}` stand outside any quotes."""

    # Which phone it is, and its condition
    PROPERTY = "getprop {name}"
    ANDROID_ID = "settings get secure android_id"
    BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
    BATTERY = "dumpsys battery"
    FREE_STORAGE = "df /data"
    WIFI_ADDRESS = "ip addr show wlan0"
    REBOOT = "reboot"

    # Display, keyboard and lock
    SCREEN_SIZE = "wm size"
    SCREEN_DENSITY = "wm density"
    # adb mixes warnings into the picture, and a phone with two displays prints one.
    SCREENSHOT = "screencap -p 2>/dev/null"
    KEYBOARD_STATE = "dumpsys input_method"
    KEYGUARD_STATE = "dumpsys window policy"
    DISMISS_KEYGUARD = "wm dismiss-keyguard"
    COLLAPSE_SHADE = "cmd statusbar collapse"
    TYPE_KEYS = "input text {text}"

    # Apps. Each names its Android user: left to themselves, some mean all users, and some the one in front.
    LIST_USERS = "pm list users"
    LIST_PACKAGES = "pm list packages --user {user}"
    LIST_SYSTEM_PACKAGES = "pm list packages -s --user {user}"
    PACKAGE_VERSION = "dumpsys package {package} | grep versionCode="
    PACKAGE_FILES = "pm path {package}"
    LAUNCHER_ACTIVITIES = f"cmd package query-activities --brief --user {{user}} {_LAUNCHER} {{package}}"
    # The launcher's own intent and flags, so that a running app is resumed, not stacked on itself.
    START_ACTIVITY = f"{_START} {_LAUNCHER} -f 0x10200000 -n {{activity}}"
    OPEN_LINK = f"{_START} -a android.intent.action.VIEW -d {{url}} {{only_in}}"
    # monkey ends by turning auto-rotate on. On a device with no keys it runs only when told to press none.
    START_BY_MONKEY = (
        "auto=$(settings get system accelerometer_rotation); turn=$(settings get system user_rotation); "
        "monkey -p {package} -c android.intent.category.LAUNCHER --pct-syskeys 0 1; "
        "settings put system accelerometer_rotation $auto; settings put system user_rotation $turn"
    )
    STOP_APP = "am force-stop --user {user} {package}"
    CLEAR_APP = "pm clear --user {user} {package}"
    GRANT_PERMISSION = "pm grant --user {user} {package} {permission}"

    # Installing
    INSTALL = "pm install -r -t --user {user} {path}"
    INSTALL_EXISTING = "cmd package install-existing --user {user} {package}"
    CREATE_INSTALL_SESSION = "pm install-create -r -t --user {user}"
    WRITE_INSTALL_SESSION = "pm install-write {session} {name} {path}"
    COMMIT_INSTALL_SESSION = "pm install-commit {session}"
    ABANDON_INSTALL_SESSION = "pm install-abandon {session}"
    UNINSTALL = "pm uninstall --user {user} {package}"
    UNINSTALL_FOR_ALL_USERS = "pm uninstall {package}"

    # Files
    # toybox's `ls` rewrites what its locale takes for unprintable, which may be every Chinese character.
    LIST_FILES = "echo {prefix}*"
    MAKE_FOLDER = "mkdir -p {path}"
    REMOVE_FILES = "rm -f {paths}"
    SCAN_MEDIA = "am broadcast --user 0 -a android.intent.action.MEDIA_SCANNER_SCAN_FILE -d {url}"
    FIND_MEDIA = "content query --uri content://media/external/file --projection _display_name --where {where}"

    # A job's own command, and any line that must stay out of logcat, where recent versions of adbd copy each one.
    USERS_COMMAND = "{words}"
    RUN_INPUT = 'read -rN {size} line && eval "$line"'

    # The on-phone server
    CHECKSUMS = "toybox md5sum {paths}"
    OLD_CHECKSUMS = "md5 {paths}"
    START_SERVER = "CLASSPATH={classpath} app_process / {main} -p {port}"
    SERVER_USAGE = "CLASSPATH={classpath} app_process / {main} -h"
    # The brackets keep the pattern from matching the shell that carries it. toybox's pkill is no use: it takes a
    # signal such as -9 for one more pattern, and so kills that shell.
    FIND_SERVERS = "grep -l 'com.wetest.uia2.Mai[n]' /proc/[0-9]*/cmdline 2>/dev/null"
    KILL = "kill -9 {pids}"
    # 2330 is the port, 9008, and 0A the state LISTEN.
    FIND_LISTENERS = "grep ':2330 0*:0000 0A ' /proc/net/tcp /proc/net/tcp6"
    SILENCE_LOG = "setprop {name} S"

    # The self-test
    TOYBOX_VERSION = "toybox --version"
    SYSTEM_SETTING = "settings get system {name}"
    CRASH_LOG = "logcat -d -b crash -t 200"

    def __call__(self, **values: str | int | Sequence[str]) -> Line:
        """Fill in the template. Each value reaches the program as one word of text, and a list as one word an item."""
        words = {name: [str(value)] if isinstance(value, str | int) else value for name, value in values.items()}
        return Line(self.value.format_map({name: shlex.join(each) for name, each in words.items()}))


def chain(lines: Sequence[Line]) -> Line:
    """Join lines into one that stops at the first failure."""
    return Line(" && ".join(lines))


def batch(lines: Sequence[Line]) -> Line:
    """Join lines into one, whose output `split_batch` takes apart again."""
    return Line("; echo; echo ==; ".join(lines))


def split_batch(output: str, count: int) -> list[str]:
    """Return what each of a batch's `count` lines printed."""
    parts = output.split("\n==\n") + [""] * count
    return [part.removesuffix("\n") for part in parts[:count]]
