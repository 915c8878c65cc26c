"""Convert simple Maestro commands to steps. `flows` converts those that contain other commands."""

from collections.abc import Callable
from functools import partial

from core.phrases import phrase
from jobs.maestro import selectors
from jobs.maestro.selectors import LOOKUP_SECONDS, OPTIONAL_SECONDS, Data
from jobs.maestro.source import COPIED, Command, Unsupported

SWIPE_SECONDS = 0.4
SETTLE_SECONDS = 2
ERASED_BY_DEFAULT = 50

_SWIPES = {
    "up": ("50%, 50%", "50%, 10%"),
    "down": ("50%, 20%", "50%, 90%"),
    "left": ("90%, 50%", "10%, 50%"),
    "right": ("10%, 50%", "90%, 50%"),
}
_KEYS = {"backspace": "delete", "lock": "power", "remote_media_play_pause": "play_pause", "remote_menu": "menu"}
_ORIENTATIONS = {"portrait": "natural", "landscape_left": "left", "landscape_right": "right"}
_PERMISSIONS = {
    "camera": ["CAMERA"],
    "microphone": ["RECORD_AUDIO"],
    "notifications": ["POST_NOTIFICATIONS"],
    "location": ["ACCESS_FINE_LOCATION", "ACCESS_COARSE_LOCATION"],
}


def _then_wait_still(command: Command, *steps: Data) -> list[Data]:
    """Append a wait for a still screen. Flows rely on Maestro's own, or a check would pass on the old screen."""
    seconds = command.seconds("waitToSettleTimeoutMs", SETTLE_SECONDS)
    return [*steps, {"wait_still": {"timeout": seconds, "quiet": 0.3}}]


def _lookup_timeout(command: Command) -> int:
    return OPTIONAL_SECONDS if command.part(command.options).flag("optional") else LOOKUP_SECONDS


def _touch(kind: str, command: Command) -> list[Data]:
    where = selectors.clickable_first(selectors.take_selector(command))
    settings = where | ({"timeout": _lookup_timeout(command)} if where else {})
    if "point" in command.options:
        settings["at"] = command.word("point")
    if kind == "long_press":
        settings["duration"] = 3
    step = {"tap" if kind == "click_el" and not where else kind: settings}
    command.ignore("retryTapIfNoChange", "waitUntilVisible")
    if (times := command.number("repeat", 1)) != 1:
        step = {"loop": {"times": times, "steps": [step, {"wait": {"seconds": command.seconds("delay", 0.1)}}]}}
    command.ignore("delay")
    return _then_wait_still(command, step)


def _check(kind: str, command: Command) -> list[Data]:
    return [{kind: selectors.take_selector(command) | {"timeout": LOOKUP_SECONDS}}]


def _wait_until(command: Command) -> list[Data]:
    return [{"assert": selectors.take_visibility(command) | {"timeout": command.seconds("timeout", LOOKUP_SECONDS)}}]


def _launch(command: Command) -> list[Data]:
    app = command.text("appId", command.app)
    steps = [_clear_state(command, app)] if command.flag("clearState") else []
    steps += _grants(command, app, command.take("permissions") or {"all": "allow"})
    command.ignore("clearKeychain")
    return _then_wait_still(
        command, *steps, {"open_app": {"package": app, "restart": command.flag("stopApp", default=True)}}
    )


def _clear_state(command: Command, app: str) -> Data:
    reason = phrase(
        "“clearState” wipes the data of %(app)s on every phone that runs this job, and so signs out its accounts.",
        app=app,
    )
    command.warn(reason)
    return {"clear_app": {"package": app}}


def _grants(command: Command, app: str, permissions: object) -> list[Data]:
    requested, names = command.part(permissions), []
    for name in list(requested.options):
        if requested.word(name) != "allow":
            raise Unsupported(phrase("A job can grant a permission, but can't take “%(name)s” away.", name=name))
        if name == "all":
            command.warn(phrase("Maestro grants the app all its permissions. Here, add grant_permission steps."))
        elif name in _PERMISSIONS or "." in name:
            names += _PERMISSIONS.get(name, [name])
        else:
            raise Unsupported(phrase("Name “%(name)s” in full, as in android.permission.CAMERA.", name=name))
    # Maestro passes over a grant that Android refuses, as it does one that the app has not declared.
    return [{"grant_permission": {"package": app, "permissions": names, "optional": True}}] if names else []


def _stop(command: Command) -> list[Data]:
    return [{"stop_app": {"package": command.text("appId", command.app)}}]


def _kill(command: Command) -> list[Data]:
    command.warn(phrase("The app is stopped outright, so it won't restore its screen as after “killApp”."))
    return _stop(command)


