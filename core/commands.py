"""The base of our management commands: verbs, `--json`, tables, and errors as one line."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder

from core.actors import Actor, acting_as
from core.phrases import Phrase, Problem


class Encoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        return str(o) if isinstance(o, Phrase) else super().default(o)


class Command(BaseCommand):
    """Subclasses call `self.verb(...)` in `declare`, once for each sub-command, or once with no name."""

    requires_system_checks: list[str] = []

    def declare(self) -> None:
        raise NotImplementedError

    def add_arguments(self, parser: CommandParser) -> None:
        self._parser = parser
        self._verbs: argparse._SubParsersAction[CommandParser] | None = None
        self.declare()

    def verb(self, name: str | None, action: Callable[[argparse.Namespace], None]) -> CommandParser:
        """Add a sub-command, described by the docstring of `action`, and return its parser."""
        parser = self._parser
        if name:
            self._verbs = self._verbs or parser.add_subparsers(required=True, metavar="VERB")
            parser = self._verbs.add_parser(name, help=action.__doc__, description=action.__doc__)
        parser.add_argument("--json", action="store_true", help="print only JSON")
        parser.set_defaults(action=action)
        return parser

    def handle(self, *args: str, **options: Any) -> None:
        self.as_json: bool = options["json"]
        try:
            with acting_as(Actor.of_command()):
                options["action"](argparse.Namespace(**options))
        except Problem as problem:
            raise CommandError(str(problem)) from problem

    def report(self, data: object, text: str) -> None:
        """Print `data` under `--json`, and `text` otherwise."""
        self.stdout.write(json.dumps(data, cls=Encoder, ensure_ascii=False) if self.as_json else text)

    def table(self, rows: Iterable[Mapping[str, object]], *columns: str, empty: str) -> None:
        """Print whole rows under `--json`, and the named columns otherwise."""
        rows = list(rows)
        if self.as_json or not rows:
            return self.report(rows, empty)
        lines = [columns, *([str(row[column]) for column in columns] for row in rows)]
        return self.stdout.write("\n".join("\t".join(line) for line in lines))

    def confirm(self, question: str) -> bool | None:
        """Ask on a terminal. None means that there is nobody to ask."""
        if not sys.stdin.isatty():
            return None
        self.stderr.write(f"{question} [y/N] ", style_func=str, ending="")
        return input().strip().lower() in {"y", "yes"}
