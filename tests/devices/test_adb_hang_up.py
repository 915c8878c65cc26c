"""adb 29 can crash, and so drop every phone, if a client hangs up just as one of its threads ends."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from devices.driver import adb, pairing

ADDRESS = "127.0.0.1:5555"


def answer(server, text):
    """Whether the client stayed until the server hung up."""
    with server.accept()[0] as client:
        client.recv(1024)
        client.sendall(b"OKAY%04x%b" % (len(text), text.encode()))
        return not select.select([client], [], [], 0.3)[0]


@pytest.mark.parametrize(
    ("ask", "answers"),
    [
        (lambda: adb.connect(ADDRESS), [f"connected to {ADDRESS}", f"{ADDRESS}\tdevice\n"]),
        (lambda: pairing.pair(ADDRESS, "123456"), [f"Successfully paired to {ADDRESS}"]),
    ],
    ids=["connect", "pair"],
)
def test_adb_hangs_up_first(ask, answers, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as thread:
        server.settimeout(30)
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(server.getsockname()[1]))
        stayed = [thread.submit(answer, server, text) for text in answers]

        ask()

    assert stayed[0].result()
