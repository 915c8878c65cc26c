"""Simulate the Unix programs for text, files, processes and the network."""

import asyncio
import re
import time
from typing import NamedTuple

from simulator.shell.process import Failed, Process, program


@program("echo")
async def echo(process: Process) -> None:
    if process.args[:1] == ["-n"]:
        process.stdout(" ".join(process.args[1:]).encode())
    else:
        process.print(" ".join(process.args))


@program("printf")
async def printf(process: Process) -> None:
    template, values = process.args[0].replace("\\n", "\n"), process.args[1:]
    while True:
        before = len(values)
        process.stdout(re.sub("%[sd]", lambda _: values.pop(0) if values else "", template).encode())
        if len(values) in (0, before):
            return


@program("true", ":", "sync")
async def true(process: Process) -> None:
    pass


@program("false")
async def false(process: Process) -> None:
    raise Failed


@program("sleep")
async def sleep(process: Process) -> None:
    await asyncio.sleep(float(process.args[0]))


@program("date")
async def date(process: Process) -> None:
    template = process.args[0].removeprefix("+") if process.args else "%a %b %d %H:%M:%S %Z %Y"
    process.print(time.strftime(template.replace("%s", str(int(time.time())))))


@program("id")
async def identity(process: Process) -> None:
    process.print("uid=2000(shell) gid=2000(shell) groups=2000(shell) context=u:r:shell:s0")


def _lines(process: Process) -> list[str]:
    return process.stdin.decode(errors="replace").splitlines()


@program("grep", "egrep")
async def grep(process: Process) -> None:
    patterns, flags, limit, operands = [], "", None, []
    args = iter(process.args)
    for arg in args:
        if arg == "-e":
            patterns.append(next(args, ""))
        elif arg.startswith("-m"):
            limit = int(arg[2:] or next(args, ""))
        elif arg.startswith("-"):
            flags += arg
        else:
            operands.append(arg)
    patterns = patterns or [operands.pop(0)]
    if operands:
        process.stdin = b"".join(map(process.phone.files.read, operands))
    if "F" in flags:
        patterns = [re.escape(pattern) for pattern in patterns]
    elif "E" not in flags:
        # In a basic expression these are special only after a backslash.
        patterns = [re.sub(r"(\\?)([|(){}+?])", lambda m: m[2] if m[1] else "\\" + m[2], each) for each in patterns]
    wanted = re.compile("|".join(patterns), re.IGNORECASE if "i" in flags else 0)
    lines = [line for line in _lines(process) if bool(wanted.search(line)) != ("v" in flags)][:limit]
    if "c" in flags:
        process.print(len(lines))
    elif "o" in flags:
        process.print(*(found[0] for line in lines for found in wanted.finditer(line)))
    elif "q" not in flags:
        process.print(*lines)
    if not lines:
        raise Failed


def _count(process: Process) -> int:
    return int(process.option("-n") or process.flags.lstrip("n") or 10)


@program("head")
async def head(process: Process) -> None:
    if size := process.option("-c"):
        process.stdout(process.stdin[: int(size)])
    else:
        process.print(*_lines(process)[: _count(process)])


@program("tail")
async def tail(process: Process) -> None:
    process.print(*_lines(process)[-_count(process) :])


@program("cat")
async def cat(process: Process) -> None:
    process.stdout(b"".join(map(process.phone.files.read, process.args)) if process.args else process.stdin)


@program("md5sum", "md5")
async def md5sum(process: Process) -> None:
    for path in process.operands:
        if not (file := process.phone.files.get(path)):
            raise Failed(f"md5sum: {path}: No such file or directory")
        process.print(f"{file.content.md5}  {path}")


@program("ls")
async def ls(process: Process) -> None:
    files = process.phone.files
    for path in process.operands or ["/"]:
        if not files.get(path) and not files.is_folder(path):
            raise Failed(f"ls: {path}: No such file or directory")
        process.print(*([path] if files.get(path) else files.names_in(path)))