def _erase(command: Command) -> list[Data]:
    if (count := command.number("charactersToErase", ERASED_BY_DEFAULT)) < ERASED_BY_DEFAULT:
        return [{"loop": {"times": count, "steps": [{"press_key": "delete"}]}}]
    command.warn(phrase("The whole field is cleared, not only its last %(count)s characters.", count=count))
    return [{"clear_text": {}}]


def _press(command: Command) -> list[Data]:
    name = command.word("key").replace(" ", "_")
    return _then_wait_still(command, {"press_key": {"key": _KEYS.get(name, name.removeprefix("remote_dpad_"))}})


def _swipe(command: Command, direction: str = "") -> list[Data]:
    direction, line = direction or command.word("direction"), Data()
    if "from" in command.options:
        line = {"direction": direction, "el": selectors.nested(command, command.take("from"))}
        command.warn(phrase("The swipe stays inside the element. Maestro's goes on to the edge of the screen."))
    else:
        start, end = _SWIPES.get(direction) or (command.word("start"), command.word("end"))
        line = {"from": start, "to": end}
    return _then_wait_still(command, {"swipe": line | {"duration": command.seconds("duration", SWIPE_SECONDS)}})


def _scroll_until(command: Command) -> list[Data]:
    command.ignore("speed", "visibilityPercentage", "centerElement", "waitToSettleTimeoutMs")
    command.warn(phrase("Scrolling ends once any part of the element shows, or at the end of the list."))
    settings = {"direction": command.word("direction", "down"), "timeout": command.seconds("timeout", 20)}
    return [{"scroll_to": selectors.nested(command, command.take("element")) | settings}]


def _copy(command: Command) -> list[Data]:
    return [{"read_el": selectors.take_selector(command) | {"as": COPIED, "timeout": _lookup_timeout(command)}}]


def _open_link(command: Command) -> list[Data]:
    command.ignore("autoVerify")
    browser = {"package": "com.android.chrome"} if command.flag("browser") else {}
    return _then_wait_still(command, {"open_link": {"url": command.text("link"), **browser}})


def _rotate(command: Command) -> list[Data]:
    name = command.word("orientation")
    return _then_wait_still(command, {"rotate": {"to": _ORIENTATIONS.get(name, name)}})


def _script(command: Command) -> list[Data]:
    raise Unsupported(phrase("It is JavaScript, which jobs don't run."))


# Each with the option that a bare value stands for.
COMMANDS: dict[str, tuple[str, Callable[[Command], list[Data]]]] = {
    "tapOn": ("text", partial(_touch, "click_el")),
    "doubleTapOn": ("text", partial(_touch, "double_tap")),
    "longPressOn": ("text", partial(_touch, "long_press")),
    "assertVisible": ("text", partial(_check, "wait_el")),
    "assertNotVisible": ("text", partial(_check, "wait_gone")),
    "extendedWaitUntil": ("", _wait_until),
    "waitForAnimationToEnd": ("", lambda c: [{"wait_still": {"timeout": c.seconds("timeout", 15)}}]),
    "launchApp": ("appId", _launch),
    "stopApp": ("appId", _stop),
    "killApp": ("appId", _kill),
    "clearState": ("appId", lambda c: [_clear_state(c, c.text("appId", c.app))]),
    "clearKeychain": ("", lambda c: []),  # Only iOS has one.
    "setPermissions": ("", lambda c: _grants(c, c.text("appId", c.app), c.take("permissions"))),
    "inputText": ("text", lambda c: [{"type_text": {"value": c.text("text")}}]),
    "eraseText": ("charactersToErase", _erase),
    "hideKeyboard": ("", lambda c: _then_wait_still(c, {"hide_keyboard": {}})),
    "copyTextFrom": ("text", _copy),
    "setClipboard": ("text", lambda c: [{"set_var": {"as": COPIED, "value": c.text("text")}}]),
    "pasteText": ("", lambda c: [{"type_text": {"value": f"${{{COPIED}}}"}}]),
    "pressKey": ("key", _press),
    "back": ("", lambda c: _then_wait_still(c, {"press_key": {"key": "back"}})),
    "swipe": ("", _swipe),
    "scroll": ("", partial(_swipe, direction="up")),
    "scrollUntilVisible": ("", _scroll_until),
    "openLink": ("link", _open_link),
    "setOrientation": ("orientation", _rotate),
    "takeScreenshot": ("path", lambda c: [{"screenshot": {"label": c.text("path", "")[:120]}}]),
    **dict.fromkeys(("runScript", "evalScript", "assertTrue"), ("", _script)),
}
