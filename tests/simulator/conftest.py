import atexit
import os
import shutil
import subprocess

import adbutils
import pytest
import uiautomator2

from simulator import World
from tests.support.ports import free_port, is_listening
from tests.support.waiting import wait_until


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture
def phone(world):
    return world.add_phone("sim-1", accounts=["10001", "10002", "10003"], signed_out=["10003"])


@pytest.fixture(scope="module")
def real_adb(tmp_path_factory):
    if not shutil.which("adb"):
        pytest.skip("adb is not installed")
    port = free_port()
    # The last two keep adb from looking for emulators and for phones on the network.
    home = str(tmp_path_factory.mktemp("adb"))
    environment = os.environ | {"HOME": home, "ADB_LOCAL_TRANSPORT_MAX_PORT": "0", "ADB_MDNS": "0"}
    server = subprocess.Popen(
        ["adb", "-P", str(port), "nodaemon", "server"], env=environment, stderr=subprocess.DEVNULL
    )

    try:
        wait_until(lambda: is_listening(port))
        yield adbutils.AdbClient("127.0.0.1", port)
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def door():
    return "server"


@pytest.fixture
def client(request, door, world):
    if door == "adbd":
        return request.getfixturevalue("real_adb")
    return adbutils.AdbClient("127.0.0.1", world.serve_adb_server())


@pytest.fixture
def adb(door, client, phone):
    if door == "server":
        yield client.device(phone.serial)
        return
    address = phone.listen()
    assert client.connect(address) == f"connected to {address}"
    yield client.device(address)
    client.disconnect(address)


@pytest.fixture
def d(adb, phone):
    device = uiautomator2.connect(adb)
    atexit.unregister(device.stop_uiautomator)
    phone.open("home")
    yield device
    device.stop_uiautomator(wait=False)
