"""Each phone at work takes several sockets, here and in the adb server, which inherits this process's limit."""

import sys
from contextlib import suppress

# The most that macOS is sure to allow. A terminal starts with 256 there, and with 1024 on Linux.
WANTED = 10_240


def raise_limit() -> None:
    if sys.platform == "win32":  # Sockets have no such limit there.
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED if hard == resource.RLIM_INFINITY else min(WANTED, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
