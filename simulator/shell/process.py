"""What a program is given, and the table of programs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simulator.phone import Phone

Sink = Callable[[bytes], object]


class Failed(Exception):
    """Ends a program with a line on standard error."""

    def __init__(self, message: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.status = status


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
        """The word after `name`."""
        return self.args[self.args.index(name) + 1] if name in self.args[:-1] else None

    @property
    def flags(self) -> str:
        return "".join(arg[1:] for arg in self.args if arg.startswith("-") and not arg.startswith("--"))

    @property
    def operands(self) -> list[str]:
        """The words that are not options. Android's tools all take `--user`, whose value is left out too."""
        pairs = zip(["", *self.args], self.args, strict=False)
        return [arg for before, arg in pairs if not arg.startswith("-") and before != "--user"]


Program = Callable[[Process], Awaitable[None]]
PROGRAMS: dict[str, Program] = {}


def program(*names: str) -> Callable[[Program], Program]:
    def register(function: Program) -> Program:
        PROGRAMS.update(dict.fromkeys(names, function))
        return function

    return register
