"""Run a phone's shell lines with the real mksh and toybox, in Linux namespaces of that phone's own.

The shell sees no process, network or writable file of the host. There is no way to run a line outside the namespaces.
"""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.hardware import BOOT_ID, Content, File, Files, absolute
from simulator.records import Log
from simulator.shell import stand_in
from simulator.shell.process import Process, Sink, run_program

if TYPE_CHECKING:
    from simulator.phone import Phone

TOOLS = ("mksh", "toybox", "unshare", "nsenter", "setsid", "mount")
# Android's own programs. Its `ip` and `reboot` are not toybox's, and `md5` is what it had before toybox.
STAND_INS = (
    *("am", "app_process", "cmd", "content", "dumpsys", "getprop", "ime", "input", "ip", "logcat", "md5", "monkey"),
    *("pm", "reboot", "screencap", "setprop", "settings", "uiautomator", "wm"),
)
# The product must not end processes by name, so a line that tries to fails.
LEFT_OUT = ("pkill", "killall", "killall5")
# The first process of the namespaces. When its input closes it ends, and the kernel ends all the others.
INIT = f"""
set -e
root=$1; shift
for path; do mount --rbind "$path" "$root$path"; mount -o remount,bind,ro "$root$path"; done
for path in /dev/null /dev/zero /dev/urandom; do : > "$root$path"; mount --bind $path "$root$path"; done
ln "$root{BOOT_ID}" "$root/boot_id"
mount -t proc -o ro proc "$root/proc"
mount --bind "$root/boot_id" "$root{BOOT_ID}"
toybox ifconfig lo up
echo ready $$
read
"""


class Unavailable(Exception):
    """The error for a computer that lacks a program or does not allow the namespaces."""


