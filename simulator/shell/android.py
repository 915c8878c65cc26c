"""Simulate Android's own command-line programs."""

import re
from dataclasses import replace

from simulator.costs import spend
from simulator.faults import JavaError
from simulator.profiles import CLONE_USER
from simulator.screen.demo_app import PACKAGE
from simulator.screen.keys import CODES
from simulator.shell import media
from simulator.shell.packages import pm
from simulator.shell.process import Failed, Process, program

BROWSER = "com.android.browser"
SKIP_CHOOSER = "android.intent.extra.auth_to_call_xspace"


@program("getprop")
async def getprop(process: Process) -> None:
    properties = process.phone.properties
    if process.args:
        process.print(properties.get(process.args[0]) or "".join(process.args[1:2]))
    else:
        process.print(*(f"[{name}]: [{value}]" for name, value in sorted(properties.items())))


@program("reboot")
async def reboot(process: Process) -> None:
    process.phone.reboot()


@program("screencap")
async def screencap(process: Process) -> None:
    await spend(process.phone.costs.screencap)
    picture = process.phone.display.screenshot("PNG")
    if process.phone.displays > 1 and "-d" not in process.args:
        process.stderr(b"[Warning] Multiple displays were found, but no display id was specified!\n")
    if paths := [operand for operand in process.operands if "/" in operand]:
        process.phone.files.write(paths[0], picture)
    else:
        process.stdout(picture)


@program("uiautomator")
async def uiautomator(process: Process) -> None:
    if process.phone.server:
        raise Failed("Killed", 137)
    await spend(process.phone.costs.server_start + process.phone.costs.dump)
    path = (process.operands[1:] or ["/sdcard/window_dump.xml"])[0]
    process.phone.files.write(path, process.phone.display.dump(active_only=True).encode())
    process.print(f"UI hierchary dumped to: {path}")


@program("cmd")
async def cmd(process: Process) -> None:
    services = {"activity": am, "package": pm, "window": wm, "settings": settings, "input": input_tool}
    services["statusbar"] = _status_bar
    if process.phone.sdk < 24:
        raise Failed("/system/bin/sh: cmd: not found", 127)
    if process.phone.sdk < 26:  # `am`, `wm`, `settings` and `input` are still programs of their own.
        services = {name: services[name] for name in ("package", "statusbar")}
    if process.args[0] not in services:
        raise Failed(f"cmd: Can't find service: {process.args[0]}", 20)
    await services[process.args[0]](replace(process, args=process.args[1:]))


async def _status_bar(process: Process) -> None:
    if process.args != ["collapse"]:
        raise Failed(f"Unknown command: {process.args[0]}", 255)
    process.phone.record("collapse_shade")
    process.phone.display.shade_open = False


@program("am")
async def am(process: Process) -> None:
    await spend(process.phone.costs.system_tool)
    match process.operands:
        case ["start" | "start-activity", *_]:
            await _start(process)
        case ["force-stop", package]:
            process.phone.display.stop(package, process.user if process.option("--user") else None)
        case ["broadcast", *_]:
            process.phone.record("broadcast", process.option("-a") or "", process.option("-d") or "")
            media.hear_broadcast(process)
            process.print("Broadcasting: Intent { flg=0x400000 }", "Broadcast completed: result=0")
        case _:
            raise Failed(f"Unknown command: {process.args[0]}", 255)


async def _start(process: Process) -> None:
    phone, display, user = process.phone, process.phone.display, process.user
    installed = {name: package for name, package in phone.packages.items() if user in package.users}
    component, link, action = process.option("-n"), process.option("-d"), process.option("-a")
    if not component and not link and "/" in process.args[-1]:
        component = process.args[-1]
    fields = {"act": action, "dat": link, "cmp": component}
    intent = f"Intent {{ {' '.join(f'{name}={value}' for name, value in fields.items() if value)} }}"
    process.print(f"Starting: {intent}")
    screen = display.app.screen_for(link) if link else None
    if component:
        package, _, activity = component.partition("/")
        app = installed.get(package)
        if not app or activity.removeprefix(package) not in (app.activity, app.second_activity):
            raise Failed(f"Error type 3\nError: Activity class {{{component}}} does not exist.")
    elif screen or re.match("https?://", link or ""):
        package = PACKAGE if screen else BROWSER
    else:
        package = "com.android.settings" if (action or "").startswith("android.settings.") else ""
    if package not in installed or process.option("-p") not in (None, package):
        # As on a phone, this failure still exits with 0.
        raise Failed(f"Error: Activity not started, unable to resolve {intent}", 0)
    if "-S" in process.args:
        display.stop(package, user)
    if link:
        phone.record("link", package, link)
    elif (display.foreground, display.user) == (package, user):
        process.stderr(b"Warning: Activity not started, its current task has been brought to the front\n")
    _launch(process, package, screen, user)
    if "-W" in process.args:
        await spend(seconds := display.settles_in)
        activity = f"{package}/{phone.packages[package].activity}"
        process.print("Status: ok", f"Activity: {activity}", f"TotalTime: {seconds * 1000:.0f}", "Complete")