@program("rm")
async def rm(process: Process) -> None:
    for path in process.operands:
        if process.phone.files.get(path) or "f" not in process.flags:
            process.phone.files.remove(path)


@program("mkdir")
async def mkdir(process: Process) -> None:
    for path in process.operands:
        process.phone.files.make_folder(path)


@program("touch")
async def touch(process: Process) -> None:
    for path in process.operands:
        if not process.phone.files.get(path):
            process.phone.files.write(path, b"")


@program("df")
async def df(process: Process) -> None:
    storage = process.phone.storage
    used = storage.total - storage.free
    sizes = [f"{n / 2**30:.0f}G" if "h" in process.flags else n // 1024 for n in (storage.total, used, storage.free)]
    process.print(
        f"Filesystem       {'Size' if 'h' in process.flags else '1K-blocks':>9}     Used Available Use% Mounted on",
        f"/dev/block/dm-5  {sizes[0]:>9} {sizes[1]:>8} {sizes[2]:>9} {used / storage.total:4.0%} /data",
    )


@program("ip")
async def ip(process: Process) -> None:
    address = process.phone.ip
    if "route" in process.args:
        process.print(f"{address.rpartition('.')[0]}.0/24 dev wlan0 proto kernel scope link src {address}")
        return
    if "wlan0" not in process.args:
        process.print("1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 state UNKNOWN", "    inet 127.0.0.1/8 scope host lo")
    process.print(
        "30: wlan0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc mq state UP group default qlen 3000",
        f"    inet {address}/24 brd {address.rpartition('.')[0]}.255 scope global wlan0",
    )


class Running(NamedTuple):
    pid: int
    name: str
    command_line: str


def _running(process: Process) -> list[Running]:
    apps = [Running(pid, package, package) for package, pid in process.phone.display.running.items()]
    server = process.phone.server
    return [Running(1, "init", "init"), *apps] + (
        [Running(server.pid, "app_process", server.command_line)] if server else []
    )


def _matching(process: Process) -> list[int]:
    pattern, whole = process.operands[0], "f" in process.flags
    pids = [each.pid for each in _running(process) if re.search(pattern, each.command_line if whole else each.name)]
    if not pids:
        raise Failed
    return pids


def _named(process: Process) -> list[int]:
    if pids := [each.pid for each in _running(process) if each.name in process.operands]:
        return pids
    raise Failed


def _signal(process: Process, pids: list[int]) -> None:
    for pid in pids:
        server = process.phone.server
        if not server or pid != server.pid:
            known = any(each.pid == pid for each in _running(process))
            raise Failed(f"kill: {pid}: {'Operation not permitted' if known else 'No such process'}")
        if process.flags != "0":
            server.kill()


@program("ps")
async def ps(process: Process) -> None:
    if columns := process.option("-o") or process.option("-Ao"):
        names = columns.upper().split(",")
        rows = [{"PID": pid, "ARGS": line, "CMDLINE": line, "NAME": name} for pid, name, line in _running(process)]
        process.print(" ".join(names), *(" ".join(str(row.get(name, "-")) for name in names) for row in rows))
        return
    process.print("USER           PID  PPID        VSZ    RSS WCHAN            ADDR S NAME")
    for pid, name, line in _running(process):
        user = {"init": "root", "app_process": "shell"}.get(name, "u0_a123")
        shown = line if "f" in process.flags else name
        process.print(f"{user:12} {pid:5}     1   14000000  90000 0                   0 S {shown}")


@program("pidof")
async def pidof(process: Process) -> None:
    process.print(" ".join(map(str, _named(process))))


@program("pgrep")
async def pgrep(process: Process) -> None:
    process.print(*_matching(process))


@program("pkill")
async def pkill(process: Process) -> None:
    _signal(process, _matching(process))


@program("killall")
async def killall(process: Process) -> None:
    _signal(process, _named(process))


@program("kill")
async def kill(process: Process) -> None:
    _signal(process, [int(pid) for pid in process.operands])
