import pytest
from django.db import OperationalError, connection
from prometheus_client.parser import text_string_to_metric_families

from core import clock
from core.models import Worker
from core.monitoring import health, metrics

pytestmark = [pytest.mark.django_db, pytest.mark.database]


@pytest.fixture(autouse=True)
def _only_cores_checks(monkeypatch):
    monkeypatch.setattr(health, "_checks", {"cluster": health._checks["cluster"]})


def start_worker():
    now = clock.now()
    Worker.objects.create(host='办公室 "1"', pid=1, process_created=0, started_at=now, heartbeat_at=now)


def broken(*arguments):
    raise OperationalError("private detail")


def test_the_site_is_healthy_only_with_a_live_worker(client):
    assert client.get("/healthz").status_code == 503

    start_worker()

    response = client.get("/healthz")
    assert (response.status_code, response.json()) == (200, {"ok": True, "checks": {"database": True, "cluster": True}})


def test_an_apps_failing_check_is_named_without_its_reason(client):
    start_worker()
    health.register("scheduler", broken)

    assert client.get("/healthz").json()["checks"] == {"database": True, "cluster": True, "scheduler": False}


def test_a_database_that_is_away_is_reported_and_crashes_nothing(client):
    with connection.execute_wrapper(broken):
        response = client.get("/healthz")

    assert (response.status_code, response.json()["checks"]["database"]) == (503, False)


def test_metrics_survive_a_broken_collector(api_client, monkeypatch):
    start_worker()
    monkeypatch.setattr(metrics, "_collectors", [broken, *metrics._collectors])

    families = text_string_to_metric_families(api_client("read").get("/metrics").text)

    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["autocontrol_workers", '办公室 "1"'] == 1
    failed = [key[1] for key, value in samples.items() if key[0] == "autocontrol_collector_ok" and not value]
    assert failed == [f"{__name__}.broken"]
