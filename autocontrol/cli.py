"""The `autocontrol` command, which is also manage.py."""

import ast
import io
import logging
import os
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, ManagementUtility, get_commands
from django.db import InterfaceError, OperationalError

from autocontrol import PACKAGES, __version__, environment
from core.terminal import harmless

# Django's own commands that change the database. Ours check for themselves.
CHECKED_FIRST = {"migrate", "loaddata", "flush", "createsuperuser", "changepassword", "qcluster"}

logger = logging.getLogger(__name__)


class Utility(ManagementUtility):
    def fetch_command(self, subcommand: str) -> BaseCommand:
        name = subcommand.replace("-", "_")
        if name not in get_commands():
            raise CommandError(f"There is no command {subcommand!r}. `{self.prog_name} --help` lists them.")
        if name in CHECKED_FIRST:
            from core import startup

            startup.check()
        return super().fetch_command(name)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows a pipe would get the legacy code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    try:
        _run(sys.argv)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As under `| head`. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if "--traceback" in sys.argv:
            raise
        print(harmless(_explain(error)), file=sys.stderr)
        sys.exit(getattr(error, "returncode", 1))


def _run(argv: list[str]) -> None:
    if argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(_overview(Path(argv[0]).name))
    elif argv[1:] in (["version"], ["--version"]):
        print(__version__)
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = "autocontrol.settings"
        if argv[1] == "demo":
            environment.switch_to_demo_site()
        django.setup()
        Utility([argument for argument in argv if argument != "--traceback"]).execute()


def _explain(error: Exception) -> str:
    from core.phrases import Problem

    if isinstance(error, CommandError | Problem | ImproperlyConfigured):
        return f"Error: {error}"
    cause = " ".join(str(error).split())
    if not settings.configured:
        return f"Error: {cause}"
    logger.error("A command failed", exc_info=error)
    if isinstance(error, OperationalError | InterfaceError):
        return f"Error: The database can't be used: {cause}. Check DATABASE_URL, and that the database is running."
    return f"Error: {type(error).__name__}: {cause}. The details are in {settings.LOG_FILE}"


def _overview(program: str) -> str:
    """Our commands, read from their source, since starting Django to ask them takes too long."""
    root = environment.BASE_DIR
    files = [file for name in PACKAGES for file in sorted(root.glob(f"{name}/management/commands/[!_]*.py"))]
    files.sort(key=lambda file: file.stem != "serve")
    lines = [f"  {file.stem.replace('_', '-'):<16}{_summary(file)}" for file in files]
    return "\n".join(
        [
            f"usage: {program} COMMAND [options]",
            "",
            *lines,
            "",
            f"`{program} COMMAND --help` says more. `{program} help --commands` lists Django's commands too.",
        ]
    )


def _summary(file: Path) -> str:
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Assign(targets=[ast.Name(id="help")], value=ast.Constant(value=str(text))):
                return text
    return ""
