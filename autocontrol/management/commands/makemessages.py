from django.core.management.base import CommandParser
from django.core.management.commands import makemessages


class Command(makemessages.Command):
    """Django's command, which here also collects `phrase(...)` and writes a catalogue that moving code leaves alone."""

    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=phrase", "--sort-output"]
    msgmerge_options = [*makemessages.Command.msgmerge_options, "--no-fuzzy-matching"]

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        ignored = ["benchmarks", "build", "migrations", "simulator", "tests"]
        parser.set_defaults(no_location=True, no_obsolete=True, no_wrap=True, ignore_patterns=ignored)
