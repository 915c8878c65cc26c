"""Register the simulated programs, and pass each its arguments and streams."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simulator.faults import JavaError
from simulator.profiles import SECURE_FOLDER_USER

if TYPE_CHECKING:
    from simulator.phone import Phone

Sink = Callable[[bytes], object]


class Failed(Exception):
    """The error that ends a program with a line on standard error."""

    def __init__(self, message: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.status = status

    def report(self, process: Process) -> int:
        """Print the message, and return the exit status."""
        if message := str(self):
            process.stderr(f"{message}\n".encode(errors="replace"))
        return self.status


@dataclass
class Process:
    phone: Phone
    args: list[str]
    environment: dict[str, str]
    stdin: bytes
    stdout: Sink
    stderr: Sink

    def print(self, *lines: object) -> None:
        self.stdout("".join(f"{line}\n" for line in lines).encode(errors="replace"))

    def option(self, name: str) -> str | None:
        """Return the word after the option `name`."""
        return self.args[self.args.index(name) + 1] if name in self.args[:-1] else None

    def users(self, *, all_by_default: bool = False) -> set[int]:
        """Return the Android users that `--user` names. The shell is refused Secure Folder's."""
        named = self.option("--user") or ("all" if all_by_default else "0")
        if named == "all":
            return set(self.phone.users)
        return {self.check_access(0 if named == "current" else int(named))}

    def check_access(self, user: int) -> int:
        if self.phone.profile.secure_folder and user == SECURE_FOLDER_USER:
            raise JavaError("java.lang.SecurityException", f"Shell does not have permission to access user {user}")
        return user

    @property
    def user(self) -> int:
        return min(self.users())

    @property
    def flags(self) -> str:
        return "".join(arg[1:] for arg in self.args if arg.startswith("-") and not arg.startswith("--"))

    @property
    def operands(self) -> list[str]:
        """Return the words that are not options. Android's tools all take `--user`, whose value is left out too."""
        pairs = zip(["", *self.args], self.args, strict=False)
        return [arg for before, arg in pairs if not arg.startswith("-") and before != "--user"]


Program = Callable[[Process], Awaitable[None]]
PROGRAMS: dict[str, Program] = {}


def program(*names: str) -> Callable[[Program], Program]:
    def register(function: Program) -> Program:
        PROGRAMS.update(dict.fromkeys(names, function))
        return function

    return register


async def run_program(name: str, process: Process) -> int:
    """Run a simulated program, or give its canned output, and return the exit status."""
    phone = process.phone
    phone.commands.add([name, *process.args])
    try:
        if (canned := phone.canned.get(name, phone.canned.get(" ".join([name, *process.args])))) is not None:
            process.stdout(canned.encode())
        elif name in PROGRAMS:
            await PROGRAMS[name](process)
        else:
            raise Failed(f"/system/bin/sh: {name}: inaccessible or not found", 127)
    except Failed as error:
        failure = error
    except JavaError as error:
        failure = Failed(f"\nException occurred while executing '{' '.join(process.args[:1])}':\n{error}", 255)
    except OSError as error:
        failure = Failed(f"{name}: {error.filename}: {error.strerror}")
    except (IndexError, ValueError, re.error):
        failure = Failed(f"{name}: invalid arguments: {' '.join(process.args)}")
    else:
        return 0
    return failure.report(process)
