"""adbutils' calls keep our deadlines and our errors, and never start an adb server by themselves."""

import io
import os
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from devices.driver import Refused, Unreachable, adb, transport
from devices.driver.adb_device import AdbDevice
from devices.driver.commands import Command
from devices.driver.errors import NotSent
from tests.support.ports import free_port


@pytest.fixture
def adb_server():
    """Start a server that accepts `okays` requests, sends the chunks and hangs up. Later clients just get OKAY."""

    def serve(okays, chunks):
        with server.accept()[0] as client, suppress(OSError):  # The client may hang up first.
            for _ in range(okays):
                client.recv(1024)
                client.sendall(b"OKAY")
            for chunk in chunks:
                time.sleep(0.05)
                client.sendall(chunk)
            client.shutdown(socket.SHUT_WR)
            while client.recv(1024):
                pass
        with suppress(OSError), server.accept()[0] as client:
            client.recv(1024)
            client.sendall(b"OKAY")

    def start(okays, chunks):
        thread.submit(serve, okays, chunks)
        return server.getsockname()[1]

    with ThreadPoolExecutor(1) as thread, socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield start
        socket.create_connection(server.getsockname()).close()


def phone_on(port):
    return AdbDevice("usb-1", port, transport.never_stop)


def test_a_reply_that_trickles_in_meets_the_deadline(adb_server):
    port = adb_server(1, [b"ffff", *[b"x"] * 600])

    with pytest.raises(Unreachable, match="timed out"):
        adb.connect("127.0.0.1:5555", port, timeout=0.3)


def test_a_read_only_command_that_keeps_printing_meets_the_deadline(adb_server):
    with pytest.raises(Unreachable, match="timed out"):
        phone_on(adb_server(2, [b"x"] * 600)).query(Command.BATTERY(), 1)


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (struct.pack("<4sI", b"FAIL", 7) + b"no such", Refused, "did not give /a: no such$"),
        (struct.pack("<4sI", b"DATA", 9) + b"half", NotSent, "connection closed"),
        (struct.pack("<4sI", b"DATA", 2**31), NotSent, "not adb's protocol"),
    ],
)
def test_only_the_phones_own_no_is_a_refusal_of_a_pull(adb_server, reply, error, words):
    with pytest.raises(NotSent, match=words) as raised:
        phone_on(adb_server(2, [reply])).pull("/a", io.BytesIO(), 30, 100)

    assert raised.type is error


def test_no_adb_is_started_for_a_named_port(monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: pytest.fail(f"It ran {args}."))

    with pytest.raises(Unreachable, match="does not answer"):
        adb.features("usb-1", free_port())


def test_a_blank_port_means_the_default_and_is_kept_from_adbutils(monkeypatch):
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", " ")

    assert transport._configured_port() == 5037
    assert "ANDROID_ADB_SERVER_PORT" not in os.environ


def test_a_bad_port_is_named_before_adbutils_can_trip_over_it():
    # Bare settings, because the tests' own would put a good port in place of the bad one.
    code = (
        "from django.conf import settings; settings.configure(USE_I18N=False); "
        "from devices.driver import Phone; Phone('usb-1').fingerprint()"
    )
    env = os.environ | {"ANDROID_ADB_SERVER_PORT": "abc"}

    ended = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)

    assert "errors.Unreachable: ANDROID_ADB_SERVER_PORT must be a port number" in ended.stderr.splitlines()[-1]
