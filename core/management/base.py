"""The base of our management commands: verbs, `--json`, tables, and errors as one line."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandError, CommandParser, DjangoHelpFormatter
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connections
from django.utils.translation import gettext, gettext_noop, pgettext

from core import clock, startup
from core.access.actors import Actor, acting_as
from core.management.terminal import aligned, strip_control_characters
from core.phrases import Phrase, UserError, phrase

# argparse has no Chinese. It looks its texts up through this name, so they are found in our catalogue.
vars(argparse)["_"] = gettext
ARGPARSE_OWN = (
    gettext_noop("usage: "),
    gettext_noop("options"),
    gettext_noop("positional arguments"),
    gettext_noop("show this help message and exit"),
    gettext_noop("the following arguments are required: %s"),
    gettext_noop("unrecognized arguments: %s"),
    gettext_noop("argument %(argument_name)s: %(message)s"),
    gettext_noop("invalid choice: %(value)r (choose from %(choices)s)"),
    gettext_noop("expected one argument"),
    gettext_noop("expected at least one argument"),
)


class Encoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        return str(o) if isinstance(o, Phrase) else super().default(o)


class Formatter(DjangoHelpFormatter):
    """Translates help as it is shown. `make messages` finds it in the commands' source."""

    def _get_help_string(self, action: argparse.Action) -> str:
        return gettext(action.help or "")

    def _format_text(self, text: str) -> str:
        return super()._format_text(gettext(text))


class Parser(CommandParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(
            gettext("%(message)s. See `%(command)s --help`.") % {"message": message, "command": self.prog}, returncode=2
        )


class Command(BaseCommand):
    """Subclasses call `self.verb(...)` in `declare`, once for each sub-command, or once with no name."""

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
        """Runs before the verb. A command that must work on a refused or outdated database overrides it."""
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

    def add_arguments(self, parser: CommandParser) -> None:
        parser.__class__ = Parser  # Django offers no way to choose it.
        parser.formatter_class = Formatter
        self.parser = parser
        self._verbs: argparse._SubParsersAction[CommandParser] | None = None
        self.declare()

    def verb(self, name: str | None, action: Callable[[argparse.Namespace], None]) -> CommandParser:
        """Add a sub-command, described by the docstring of `action`, and return its parser."""
        parser = self.parser
        if name:
            self._verbs = self._verbs or parser.add_subparsers(required=True, metavar="VERB")
            parser = self._verbs.add_parser(
                name, help=action.__doc__, description=action.__doc__, formatter_class=Formatter
            )
        parser.add_argument("--json", action="store_true", help=gettext_noop("print only JSON"))
        parser.set_defaults(action=action)
        return parser

    def handle(self, *args: str, **options: Any) -> None:
        self.as_json: bool = options["json"]
        try:
            self.prepare()
            with acting_as(Actor.of_command()):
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
        rows = list(rows)
        if self.as_json or not rows:
            return self.report(rows, gettext(empty))
        headings = [pgettext("column", column) for column in columns]
        return self.stdout.write(aligned([headings, *([_cell(row[column]) for column in columns] for row in rows)]))

    def warn(self, warnings: Iterable[object]) -> list[str]:
        """Print them on standard error, and return them for `--json`."""
        texts = [str(warning) for warning in warnings]
        for text in texts:
            self.stderr.write(strip_control_characters(gettext("Warning: %(warning)s") % {"warning": text}))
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


def read_file(path: Path, limit: int) -> bytes:
    """`-` is standard input. One byte past `limit` is enough for the reader to refuse it."""
    if str(path) == "-":
        return sys.stdin.buffer.read(limit + 1)
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UserError(phrase("Can't read %(path)s: %(why)s.", path=path, why=error.strerror)) from error


def positive(text: str) -> int:
    """An argument's type: a count, or an id, which the panel writes as #7."""
    text = text.removeprefix("#")
    if not (text.isdecimal() and 0 < int(text[:20]) < 2**63):
        raise argparse.ArgumentTypeError(gettext("%(text)r is not a positive whole number") % {"text": text})
    return int(text)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(clock.zone()):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_cell, value))
    return "" if value is None else str(value)
