"""Whatever listens beyond loopback here does so in a network namespace of its own."""

import shutil
import subprocess
import sys

import pytest
from django.contrib.auth.models import Permission, User

from autocontrol.serving import running, sharing
from autocontrol.serving.address import AUTOMATIC, LOOPBACK, Address
from core.models import AuditEntry
from tests.support.waiting import wait_until

# The namespace's own address, on which a colleague would come in. Port 8000 is taken there, as by another program.
OFFICE = "192.168.77.5"
NETWORK = f"ip link set lo up && ip address add {OFFICE}/32 dev lo"
OTHER_PROGRAM = (
    "import socket, sys; it = socket.create_server(('127.0.0.1', 8000)); print(flush=True); sys.stdin.read()"
)
VISIT = "import http.client as h, sys; it = h.HTTPConnection(sys.argv[1]); it.request('GET', '/'); it.getresponse()"


@pytest.fixture(autouse=True)
def _switch_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "SWITCH", tmp_path / "switch")


@pytest.fixture
def inside():
    """The start of a command line that runs in the namespace."""
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", f'{NETWORK} && exec "$@"', "sh"]
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])) or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("Needs a network namespace")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*isolated, sys.executable, "-c", OTHER_PROGRAM], **pipes) as holder:
        assert holder.stdout.readline()
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


def test_the_switch_takes_effect_at_once_on_the_next_free_port_and_stop_ends_it(site, inside):
    def answers(host):
        visit = [*inside, sys.executable, "-S", "-c", VISIT, f"{host}:8001"]
        return subprocess.run(visit, capture_output=True).returncode == 0

    site.program = [*inside, *site.program]
    site.env["LANGUAGE"] = "zh"
    worker = site.serve("--bind", AUTOMATIC).worker_pid()
    assert site.url == "http://127.0.0.1:8001"
    assert "8000 端口不可用" in site.output
    assert "还没有设置密码" in site.output
    assert not answers(OFFICE)

    assert site.json("share", "on") == {"on": True, "urls": [f"http://{OFFICE}:8001"], "overruled": None}
    wait_until(lambda: answers(OFFICE), "the colleague to get in", every=0.5)
    (site.folder / "colleagues-let-in").unlink()
    wait_until(lambda: not answers(OFFICE), "the colleague to be shut out", every=0.5)
    wait_until(lambda: answers(LOOPBACK), "the panel", every=0.5)

    assert site.worker_pid() == worker
    assert site.json("stop") == {"stopped": True}
    assert site.process.wait(60) == 0
    assert "will start again" not in site.log


def test_it_is_off_by_default_and_remembers_the_port_that_colleagues_were_given(admin_client, monkeypatch):
    assert sharing.usual_address() == Address(LOOPBACK, 8000)
    monkeypatch.setattr(running, "find", lambda: running.Server(AUTOMATIC, "127.0.0.1:8003"))

    admin_client.post("/admin/start/share_on/")
    assert sharing.usual_address() == Address("0.0.0.0", 8003)
    assert "Switching" in admin_client.get("/admin/start/").text
    admin_client.post("/admin/start/share_off/")

    assert sharing.usual_address() == Address(LOOPBACK, 8000)
    assert [(entry.actor, str(entry.action)) for entry in AuditEntry.objects.order_by("pk")][-2:] == [
        ("admin", "Let colleagues in"),
        ("admin", "Stopped letting colleagues in"),
    ]


@pytest.mark.parametrize(
    ("bind", "https", "reason"), [("9000", False, "--bind 9000"), (AUTOMATIC, True, "HTTPS proxy")]
)
def test_bind_and_an_https_proxy_win(admin_client, monkeypatch, settings, bind, https, reason):
    settings.BEHIND_HTTPS = https
    monkeypatch.setattr(running, "find", lambda: running.Server(bind, "127.0.0.1:9000"))

    admin_client.post("/admin/start/share_on/")

    page = admin_client.get("/admin/start/").text
    assert (reason in page, "share_on" in page, sharing.is_on()) == (True, False, False)
    sharing.SWITCH.touch()
    assert not sharing.is_switching(running.find())
    assert not https or sharing.usual_address().host == LOOPBACK


def test_no_permission_short_of_a_superusers_opens_the_page_or_its_buttons(client, db):
    user = User.objects.create_user("nearly", is_staff=True)
    user.user_permissions.set(Permission.objects.all())
    client.force_login(user)

    assert "/admin/start/" not in client.get("/admin/core/setting/").text
    assert client.get("/admin/start/").status_code == 403
    for button in ["autostart_on", "autostart_off", "share_on", "share_off", "stop"]:
        assert client.post(f"/admin/start/{button}/").status_code == 403


def test_the_stop_button_asks_serve_to_stop_and_says_how_to_start_again(admin_client, monkeypatch, tmp_path):
    monkeypatch.setattr(running, "STOP_REQUEST", tmp_path / "stop")
    assert "be stopped here" in admin_client.post("/admin/start/stop/", follow=True).text
    assert not running.STOP_REQUEST.exists()
    monkeypatch.setattr(running, "find", lambda: running.Server(AUTOMATIC, "127.0.0.1:8000"))

    assert "Start.bat" in admin_client.post("/admin/start/stop/").text

    assert running.STOP_REQUEST.exists()
    assert str(AuditEntry.objects.latest("pk").action) == "Stopped AutoControl"
