"""Run a child of the supervisor: `SUPERVISOR_PID cluster` or `SUPERVISOR_PID web HOST:PORT`.

Each role imports its own libraries, once Django has started.
"""

import gc
import logging
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

import django
import psutil
from django.conf import settings
from django.db import connections

from autocontrol.serving.address import LOOPBACK, Address
from core import startup
from core.worker import lock_files

PAGE_THREADS = 8
# A download of a file holds a connection but no thread. On Windows, `select` takes at most 512 sockets.
MOST_CONNECTIONS = 500
# What a client has yet to read waits in a temporary file. Past this size, a thread would wait for the client.
MOST_UNSENT_BYTES = 2**30
STALLED_CLIENT_SECONDS = 600


def main(supervisor: str, role: str, bind: str = "") -> None:
    start_parent_watchdog(int(supervisor))
    with startup.loading():
        django.setup()
    try:
        if role == "web":
            run_web_server(bind)
        else:
            run_cluster(int(supervisor))
    except Exception:
        logging.getLogger("autocontrol").exception("The %s process failed", role)
        sys.exit(1)


def run_web_server(bind: str) -> None:
    import waitress

    from autocontrol.wsgi import application
    from core.tabular.export_queue import MOST_EXPORTS

    connections.close_all()
    options: dict[str, Any] = {
        "ident": "AutoControl",
        "threads": PAGE_THREADS + MOST_EXPORTS,
        "connection_limit": MOST_CONNECTIONS,
        "outbuf_high_watermark": MOST_UNSENT_BYTES,
        "asyncore_use_poll": True,  # Where there is one: `select` fails on file descriptors above 1023.
    }
    if settings.BEHIND_HTTPS:
        options |= {"url_scheme": "https", "trusted_proxy": LOOPBACK, "trusted_proxy_headers": "x-forwarded-for"}
    listener = Address.parse(bind).listen()
    lock_files.starting("web").unlink(missing_ok=True)
    # Waitress closes an idle connection only once it can write to it, which is never if the client has stopped reading.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_CLIENT_SECONDS * 1000)
    waitress.serve(application, sockets=[listener], **options)


def run_cluster(supervisor: int) -> None:
    from autocontrol.serving.django_q_internals import Cluster

    startup.check()
    gc.freeze()  # Or the collector would write to, and so copy, the memory that forked workers share.
    Cluster(on_start=partial(start_parent_watchdog, supervisor, os.getpid())).start()


def start_parent_watchdog(*pids: int) -> None:
    """End this process when one of `pids` dies, even by `kill -9`, so that no orphan goes on touching phones."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parents = [psutil.Process(pid) for pid in pids]
            while all(parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE for parent in parents):
                time.sleep(0.4)
        os._exit(1)

    threading.Thread(target=watch, name="parent-watchdog", daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
