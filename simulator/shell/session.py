"""Run a command line in the simulated shell."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from simulator.costs import spend
from simulator.faults import JavaError
from simulator.records import Request
from simulator.shell import android, dumpsys, toybox  # noqa: F401 - importing them fills PROGRAMS
from simulator.shell.process import Failed, Process, Sink, program, run_program
from simulator.shell.syntax import Command, ShellSyntaxError, Word, parse

if TYPE_CHECKING:
    from simulator.phone import Phone

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
FIRST_PROGRAM = re.compile(r"\s*(?:\w+=\S*\s+)*([^\s;&|]*)")
TOUCH = re.compile(r"\binput\s+(?:touchscreen\s+)?(tap|swipe|draganddrop)\s+(\d+)\S*\s+(\d+)")
# A line that reads the real one from its input. Hooks and records are given the real one.
RUNS_INPUT = re.compile(r'read -rN (\d+) line && eval "\$line"')
PREFIXES = ("exec", "nohup", "toybox", "command")


async def run_line(phone: Phone, line: str, stdout: Sink, stderr: Sink, stdin: bytes = b"") -> int:
    """Serve one request to the shell service, with whatever fault is injected into it."""
    sent = line
    if reading := RUNS_INPUT.match(line):
        line = stdin.decode(errors="replace") + line[reading.end() :]

    async def run(stdout: Sink, stderr: Sink, refusal: Failed | None = None) -> int:
        if phone.real_shell and not refusal:
            return await phone.real_shell.run(sent, stdout, stderr, stdin)
        return await Shell(phone, {}, refusal).run(line, stdout, stderr, b"" if reading else stdin)

    first, touch = FIRST_PROGRAM.match(line), TOUCH.search(line)
    target = phone.input.target_at((int(touch[2]), int(touch[3]))) if touch else ""
    request = Request("shell", first[1] if first else "", [line], target, is_tap=bool(touch and touch[1] == "tap"))
    fault = await phone.receive(request)
    await spend(phone.costs.shell)
    if fault.outcome == "reply" and fault.acts and not fault.then:
        return await run(stdout, stderr)
    output, errors = bytearray(), bytearray()
    # A refusal stops the programs but not the shell, which still echoes an exit status when asked to.
    refusal = Failed() if fault.outcome == "false" else Failed(str(JavaError(*fault.exception)), 255)
    status = await run(output.extend, errors.extend, None if fault.acts else refusal)
    with suppress(JavaError):
        await phone.conclude(fault)
    if fault.outcome == "exception" and fault.acts:
        errors += f"{refusal}\n".encode()
    stderr(bytes(errors))
    stdout(bytes(output))
    return status


class Shell:
    def __init__(self, phone: Phone, variables: dict[str, str], refusal: Failed | None = None) -> None:
        self._phone, self._refusal = phone, refusal
        self._variables = {**variables, "?": "0", "$": "1999"}
        self._exited = False

    async def run(self, line: str, stdout: Sink, stderr: Sink, piped: bytes = b"") -> int:
        try:
            commands = parse(line)
        except ShellSyntaxError as error:
            stderr(f"/system/bin/sh: syntax error: {error}\n".encode())
            return 1
        status, skipping = 0, False
        background: list[asyncio.Task[int]] = []
        try:
            for command in commands:
                stdin, pipe, joiner = piped, bytearray(), command.followed_by
                if not skipping:
                    running = self._execute(command, stdin, pipe.extend if joiner == "|" else stdout, stderr)
                    if joiner == "&":
                        background.append(asyncio.create_task(running))
                        await asyncio.sleep(0)
                    status = 0 if joiner == "&" else await running
                    self._variables["?"] = str(status)
                if self._exited:
                    break
                piped = bytes(pipe)
                if joiner != "|":
                    skipping = (joiner == "&&" and status != 0) or (joiner == "||" and status == 0)
        finally:
            for task in background:
                task.cancel()
        return status

    async def _expand(self, word: Word, stderr: Sink) -> list[str]:
        fields, kept = [""], False
        for kind, value, quoted in word:
            if kind == "variable":
                value = self._variables.get(value, "")
            elif kind == "command":
                output = bytearray()
                await Shell(self._phone, self._variables, self._refusal).run(value, output.extend, stderr)
                value = output.decode(errors="replace").rstrip("\n")
            first, *rest = [value] if quoted or kind == "text" else re.split(r"\s+", value)
            fields[-1] += first
            fields += rest
            kept |= quoted
        if word and not word[-1].quoted and fields[-1].endswith("/*"):
            folder = fields[-1].removesuffix("*")
            fields[-1:] = [folder + name for name in self._phone.files.names_in(folder)] or fields[-1:]
        return [field for field in fields if field] or ([""] if kept else [])

    async def _execute(self, command: Command, stdin: bytes, stdout: Sink, stderr: Sink) -> int:
        words = [field for word in command.words for field in await self._expand(word, stderr)]
        assigned = {}
        while words and (ASSIGNMENT.match(words[0]) or words[0] in (*PREFIXES, "export")):
            name, equals, value = words.pop(0).partition("=")
            if equals:
                assigned[name] = value
        if not words:
            self._variables |= assigned
        files = self._phone.files
        sinks = {"1": stdout, "2": stderr}
        written: dict[str, bytearray] = {}
        try:
            for operator, word in command.redirections:
                path = " ".join(await self._expand(word, stderr))
                channel = "2" if operator[0] == "2" else "1"
                if operator == "<":
                    stdin = b"" if path == "/dev/null" else files.read(path)
                elif ">&" in operator:
                    sinks[channel] = sinks[operator[-1]]
                else:
                    written[path] = bytearray(files.read(path) if ">>" in operator and files.get(path) else b"")
                    sinks[channel] = written[path].extend
            process = Process(self._phone, words[1:], self._variables | assigned, stdin, sinks["1"], sinks["2"])
            status = await self._start(words[0], process) if words else 0
            for path, data in written.items():
                if path != "/dev/null":
                    files.write(path, bytes(data))
        except OSError as error:
            stderr(f"/system/bin/sh: can't open {error.filename}: {error.strerror}\n".encode())
            return 1
        return status

    async def _start(self, path: str, process: Process) -> int:
        name = path.removeprefix("/system/bin/")
        if self._refusal and name != "echo":
            return self._refusal.report(process)
        if name == "exit":
            self._exited = True
            status = process.args[0] if process.args else self._variables["?"]
            return int(status) if status.isdecimal() else 1
        return await run_program(name, process)


@program("sh")
async def sh(process: Process) -> None:
    line = process.option("-c") or process.stdin.decode(errors="replace")
    if status := await Shell(process.phone, process.environment).run(line, process.stdout, process.stderr):
        raise Failed(status=status)
