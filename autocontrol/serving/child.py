"""Start and kill a child process of `serve`, and be one.

A spawned child imports this module before Django has started, which is why it is given its function by name.
"""

import contextvars
import logging
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import django
import psutil
from django.apps import apps
from django.conf import settings
from django.db import connections
from django.utils.module_loading import import_string

from core import startup
from core.phrases import UserError, phrase


def can_fork() -> bool:
    """Tell whether a child may be forked now, and so share this process's memory.

    Windows can't, and macOS's system libraries don't survive it. Nor do another thread's locks and SQLite connection,
    so only the first children are forked, and their replacements are spawned.
    """
    return multiprocessing.get_start_method() != "spawn" and threading.active_count() == 1


def start(function: str, *arguments: object) -> BaseProcess:
    """Call the function with this dotted path in a new process, which ends when this one does."""
    connections.close_all()
    context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
    process: BaseProcess = context.Process(target=_main, args=(function, *arguments), daemon=True)
    process.start()
    return process


def call(function: str, *arguments: object) -> Any:
    """Return the result of the function with this dotted path, from a child whose memory is then given back."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    with theirs:
        process = start(f"{__name__}._answer", theirs, function, *arguments)
    try:
        # The pipe alone would not do: on Windows, a child that dies before it takes its end leaves that open.
        wait([ours, process.sentinel])
        with suppress(EOFError, BrokenPipeError):
            if ours.poll():
                return ours.recv()
        raise could_not_start()
    finally:
        ours.close()
        kill(process)


def could_not_start() -> UserError:
    return UserError(phrase("AutoControl could not start. The cause is in %(log)s", log=settings.LOG_FILE))


def _answer(pipe: Any, function: str, *arguments: object) -> None:
    pipe.send(import_string(function)(*arguments))


def kill(process: BaseProcess) -> None:
    """Kill a child, with the programs that it has started."""
    below = []
    with suppress(psutil.Error):
        below = psutil.Process(process.pid).children(recursive=True) if process.is_alive() else []
    process.kill()
    process.join()
    for descendant in below:
        with suppress(psutil.Error):
            if not descendant.name().startswith("adb"):  # A worker may have started it, but it is the user's.
                descendant.kill()


def _main(function: str, *arguments: object) -> None:
    # Out of reach of Ctrl-C, which is for the supervisor: it knows in what order to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    else:
        os.setsid()
    threading.Thread(target=_end_with_parent, name="parent-watchdog", daemon=True).start()
    with startup.loading():
        if not apps.ready:
            django.setup()
    try:
        # In a context of its own, or a forked child would keep the command's language and actor.
        contextvars.Context().run(import_string(function), *arguments)
    except Exception:
        logging.getLogger("autocontrol").exception("The process of %s failed", function)
        sys.exit(1)


def _end_with_parent() -> None:
    """End this process when its parent dies, even by `kill -9`, so that no orphan goes on touching phones."""
    parent = multiprocessing.parent_process()
    assert parent
    # A forked sibling holds the parent's pipe too, and may be paused. Then only the parent's id shows its death.
    while parent.is_alive() and (sys.platform == "win32" or os.getppid() == parent.pid):
        parent.join(3)
    os._exit(1)
