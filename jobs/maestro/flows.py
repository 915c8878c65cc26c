"""Convert a flow, with its sub-flows and env, to one job. What is not kept is reported with its file and line."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from core import placeholders
from core.phrases import Phrase, UserError, phrase, verbatim
from jobs.maestro import selectors
from jobs.maestro.commands import COMMANDS
from jobs.maestro.passwords import Passwords
from jobs.maestro.selectors import Data
from jobs.maestro.source import Command, Scope, Unsupported
from jobs.spec import document, parsing, variables
from jobs.spec.document import Document
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec
from jobs.spec.review import MAX_STEPS

MAX_NESTING = 15
MAX_RETRIES = 3

_NAMES_A_SECRET = re.compile(r"passw|pwd|secret|token|密码|(^|_)(pass|pin|pw)($|_)", re.IGNORECASE)
_BLOCKS = ("runFlow", "repeat", "retry")
# The last three describe a flow, and change nothing on a phone.
_HEADER_KEYS = {"appId", "env", "onFlowStart", "onFlowComplete", "name", "tags", "properties"}


class HasUnsupported(UserError):
    def __init__(self, errors: list[SpecError]) -> None:
        self.errors = errors
        listed = "\n".join(f"  {spec_error}" for spec_error in errors)
        super().__init__(phrase("These parts of the Maestro flow have no equivalent:\n%(all)s", all=listed))


def is_flow(documents: list[Document]) -> bool:
    return bool(documents) and isinstance(header := documents[0].data, dict) and "appId" in header


def convert(
    documents: list[Document],
    path: Path,
    *,
    read: Callable[[Path], str] | None = None,
    env: Mapping[str, str] | None = None,
    skip: bool = False,
    store_secret: Callable[[str, str], object] | None = None,
) -> tuple[Document, list[SpecError]]:
    """Return the job and its warnings. `read` fetches sub-flows; `skip` turns what is unsupported into warnings.

    With `store_secret`, passwords among the `env` values become secrets.
    """
    conversion = _Conversion(path.parent, read)
    env, header = env or {}, documents[0].data
    passwords = Passwords(_name_of(header, path) + placeholders.fill(str(header["appId"]), lambda n: env.get(n, n)))
    job = conversion.job(documents, path, env, Scope({}, {}, passwords.hide) if store_secret else Scope({}, {}))
    unsupported = _sorted_unique(conversion.unsupported)
    if unsupported and not skip:
        raise HasUnsupported(unsupported)
    if not job["steps"]:
        raise InvalidJob(SpecError(phrase("The flow has no command that can be kept.")), *unsupported)
    if unsupported:
        job["description"] = str(phrase("Left out of the Maestro flow:\n%(all)s", all="\n".join(map(str, unsupported))))
        job["description"] = job["description"][:10_000]
    left_out = [
        replace(spec_error, reason=phrase("Left out: %(what)s", what=spec_error.reason)) for spec_error in unsupported
    ]
    if store_secret:
        for name, value in passwords.used_in(job):
            store_secret(name, value)
            conversion.warnings.append(SpecError(phrase("A password is stored as the secret %(name)s.", name=name)))
    return Document(job), left_out + _sorted_unique(conversion.warnings)


def _name_of(header: Data, path: Path) -> str:
    return str(header.get("name") or path.stem.strip("-") or header["appId"]).strip()[:120]


def _has_secret(text: str) -> bool:
    return any(map(variables.is_secret, placeholders.names(text)))


def _sorted_unique(errors: list[SpecError]) -> list[SpecError]:
    """Sort errors by file and line, without the duplicates of a sub-flow that is used many times."""
    return sorted(
        {str(spec_error): spec_error for spec_error in errors}.values(),
        key=lambda spec_error: (spec_error.file, spec_error.line or 0),
    )


@dataclass(frozen=True)
class _Flow:
    """The context of a list of commands: its file, variables, app and depth."""

    # This file, after those that called it.
    paths: tuple[Path, ...]
    lines: dict[int, dict[str | int, int]]
    scope: Scope
    app: str = ""
    depth: int = 0


class _Conversion:
    def __init__(self, folder: Path, read: Callable[[Path], str] | None) -> None:
        self._folder, self._read, self._count = folder, read, 0
        self.unsupported: list[SpecError] = []
        self.warnings: list[SpecError] = []

    def job(self, documents: list[Document], path: Path, env: Mapping[str, str], scope: Scope) -> Data:
        header = documents[0].data
        given = {name: value if _has_secret(value) else value.replace("${", "$${") for name, value in env.items()}
        given = {name: scope.hide(name, value) for name, value in given.items()}
        flow = _Flow((path,), documents[0].lines, replace(scope, names=given))
        names = dict(self._with_env(flow, header).scope.names)
        # A parameter's value is plain text, so a secret is written into the steps that use it.
        parameters = {name: value.replace("$${", "${") for name, value in names.items() if not _has_secret(value)}
        for name in filter(_NAMES_A_SECRET.search, parameters):
            reason = phrase(
                "%(name)s is kept in the job, where anyone who may view it can read it. Store it as a secret, and "
                "give it the value ${secret.NAME}.",
                name=name,
            )
            self.warnings.append(self._error_at(flow, None, reason, "env"))
        flow = replace(flow, scope=Scope(names | {name: f"${{{name}}}" for name in parameters}, parameters, scope.hide))
        try:
            flow, steps, last = self._file(documents, flow)
        except Unsupported as error:
            raise InvalidJob(self._error_at(flow, None, error.phrase)) from None
        name = _name_of(header, path)
        # A key of its own, so that a flow never overwrites a job that merely has its name.
        job = {"name": name, "key": f"maestro:{name}:{flow.scope.fixed(header['appId'])}"[:120]}
        parts = {"parameters": parameters, "steps": steps, "finally": last}
        return job | {key: part for key, part in parts.items() if part or key == "steps"}

    def _with_env(self, flow: _Flow, header: Data) -> _Flow:
        env = header.get("env")
        for one in [{name: value} for name, value in env.items()] if isinstance(env, dict) else [env]:
            try:
                flow = replace(flow, scope=flow.scope.including(one))
            except Unsupported as error:
                line = next((line for name, line in flow.lines.get(id(env), {}).items() if name in (one or ())), None)
                self.unsupported.append(self._error_at(flow, line, error.phrase, "env"))
        return flow

    def _file(self, documents: list[Document], flow: _Flow) -> tuple[_Flow, list[Data], list[Data]]:
        """Convert one flow file to its steps, and those that run last whatever happens."""
        if not is_flow(documents) or len(documents) < 2:
            raise Unsupported(phrase("A flow has a header with “appId”, then “---”, then its commands."))
        header = documents[0].data
        flow = replace(flow, app=flow.scope.text(header["appId"]))
        for key in header.keys() - _HEADER_KEYS:
            line = flow.lines.get(id(header), {}).get(key)
            self.warnings.append(self._error_at(flow, line, phrase("“%(key)s” has no effect here.", key=key)))
        lists = [header.get("onFlowStart") or [], *(body.data for body in documents[1:])]
        steps = [step for commands in lists for step in self._steps(commands, flow)]
        return flow, steps, self._steps(header.get("onFlowComplete") or [], flow)

    def _steps(self, commands: Any, flow: _Flow) -> list[Data]:
        if not isinstance(commands, list):
            raise Unsupported(phrase("Commands are a list, each after its own “- ”."))
        steps = []
        for position, given in enumerate(commands):
            line, self._count = flow.lines.get(id(commands), {}).get(position), self._count + 1
            if self._count > MAX_STEPS or flow.depth > MAX_NESTING:
                reason = phrase(
                    "With its sub-flows, a flow has at most %(count)s commands, nested %(depth)s deep.",
                    count=MAX_STEPS,
                    depth=MAX_NESTING,
                )
                raise InvalidJob(self._error_at(flow, line, reason))
            (name, value), *extra_keys = (
                given.items() if isinstance(given, dict) and given else [(str(given)[:60], None)]
            )
            warnings: list[Phrase] = []
            try:
                if extra_keys:
                    raise Unsupported(phrase("“%(key)s” stands beside it. Indent it further.", key=extra_keys[0][0]))
                steps += self._command(name, value, flow, warnings.append)
            except Unsupported as error:
                self.unsupported.append(self._error_at(flow, line, error.phrase, name))
            else:
                self.warnings += [self._error_at(flow, line, reason, name) for reason in warnings]
        return steps

    def _command(self, name: str, value: Any, flow: _Flow, warn: Callable[[Phrase], None]) -> list[Data]:
        if name not in COMMANDS and name not in _BLOCKS:
            raise Unsupported(phrase("Jobs have no such step."))
        shorthand, translate = COMMANDS.get(name, ("file", None))
        command = Command({}, flow.scope, flow.app, warn).part(value, shorthand)
        steps = translate(command) if translate else self._block(name, command, replace(flow, depth=flow.depth + 1))
        shared = {"label": str(command.take("label") or "")[:120], "optional": command.flag("optional")}
        command.finish()
        if steps and (shared := {key: option for key, option in shared.items() if option}):
            if sum("wait_still" not in step for step in steps) > 1:
                steps = [{"group": {"steps": steps}}]
            ((kind, settings),) = steps[0].items()
            steps[0] = {kind: settings | shared}
        try:
            if steps:
                parsing.validate(JobSpec, Document({"name": name, "steps": steps}))
        except InvalidJob as error:
            raise Unsupported(error.errors[0].reason) from None
        return steps

    def _block(self, name: str, command: Command, flow: _Flow) -> list[Data]:
        try:
            asked = selectors.condition(command, command.take("while" if name == "repeat" else "when"))
        except Unsupported:
            self._body(command, flow)  # So that what is unsupported inside is named too.
            raise
        if asked is None or not (steps := self._body(command, flow)):
            command.options.clear()
            return []
        if name == "runFlow":
            return [{"if": asked | {"then": steps}} if asked else {"group": {"steps": steps}}]
        if name == "retry":
            attempts = 1 + min(command.number("maxRetries", 1), MAX_RETRIES)
            return [{"retry": {"attempts": attempts, "delay": 0, "steps": steps, **({"when": asked} if asked else {})}}]
        times = {"times": command.number("times", 0)} if "times" in command.options else {}
        if asked and not times:
            command.warn(phrase("It fails after 1,000 rounds. Maestro has no limit."))
        return [{"while" if asked else "loop": (asked | times or {"forever": True}) | {"steps": steps}}]

    def _body(self, command: Command, flow: _Flow) -> list[Data]:
        flow = replace(flow, scope=flow.scope.including(command.take("env")))
        if "file" not in command.options:
            return self._steps(command.take("commands"), flow)
        name = flow.scope.fixed(command.take("file"))
        path = Path(os.path.normpath(flow.paths[-1].parent / name))
        if self._read is None:
            raise Unsupported(phrase("The sub-flow %(file)s is not here. Load the flow with “job load”.", file=name))
        if any(os.path.realpath(path) == os.path.realpath(caller) for caller in flow.paths):
            raise Unsupported(phrase("%(file)s ends up running itself.", file=name))
        try:
            documents = document.read_all(self._read(path))
        except InvalidJob as error:
            raise Unsupported(verbatim(replace(error.errors[0], file=name))) from None
        except UserError as problem:
            raise Unsupported(problem.phrase) from None
        flow = replace(flow, paths=(*flow.paths, path), lines=documents[0].lines if documents else {})
        _flow, steps, last = self._file(
            documents, self._with_env(flow, documents[0].data if is_flow(documents) else {})
        )
        if last:
            command.warn(phrase("The sub-flow's “onFlowComplete” runs only if the sub-flow succeeds."))
        command.options.setdefault("label", name)
        return steps + last

    def _error_at(self, flow: _Flow, line: int | None, reason: Phrase, command: str = "") -> SpecError:
        path = flow.paths[-1]
        file = Path(os.path.relpath(path, self._folder)).as_posix() if path.anchor == self._folder.anchor else str(path)
        return SpecError(reason, (command,) if command else (), line=line, file=file if path.stem.strip("-") else "")
