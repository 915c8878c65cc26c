import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from core.access import apikeys
from core.api import rate_limit
from core.preferences import API_REQUESTS
from core.tabular import export_queue, table_writer

pytestmark = pytest.mark.django_db


def test_a_key_over_its_rate_gets_429_until_the_minute_ends(client, monkeypatch):
    now = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr("core.api.rest.limiter", rate_limit.RateLimiter())
    API_REQUESTS.set(60)
    busy, other = ({"Authorization": f"Bearer {apikeys.create(name, ['read'])[1]}"} for name in ("busy", "other"))
    assert {client.get("/api/changes/latest", headers=busy).status_code for _ in range(60)} == {200}
    now.seconds += 15.5

    refusals = [client.get("/api/jobs", headers=busy), client.get("/metrics", headers=busy)]
    refusals.append(client.post("/api/mcp", {}, content_type="application/json", headers=busy))

    assert {(reply.status_code, reply["Retry-After"]) for reply in refusals} == {(429, "45")}
    assert "60 requests a minute" in refusals[0].json()["detail"]
    assert client.get("/api/jobs", headers=other).status_code == 200
    now.seconds += 45
    assert client.get("/api/jobs", headers=busy).status_code == 200


def test_exports_that_nobody_reads_hold_no_turn_and_one_too_many_is_told_to_wait(admin_client, monkeypatch):
    monkeypatch.setattr(export_queue, "_exporting_threads", set())
    url, count = "/admin/jobs/steprecord/export/", export_queue.MOST_EXPORTS
    stalled, resumed = threading.Barrier(count + 1, timeout=60), threading.Event()

    def export():
        response = table_writer.download("rows", ["n"], ([n] for n in range(2000)), "csv")
        start = next(iter(response)) + next(iter(response))
        stalled.wait()
        resumed.wait(60)
        content = start + b"".join(response)
        response.close()
        return content.count(b"\n")

    with ThreadPoolExecutor(count) as pool:
        exports = [pool.submit(export) for _ in range(count)]
        stalled.wait()
        refused = admin_client.get(url, follow=True)
        resumed.set()

    assert "other exports are being made" in refused.text
    assert [export.result() for export in exports] == [2001] * count
    assert "attachment" in admin_client.get(url)["Content-Disposition"]
