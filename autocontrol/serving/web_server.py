"""Run the web server, in a child process of `serve`."""

import socket
from typing import Any

import waitress
from django.conf import settings
from django.db import connections

from autocontrol.serving.address import LOOPBACK, Address
from autocontrol.wsgi import application
from core.tabular.export_queue import MOST_EXPORTS
from core.worker import lock_files

PAGE_THREADS = 8
# A download of a file holds a connection but no thread. On Windows, `select` takes at most 512 sockets.
MOST_CONNECTIONS = 500
# What a client has yet to read waits in a temporary file. Past this size, a thread would wait for the client.
MOST_UNSENT_BYTES = 2**30
STALLED_CLIENT_SECONDS = 600


def run(bind: str) -> None:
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
