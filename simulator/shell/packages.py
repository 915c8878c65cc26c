"""Simulate `pm`, with each command's default Android user."""

from simulator.costs import spend
from simulator.faults import JavaError
from simulator.screen.demo_app import PACKAGE
from simulator.shell import installer
from simulator.shell.process import Failed, Process, program

MATCH = "priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 isDefault=false"


@program("pm")
async def pm(process: Process) -> None:
    phone, packages = process.phone, process.phone.packages
    await spend(phone.costs.system_tool)
    match process.operands:
        case ["list", "packages", *wanted]:
            _list(process, "".join(wanted))
        case ["list", "users"]:
            process.print("Users:", *(f"\tUserInfo{{{user}:{name}:c13}} running" for user, name in phone.users.items()))
        case ["resolve-activity", *_, name]:
            _resolve(process, process.option("-p") or name)
        case ["query-activities", *_, name]:
            _query(process, name)
        case ["path", name] if _has(process, name):
            process.print(*(f"package:/data/app/{name}-1/{apk}" for apk in packages[name].apks))
        case ["install" | "install-create" | "install-write" | "install-commit" | "install-abandon", *_]:
            await installer.run(process)
        case ["install-existing", name] if phone.sdk >= 26:
            if name not in packages:
                raise Failed(f"android.content.pm.PackageManager$NameNotFoundException: Package {name} doesn't exist")
            installer.add_users(phone, name, process.users())
            process.print(f"Package {name} installed for user: {process.user}")
        case ["clear", name] if _has(process, name):
            _clear(process, name, process.user)
            phone.record("clear", name, str(process.user or ""))
            process.print("Success")
        case ["uninstall", name] if name in packages:
            _uninstall(process, name)
        case ["path" | "clear" | "uninstall" as verb, _]:
            raise Failed({"path": "", "clear": "Failed", "uninstall": "Failure [DELETE_FAILED_INTERNAL_ERROR]"}[verb])
        case ["grant" | "revoke" as verb, name, permission]:
            if not _has(process, name):
                raise JavaError("java.lang.IllegalArgumentException", f"Unknown package: {name}")
            if permission not in packages[name].permissions:
                message = f"Package {name} has not requested permission {permission}"
                raise JavaError("java.lang.SecurityException", message)
            packages[name].permissions_of(process.user)[permission] = verb == "grant"
            phone.record(verb, name, permission)
        case _:
            raise Failed(f"Unknown command: {process.args[0]}", 255)


def _has(process: Process, name: str) -> bool:
    return name in process.phone.packages and process.user in process.phone.packages[name].users


def _list(process: Process, wanted: str) -> None:
    users = set(map(process.check_access, process.users(all_by_default=process.phone.sdk >= 33)))
    for name, package in process.phone.packages.items():
        if wanted in name and users & package.users and ("3" if package.system else "s") not in process.flags:
            version = f" versionCode:{package.version_code}" if "--show-versioncode" in process.args else ""
            process.print(f"package:{name}{version}")


def _icons(process: Process, name: str) -> list[str]:
    if not _has(process, name):
        return []
    package = process.phone.packages[name]
    return [activity for activity in (package.activity, package.second_activity) if activity]


def _resolve(process: Process, name: str) -> None:
    if not (activities := _icons(process, name)):
        process.print("No activity found")
        return
    name, activity = ("android", "com.android.internal.app.ResolverActivity") if activities[1:] else (name, *activities)
    if "--components" not in process.args:
        process.print(MATCH)
    if "--brief" in process.args or "--components" in process.args:
        process.print(f"{name}/{activity}")
    else:
        process.print("ActivityInfo:", f"  name={name}{activity}", f"  packageName={name}")


def _query(process: Process, name: str) -> None:
    activities = _icons(process, name)
    process.print(f"{len(activities)} activities found:" if activities else "No activities found")
    for number, activity in enumerate(activities):
        process.print(f"  Activity #{number}:", f"    {MATCH}", f"    {name}/{activity}")


def _clear(process: Process, name: str, user: int) -> None:
    display, permissions = process.phone.display, process.phone.packages[name].permissions_of(user)
    display.stop(name, user)
    permissions |= dict.fromkeys(permissions, False)
    if name == PACKAGE:
        display.copies[user].clear_settings()


def _uninstall(process: Process, name: str) -> None:
    phone, package = process.phone, process.phone.packages[name]
    if not (users := process.users(all_by_default=True) & package.users):
        raise Failed(f"Failure [not installed for {process.user}]")
    if package.system and not process.option("--user"):
        raise Failed("Failure [DELETE_FAILED_INTERNAL_ERROR]")
    for user in users:
        _clear(process, name, user)
    phone.record("uninstall", name)
    package.users -= users
    if not package.users:
        del phone.packages[name]
    process.print("Success")