class RealShell:
    """A phone's real shell. `root` is its file system, and `lines` has each line that mksh was given."""

    def __init__(self, phone: Phone) -> None:
        self._tools = {name: path for name in TOOLS if (path := shutil.which(name))}
        if missing := [name for name in TOOLS if name not in self._tools]:
            raise Unavailable(f"Not installed: {', '.join(missing)}.")
        self.lines: Log[str] = Log(phone.world.keep)
        self._phone = phone
        self._folder = tempfile.TemporaryDirectory(prefix="phone-")
        self.root = Path(self._folder.name)
        self._binding = asyncio.Lock()
        self._listener: asyncio.Server | None = None
        phone.files = FolderFiles(self.root)
        self._add_programs()
        namespaces = ["--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
        self._init = subprocess.Popen(
            [self._tools["unshare"], *namespaces, "mksh", "-c", INIT, "init", self.root, *self._share_libraries()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert self._init.stdout
        if (answer := self._init.stdout.readline()) != "ready 1\n":
            self.close()
            raise Unavailable(f"Could not make the namespaces: {answer.strip()}")

    def _add_programs(self) -> None:
        programs, toybox = self.root / "system/bin", os.path.realpath(self._tools["toybox"])
        programs.mkdir(parents=True)
        (self.root / "dev").mkdir()
        (programs / "sh").symlink_to(os.path.realpath(self._tools["mksh"]))
        applets = subprocess.run([toybox], capture_output=True, text=True, check=True).stdout.split()
        for name in {"toybox", *applets} - {"sh", *STAND_INS, *LEFT_OUT}:
            (programs / name).symlink_to(toybox)
        script = self.root / "system/stand_in"
        script.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{Path(stand_in.__file__).read_text()}")
        script.chmod(0o755)
        for name in STAND_INS:
            (programs / name).symlink_to("../stand_in")

    def _share_libraries(self) -> list[str]:
        """Return the host's folders that mksh, toybox and Python need, each with a place to be mounted read-only."""
        folders = {path for path in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix) if Path(path).is_dir()}
        for path in folders:
            (self.root / path.lstrip("/")).mkdir(parents=True, exist_ok=True)
        return sorted(folders)

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._init.communicate()
        self._folder.cleanup()

    async def run(self, line: str, stdout: Sink, stderr: Sink, stdin: bytes = b"") -> int:
        """Run a line as adbd does for the plain shell service: on a raw terminal, which hangs up with the stream."""
        import tty  # Windows has none.

        async with self._binding:
            self._listener = self._listener or await asyncio.start_unix_server(
                lambda *streams: self._phone.world.spawn(self._serve(*streams)), f"{self.root}{stand_in.SOCKET}"
            )
        self.lines.add(line)
        loop, terminal = asyncio.get_running_loop(), _Terminal(stdout)
        master, slave = os.openpty()
        tty.setraw(slave)
        with os.fdopen(master, "rb", 0) as output, os.fdopen(os.dup(master), "wb", 0) as keyboard:
            with os.fdopen(slave, "r+b", 0) as screen:
                shell = subprocess.Popen(
                    [*self._enter(), "/system/bin/sh", "-c", line],
                    stdin=screen,
                    stdout=screen,
                    stderr=screen,
                    env={"PATH": "/system/bin"},
                    start_new_session=True,
                )
            reading, _ = await loop.connect_read_pipe(lambda: terminal, output)
            writing, _ = await loop.connect_write_pipe(asyncio.Protocol, keyboard)
            try:
                writing.write(stdin)
                await terminal.closed.wait()
            finally:
                reading.close()
                writing.abort()
                ended = loop.run_in_executor(None, shell.wait)
        return await ended

    def _enter(self) -> list[str]:
        # `unshare` is our child and is not waited for until `close`, so its pid can't have gone to another process.
        pid, tools = self._init.pid, self._tools
        namespaces = [f"--target={pid}", "--user", "--mount", "--net", f"--pid=/proc/{pid}/ns/pid_for_children"]
        session = [tools["setsid"], "--ctty", tools["toybox"], "chroot", str(self.root)]
        return [tools["nsenter"], "--preserve-credentials", *namespaces, *session]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Run the program that a stand-in asks for, until it ends or the stand-in dies."""

        def send(*message: object) -> None:
            if not writer.is_closing():
                writer.write(json.dumps(message).encode() + b"\n")

        def sink(descriptor: int) -> Sink:
            return lambda data: send("write", descriptor, data.decode("latin-1"))

        async def run(name: str, process: Process) -> None:
            send("exit", await run_program(name, process))

        phone, running = self._phone, None
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                size = int(await reader.readuntil())
                (path, *args), environment = json.loads(await reader.readexactly(size))
                server_before, process = phone.server, Process(phone, args, environment, b"", sink(1), sink(2))
                running = phone.world.spawn(run(Path(path).name, process))
                await asyncio.sleep(0)
                if (server := phone.server) and server is not server_before:
                    # So that the kernel's own /proc/net shows the server to the next line.
                    async with self._binding:
                        send("listen", server.address, server.port)
                        await reader.readline()
                await reader.read()
        finally:
            if running:
                running.cancel()
            writer.close()


class _Terminal(asyncio.Protocol):
    def __init__(self, sink: Sink) -> None:
        self._sink, self.closed = sink, asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._sink(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class FolderFiles(Files):
    """A phone's files in a real folder, which is the root of its real shell."""

    def __init__(self, root: Path) -> None:
        self._root = root
        super().__init__()
        for folder in self.WRITABLE:
            self.make_folder(folder)

    def _path(self, path: str) -> Path:
        real = (self._root / absolute(path).lstrip("/")).resolve()
        if not real.is_relative_to(self._root.resolve()):
            raise PermissionError(13, "Permission denied", path)
        return real

    def get(self, path: str) -> File | None:
        if not (real := self._path(path)).is_file():
            return None
        status = real.stat()
        return File(self.shared(real.read_bytes()), stat.S_IMODE(status.st_mode), int(status.st_mtime))

    def place(self, path: str, content: Content, mode: int = 0o644) -> None:
        (real := self._path(path)).parent.mkdir(parents=True, exist_ok=True)
        # Written in place, since the boot id is mounted by its inode.
        with suppress(FileNotFoundError):
            real.chmod(0o644)
        real.write_bytes(content.data)
        real.chmod(mode)

    def remove(self, path: str) -> None:
        self._path(path).unlink()

    def names_in(self, folder: str) -> list[str]:
        return sorted(each.name for each in self._path(folder).iterdir()) if self.is_folder(folder) else []

    def is_folder(self, path: str) -> bool:
        return self._path(path).is_dir()

    def make_folder(self, path: str) -> None:
        self._path(path).mkdir(parents=True, exist_ok=True)
