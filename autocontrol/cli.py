"""Run the `autocontrol` command, which is also manage.py."""

import difflib
import gettext
import io
import locale
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from gettext import gettext as _
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, ManagementUtility, get_commands
from django.db import InterfaceError, NotSupportedError, OperationalError
from django.utils import translation

from autocontrol import __version__, command_list, environment
from core.management.terminal import strip_control_characters

# Django's own commands that change the database. Ours check for themselves.
CHECKED_FIRST = {"migrate", "loaddata", "flush", "createsuperuser", "changepassword", "qcluster"}
# The most that macOS is sure to allow. A terminal starts with 256 there, and with 1024 on Linux.
OPEN_FILES = 10_240
# From Windows' console API.
STD_INPUT_HANDLE, ENABLE_QUICK_EDIT_MODE, ENABLE_EXTENDED_FLAGS = -10, 0x40, 0x80

logger = logging.getLogger(__name__)


class Utility(ManagementUtility):
    def fetch_command(self, subcommand: str) -> BaseCommand:
        name = subcommand.replace("-", "_")
        if name not in get_commands():
            if near := difflib.get_close_matches(name.lower(), get_commands(), n=1, cutoff=0.8):
                words = {"name": subcommand, "near": near[0].replace("_", "-")}
                raise CommandError(_("There is no command %(name)r. Did you mean %(near)r?") % words)
            raise CommandError(
                _("There is no command %(name)r. `%(program)s --help` lists them.")
                % {"name": subcommand, "program": self.prog_name}
            )
        if name in CHECKED_FIRST:
            from core import startup

            startup.check()
        command = super().fetch_command(name)
        command.help = command_list.summaries().get(name, command.help)
        return command


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows a pipe would get the legacy code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")
    _raise_open_file_limit()
    _translate_standard_library()
    try:
        with _without_quick_edit() if sys.argv[1:2] in (["serve"], ["demo"]) else nullcontext():
            _run(sys.argv)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As under `| head`. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if "--traceback" in sys.argv:
            raise
        print(strip_control_characters(_("Error: %(cause)s") % {"cause": _explain(error)}), file=sys.stderr)
        sys.exit(getattr(error, "returncode", 1))


def language() -> str:
    """Return the computer's language. `--json` is for programs, and is the same everywhere."""
    names = [os.environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")]
    # Windows sets none of these, and calls the language “Chinese (Simplified)_China”.
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh-hans" if name.lower().startswith(("zh", "chinese")) and "--json" not in sys.argv else "en"


def _raise_open_file_limit() -> None:
    """Allow the several sockets that each phone takes, here and in the adb server, which inherits the limit."""
    if sys.platform == "win32":  # Sockets have no such limit there.
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _without_quick_edit() -> Iterator[None]:
    """Turn off QuickEdit in a Windows console: after a click in the window, it holds up whoever prints until a key."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            from ctypes import WinDLL, byref, wintypes

            kernel = WinDLL("kernel32")
            kernel.GetStdHandle.restype = wintypes.HANDLE
            console, mode = wintypes.HANDLE(kernel.GetStdHandle(STD_INPUT_HANDLE)), wintypes.DWORD()
            if kernel.GetConsoleMode(console, byref(mode)):
                kernel.SetConsoleMode(console, mode.value & ~ENABLE_QUICK_EDIT_MODE | ENABLE_EXTENDED_FLAGS)
                stack.callback(kernel.SetConsoleMode, console, mode.value)
        yield


def _translate_standard_library() -> None:
    """Point Python's own gettext at our catalogue.

    argparse looks its messages up there. So does this module: Django's gettext needs settings that work, which
    `--help` and some errors come without.
    """
    if language() == "zh-hans":
        os.environ["LANGUAGE"] = "zh_Hans:zh_CN"  # Our folder's name, then the one that other programs know.
        gettext.bindtextdomain("django", environment.BASE_DIR / "autocontrol" / "locale")
        gettext.textdomain("django")


def _run(argv: list[str]) -> None:
    if "--json" in argv[1:3] and "--" not in argv:  # It belongs to the verb, and people also write it before.
        argv = [*(argument for argument in argv if argument != "--json"), "--json"]
    if argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(command_list.overview(Path(argv[0]).name))
    elif argv[1:] in (["version"], ["--version"]):
        print(__version__)
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = "autocontrol.settings"
        if argv[1] == "demo":
            environment.switch_to_demo_site()
        from core import startup

        with startup.loading():
            django.setup()
        translation.activate(language())
        Utility([argument for argument in argv if argument != "--traceback"]).execute()


def _explain(error: Exception) -> str:
    from core.phrases import UserError

    if isinstance(error, CommandError | UserError | ImproperlyConfigured):
        return str(error)
    cause = " ".join(str(error).split())
    if not settings.configured:
        return cause
    if apps.ready:
        from core.monitoring import diagnosis

        if problem := diagnosis.problem_behind(error):
            return str(problem)
    logger.error("A command failed", exc_info=error)
    if isinstance(error, NotSupportedError):
        return _("The database is too old: %(cause)s Upgrade it, or leave DATABASE_URL out to use SQLite.") % {
            "cause": cause
        }
    if isinstance(error, OperationalError | InterfaceError):
        return _("The database can't be used: %(cause)s. Check DATABASE_URL, and that the database is running.") % {
            "cause": cause
        }
    cause = f"{type(error).__name__}: {cause}"
    return _("%(cause)s. The details are in %(log)s") % {"cause": cause, "log": settings.LOG_FILE}
