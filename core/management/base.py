"""Give our management commands their verbs, `--json`, tables and one-line errors."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connections
from django.utils.translation import gettext as _

from core import clock, startup
from core.access.actors import Actor, acting_as
from core.management.headings import HEADINGS
from core.management.terminal import aligned, strip_control_characters
from core.phrases import Phrase, UserError, phrase

Verb = TypeVar("Verb", bound=Callable[..., None])


class Encoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        return str(o) if isinstance(o, Phrase) else super().default(o)


class Parser(CommandParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(
            _("%(message)s. See `%(command)s --help`.") % {"message": message, "command": self.prog}, returncode=2
        )


class Command(BaseCommand):
    """The base of our commands. Their summaries are in `autocontrol.command_list`.

    Subclasses call `self.verb(...)` in `declare`, once for each sub-command, or once with no name.
    """

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }
    from_shell = False

    def declare(self) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        """Check the database before the verb runs. A command that must work on a refused one overrides it."""
        if self.from_shell:
            startup.prepare()
        else:
            startup.check()

    def run_from_argv(self, argv: list[str]) -> None:
        # Unlike Django's, this leaves every error to the entry point, which words them all alike.
        self.from_shell = True
        try:
            self.execute(**vars(self.create_parser(argv[0], argv[1]).parse_args(argv[2:])))
        finally:
            connections.close_all()

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        standard = super().create_parser(prog_name, subcommand, add_help=False, **kwargs)
        self.parser: CommandParser = Parser(prog=standard.prog, description=self.help, parents=[standard])
        self._add_subparser: Callable[..., CommandParser] | None = None
        self.declare()
        return self.parser

    def verb(self, name: str | None, action: Callable[[argparse.Namespace], None]) -> CommandParser:
        """Add a sub-command that calls `action`, and return its parser. See `described` for its help."""
        parser = self.parser
        if name:
            if not self._add_subparser:
                self._add_subparser = parser.add_subparsers(required=True, metavar="VERB").add_parser
            summary = str(getattr(action, "help", ""))
            parser = self._add_subparser(name, help=summary, description=summary)
        parser.add_argument("--json", action="store_true", help=_("print only JSON"))
        parser.set_defaults(action=action)
        return parser

    def handle(self, *args: str, **options: Any) -> None:
        self.as_json: bool = options["json"]
        try:
            self.prepare()
            with acting_as(Actor.for_command()):
                options["action"](argparse.Namespace(**options))
        except UserError as problem:
            raise CommandError(str(problem)) from problem

    def report(self, data: object, text: str) -> None:
        """Print `data` under `--json`, and `text` otherwise."""
        self.stdout.write(
            json.dumps(data, cls=Encoder, ensure_ascii=False) if self.as_json else strip_control_characters(text)
        )

    def table(self, rows: Iterable[Mapping[str, object]], *columns: str, empty: str) -> None:
        """Print whole rows under `--json`, and the named columns otherwise."""
        if self.as_json:
            # Row by row, since a million rows take far less memory as text.
            return self.stdout.write(f"[{', '.join(map(Encoder(ensure_ascii=False).encode, rows))}]")
        zone, texts = clock.zone(), dict[str, str]()
        # The cells wait until the columns' widths are known. Equal ones share their memory meanwhile.
        cells = ([_cell(row[column], zone) for column in columns] for row in rows)
        lines = [tuple(map(texts.setdefault, line, line)) for line in cells]
        if not lines:
            return self.report([], empty)
        return self.stdout.write(aligned([[str(HEADINGS.get(column, column)) for column in columns], *lines]))

    def warn(self, warnings: Iterable[object]) -> list[str]:
        """Print warnings on standard error, and return them for `--json`."""
        texts = [str(warning) for warning in warnings]
        for text in texts:
            self.stderr.write(strip_control_characters(_("Warning: %(warning)s") % {"warning": text}))
        return texts

    @property
    def is_interactive(self) -> bool:
        return sys.stdin.isatty()

    def confirm(self, question: str) -> bool | None:
        """Ask on a terminal. None means that there is nobody to ask."""
        if not self.is_interactive:
            return None
        self.stderr.write(f"{strip_control_characters(question)} [y/N] ", style_func=str, ending="")
        return sys.stdin.readline().strip().lower() in {"y", "yes"}


def described(summary: object) -> Callable[[Verb], Verb]:
    """Give a verb's method its line in `--help`, as `admin.action(description=...)` does for an action."""

    def decorate(method: Verb) -> Verb:
        method.help = summary  # type: ignore[attr-defined]
        return method

    return decorate


def read_file(path: Path, limit: int) -> bytes:
    """Read a file, or standard input for `-`. One byte past `limit` is enough for the caller to refuse it."""
    if str(path) == "-":
        return sys.stdin.buffer.read(limit + 1)
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UserError(phrase("Can't read %(path)s: %(why)s.", path=path, why=error.strerror)) from error


def positive(text: str) -> int:
    """Parse an argument that is a count, or an id, which the panel writes as #7."""
    text = text.removeprefix("#")
    if not (text.isdecimal() and 0 < int(text[:20]) < 2**63):
        raise argparse.ArgumentTypeError(_("%(text)r is not a positive whole number") % {"text": text})
    return int(text)


def _cell(value: object, zone: tzinfo) -> str:
    if type(value) is str:
        return value
    if isinstance(value, datetime):
        return value.astimezone(zone).isoformat(" ", "seconds")[:19]
    if isinstance(value, list | tuple):
        return ", ".join(_cell(each, zone) for each in value)
    return "" if value is None else str(value)
