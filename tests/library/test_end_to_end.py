"""A real `serve`, the real adb and a feed on loopback, with simulated phones."""

import json
import threading

import pytest

from simulator import apks, faults
from tests.library.kit import DEMO, changes
from tests.support.waiting import wait_until
from tests.support.web import web_server

SUBSCRIBE = """
from library.models import *
Feed.objects.create(name="Demo", address="{url}/releases")
Subscription.objects.create(app=App.objects.create(package="com.example.demo"))
"""


def test_a_new_release_reaches_fifty_phones_once_each_through_a_kill(farm):
    site = farm.site
    if site.database.url:
        pytest.skip("It is slow, and one database is enough")
    *phones, away = farm.add(*([str(n)] for n in range(50)))
    away.drop_link()
    site.command("settings", "set", "core.private_downloads", "127.0.0.1/32")

    def plan(version):
        rows = site.sql(
            "SELECT id, digest FROM library_rollout WHERE state = 'proposed' AND title LIKE %s", f"%({version})%"
        )
        return rows and rows[0]

    def count(state):
        return site.sql("SELECT COUNT(*) FROM library_install WHERE state = %s", state)[0][0]

    with web_server() as web:
        site.python(SUBSCRIBE.format(url=web.url))
        site.serve()
        plans = {}
        for version in (2, 3):
            file = {"id": version, "name": "demo.apk", "browser_download_url": f"{web.url}/{version}"}
            web.pages[f"/{version}"] = (200, {}, apks.build(version))
            web.pages["/releases"] = (200, {}, json.dumps([{"tag_name": str(version), "assets": [file]}]).encode())
            site.sql("UPDATE library_feed SET due_at = NULL, quiet_until = NULL")
            plans[version] = wait_until(lambda version=version: plan(version), "a plan")

    assert "has changed" in site.command("app", "approve", *plans[2], check=False).stderr
    killed = threading.Event()
    phones[10].on_next(
        lambda request: request.kind == "shell" and request.params[0].startswith("pm install "),
        faults.after(lambda: (site.kill_everything(), killed.set())),
    )
    site.processes()
    site.command("app", "approve", *plans[3])
    assert killed.wait(60)
    assert count("working")
    site.serve()
    wait_until(lambda: count("done") == 49, "the phones that answer", timeout=120, every=0.2)
    assert changes(away) == []
    away.restore_link()
    wait_until(lambda: count("done") == 50, "the phone that was away", timeout=120, every=0.2)

    assert [changes(phone) for phone in (*phones, away)] == [[("install", "3")]] * 50
    first = min(event.monotonic for phone in phones for event in phone.events if event.kind == "install")
    sent = [each.monotonic for phone in phones for each in phone.requests if "pm install " in str(each.params)]
    assert len([moment for moment in sent if moment < first]) == 1, "the canary goes alone"

    phones[0].storage.free = 10
    (file := site.folder / "next.apk").write_bytes(apks.build(4))
    site.command("app", "add", file)
    names = [f"--device={phone.address}" for phone in phones[:2]]
    told = site.command("app", "install", DEMO, *names, "--wait", "--json", check=False)
    assert (told.returncode, [row["state"] for row in json.loads(told.stdout)]) == (1, ["failed", "done"])
