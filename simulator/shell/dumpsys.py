"""Simulate `dumpsys`, with the lines of each service's report that tools read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from simulator.costs import spend
from simulator.shell.process import Failed, Process, program

if TYPE_CHECKING:
    from simulator.phone import Phone


@program("dumpsys")
async def dumpsys(process: Process) -> None:
    await spend(process.phone.costs.system_tool)
    service = process.operands[0]
    if service == "package":
        process.print(*_package(process.phone, process.operands[1]))
    elif service in REPORTS:
        process.print(*REPORTS[service](process.phone))
    else:
        raise Failed(f"Can't find service: {service}", 0)


def _java(value: bool) -> str:
    return str(value).lower()


def _activity(phone: Phone) -> tuple[str, str]:
    name = phone.display.foreground
    package = phone.packages.get(name)
    return name, (package and package.activity) or ".MainActivity"


def _battery(phone: Phone) -> list[str]:
    battery = phone.battery
    return [
        "Current Battery Service state:",
        "  AC powered: false",
        f"  USB powered: {_java(battery.charging)}",
        "  Wireless powered: false",
        f"  status: {3 if not battery.charging else 5 if battery.level == 100 else 2}",
        "  health: 2",
        "  present: true",
        f"  level: {battery.level}",
        "  scale: 100",
        "  voltage: 3900",
        f"  temperature: {round(battery.temperature * 10)}",
        "  technology: Li-ion",
    ]


def _window(phone: Phone) -> list[str]:
    display, (package, activity) = phone.display, _activity(phone)
    locked = _java(display.keyguard.showing)
    focus = "NotificationShade" if display.keyguard.showing else f"{package}/{package}{activity}"
    return [
        "WINDOW MANAGER POLICY STATE (dumpsys window policy)",
        *([f"    mShowingLockscreen={locked}"] if phone.sdk < 26 else []),
        f"    mAwake={_java(display.on)} mScreenOnEarly={_java(display.on)} mScreenOnFully={_java(display.on)}",
        "    KeyguardServiceDelegate",
        f"      showing={locked}",
        f"      secure={_java(bool(display.keyguard.pin))}",
        "      KeyguardStateMonitor",
        f"        mIsShowing={locked}",
        "WINDOW MANAGER DISPLAY CONTENTS (dumpsys window displays)",
        f"  mCurrentFocus=Window{{f5cfda0 u0 {focus}}}",
        f"  mFocusedApp=ActivityRecord{{88d4c5e u0 {package}/{activity} t8}}",
        f"    mShowingDream=false mDreamingLockscreen={locked}",
        f"    isKeyguardShowing={locked}",
        f"    mRotation={display.rotation}",
    ]


def _activities(phone: Phone) -> list[str]:
    package, activity = _activity(phone)
    return [
        f"  ACTIVITY {package}/{activity} 88d4c5e pid={phone.display.running.get(package, 1500)}",
        f"    topResumedActivity=ActivityRecord{{88d4c5e u0 {package}/{activity} t8}}",
        "  KeyguardController:",
        f"    mKeyguardShowing={_java(phone.display.keyguard.showing)}",
    ]


def _power(phone: Phone) -> list[str]:
    on = phone.display.on
    return [
        "POWER MANAGER (dumpsys power)",
        f"  mWakefulness={'Awake' if on else 'Asleep'}",
        f"  mHoldingDisplaySuspendBlocker={_java(on)}",
        f"Display Power: state={'ON' if on else 'OFF'}",
    ]


def _display(phone: Phone) -> list[str]:
    width, height = phone.display.size
    return [
        f"  mViewports=[DisplayViewport{{type=INTERNAL, valid=true, displayId=0, orientation={phone.display.rotation}, "
        f"deviceWidth={width}, deviceHeight={height}}}]"
    ]


def _input_method(phone: Phone) -> list[str]:
    shown = _java(phone.display.keyboard_shown)
    return [
        "Current Input Method Manager state:",
        f"  mCurMethodId={phone.settings['secure']['default_input_method']}",
        f"  mShowRequested={shown} mShowExplicitlyRequested=false mShowForced=false mInputShown={shown}",
    ]


def _package(phone: Phone, name: str) -> list[str]:
    if not (package := phone.packages.get(name)):
        return [f"Unable to find package: {name}"]
    return [
        "Packages:",
        f"  Package [{name}] (5d1f3a2):",
        f"    versionCode={package.version_code} minSdk=21 targetSdk=33",
        f"    versionName={package.version_name}",
        "      runtime permissions:",
        *(f"        {each}: granted={_java(granted)}" for each, granted in package.permissions.items()),
    ]


REPORTS = {
    "activity": _activities,
    "battery": _battery,
    "display": _display,
    "input_method": _input_method,
    "power": _power,
    "window": _window,
}