def _launch(process: Process, package: str, screen: str | None = None, user: int = 0) -> None:
    phone = process.phone
    is_cloned = phone.profile.dual_apps and package == PACKAGE and CLONE_USER in phone.packages[package].users
    if is_cloned and SKIP_CHOOSER not in process.args:
        phone.display.offer_copies(screen)
    else:
        phone.display.launch(package, screen, user)


@program("monkey")
async def monkey(process: Process) -> None:
    await spend(process.phone.costs.input_tool)
    name = process.option("-p") or ""
    if name not in process.phone.packages or not process.phone.packages[name].activity:
        raise Failed("** No activities found to run, monkey aborted.", 252)
    if not process.phone.has_keys and process.option("--pct-syskeys") != "0":
        raise Failed("** SYS_KEYS has no physical keys but with factor 2.0%.", 251)
    _launch(process, name)
    process.phone.settings["system"] |= {"accelerometer_rotation": "1", "user_rotation": "0"}
    process.print("Events injected: 1")


@program("wm")
async def wm(process: Process) -> None:
    display = process.phone.display
    await spend(process.phone.costs.system_tool)
    match process.args:
        case ["size"]:
            process.print("Physical size: {}x{}".format(*display.natural_size))
        case ["density"]:
            process.print("Physical density: 420")
        case ["dismiss-keyguard"]:
            if display.on:
                display.keyguard.dismiss()
        case _:
            raise Failed(f"Unknown command: {process.args[0]}", 255)


@program("settings")
async def settings(process: Process) -> None:
    tables = process.phone.settings
    await spend(process.phone.costs.system_tool)
    match process.operands:
        case ["get", table, name] if table in tables:
            process.print(tables[table].get(name, "null"))
        case ["list", table] if table in tables:
            process.print(*(f"{name}={value}" for name, value in tables[table].items()))
        case ["put", table, name, value] if table in tables:
            tables[table][name] = value
            if name == "user_rotation" and tables["system"]["accelerometer_rotation"] == "0":
                process.phone.display.rotate(int(value) % 4)
        case _:
            raise Failed("Invalid command", 255)


@program("ime")
async def ime(process: Process) -> None:
    await spend(process.phone.costs.system_tool)
    if process.args[0] != "list":
        raise Failed(f"Unknown input method {process.args[-1]} cannot be selected for user #0", 255)
    process.print(process.phone.settings["secure"]["default_input_method"])


@program("input")
async def input_tool(process: Process) -> None:
    phone = process.phone
    await spend(phone.costs.input_tool)
    args = process.args[1:] if process.args[0] in ("touchscreen", "keyboard") else process.args
    match args:
        case ["tap", x, y]:
            phone.input.press((int(float(x)), int(float(y))))
        case ["swipe" | "draganddrop" as verb, *numbers]:
            x1, y1, x2, y2, milliseconds = [int(float(number)) for number in [*numbers, "300"][:5]]
            await spend(phone.costs.touch(milliseconds / 1000))
            phone.input.stroke([(x1, y1), (x2, y2)], milliseconds / 1000, dragging=verb == "draganddrop")
        case ["motionevent", "DOWN" | "MOVE" | "UP" as action, x, y]:
            phone.input.motion(action.lower(), (int(float(x)), int(float(y))))
        case ["keyevent", *keys]:
            for key in keys:
                if not key.startswith("--"):
                    phone.input.key(int(key) if key.isdigit() else CODES.get(key.removeprefix("KEYCODE_"), 0))
        case ["text", text, *_]:
            if not text.isascii():
                raise JavaError("java.lang.NullPointerException", "Attempt to get length of null array")
            if phone.input.allowed():
                phone.input.type(text.replace("%s", " "))
        case _:
            raise Failed(f"Unknown command: {args[0]}", 255)
