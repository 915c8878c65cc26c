import socket

# Below the ports that systems hand out by themselves, in blocks that each belong to one process.
FIRST, LAST, BLOCK = 20_000, 32_000, 100

_claims = []


def _bound(port):
    held = socket.socket()
    try:
        held.bind(("127.0.0.1", port))
    except OSError:
        held.close()
        return None
    return held


def _own_ports():
    for first in range(FIRST, LAST, BLOCK):
        if claim := _bound(first):  # Held until the process ends.
            _claims.append(claim)
            for port in range(first + 1, first + BLOCK):
                if held := _bound(port):
                    held.close()
                    yield port


_ports = _own_ports()


def free_port():
    """No other test gets it, even while nothing listens there: a test's clean-up stops the adb on its port."""
    return next(_ports)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
