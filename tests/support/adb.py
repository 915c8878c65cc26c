"""The real adb server, on a port of its own."""

import os
import shutil
import subprocess

import pytest

from tests.support.ports import free_port, is_listening
from tests.support.waiting import wait_until

# Keeps a test's adb server from looking for emulators and for phones on the network.
NO_DISCOVERY = {"ADB_LOCAL_TRANSPORT_MAX_PORT": "1", "ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0"}


class AdbServer:
    def __init__(self, home):
        self.port = free_port()
        self.env = {**os.environ, **NO_DISCOVERY, "HOME": str(home), "ANDROID_ADB_SERVER_PORT": str(self.port)}

    def start(self):
        self.process = subprocess.Popen(
            ["adb", "nodaemon", "server"], env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(lambda: is_listening(self.port), "adb to listen")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def run(self, *arguments):
        """What `adb ARGUMENTS` printed."""
        done = subprocess.run(["adb", *arguments], env=self.env, capture_output=True, text=True, timeout=60, check=True)
        return done.stdout


def stop_adb_started_by_the_product(port):
    if shutil.which("adb") and is_listening(int(port)):
        subprocess.run(["adb", "-P", str(port), "kill-server"], capture_output=True, timeout=30)


@pytest.fixture
def adb_server(tmp_path_factory, monkeypatch):
    """Both this process and a `site` use it."""
    if not shutil.which("adb"):
        pytest.skip("adb is not installed")
    server = AdbServer(tmp_path_factory.mktemp("adb"))
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(server.port))
    server.start()
    yield server
    server.stop()
    stop_adb_started_by_the_product(server.port)
