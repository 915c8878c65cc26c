import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from core import changes, clock
from core.access import apikeys
from core.models import AuditEntry
from jobs.models import Job, Run
from jobs.scheduling import queueing, scheduler
from tests.jobs.bench import Bench
from tests.support.fleet import EXAMPLE, check_in_job, load

pytestmark = pytest.mark.database


class Api:
    def __init__(self):
        self.client = Client(headers={"Authorization": f"Bearer {apikeys.create('script', ['run', 'write'])[1]}"})

    def get(self, path, **query):
        return self.client.get(f"/api{path}", query)

    def send(self, path, body="", method="POST", key=None):
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Idempotency-Key": key} if key else {}
        return self.client.generic(method, f"/api{path}", body, "application/json", headers=headers)

    def items(self, path, **query):
        return self.get(path, **query).json()["items"]


@pytest.fixture
def api(db):
    return Api()


@pytest.fixture
def bench(db):
    return Bench("one", "two", roster=["a", "b"])


def test_a_job_goes_in_as_yaml_and_comes_back_in_the_shape_that_saves_unchanged(api):
    made = api.send("/jobs", EXAMPLE.read_bytes())
    job = made.json()["job"]
    file = api.get(f"/jobs/{job['id']}/file").json()

    again = api.send("/jobs", file)

    assert (made.status_code, job["key"], job["revision"]) == (201, "daily-check-in", 1)
    assert file["schedule"] == {"daily": ["09:00"], "until_done": {"every": "10m", "until": "22:00"}}
    assert (again.status_code, again.json()["changed"]) == (200, False)
    assert api.items("/jobs", key="daily-check-in") == [job] == [api.get(f"/jobs/{job['id']}").json()]
    assert api.items("/jobs", name="another") == []


def test_a_put_renames_the_job_and_keeps_its_key(api):
    job = load({"name": "Old", "steps": [{"wait": 1}]})

    saved = api.send(f"/jobs/{job.pk}/file", {"name": "New", "steps": [{"wait": 1}]}, "PUT").json()["job"]

    assert (saved["id"], saved["name"], saved["key"], saved["revision"]) == (job.pk, "New", "Old", 2)


@pytest.mark.parametrize("path", ["/jobs", "/jobs/check"])
def test_a_refused_job_gets_each_faults_place_and_cause(api, path):
    response = api.send(path, "name: A\nsteps:\n  - wait: soon\n  - click_el: {txt: OK}\n")

    first, second = response.json()["faults"]
    assert (response.status_code, first["step"], Job.objects.count()) == (422, "1", 0)
    assert second == {
        "line": 4,
        "step": "2",
        "field": "click_el.txt",
        "location": ["steps", 1, "click_el", "txt"],
        "reason": "Unknown key “txt”. Did you mean “text”?",
    }


def test_check_gives_warnings_and_saves_nothing(api):
    checked = api.send("/jobs/check", {"name": "A", "roster": ["a"], "steps": [{"wait": 1}]}).json()

    assert (checked["steps"], checked["warnings"][0]["field"], Job.objects.count()) == (1, "roster", 0)


def test_a_copy_must_be_confirmed(api, bench):
    copy = check_in_job(name="Copy", key="copy")

    assert "confirm the copy" in api.send("/jobs", copy).json()["detail"]
    assert api.send("/jobs?allow_copy=true", copy).status_code == 201


def test_a_job_can_be_disabled_archived_and_brought_back(api, bench):
    at = f"/jobs/{bench.job.pk}"

    assert api.send(f"{at}/disable").json()["enabled"] is False
    assert api.send(f"{at}/runs").status_code == 422
    assert api.send(f"{at}/archive").json()["archived"] is True
    assert (len(api.items("/jobs")), len(api.items("/jobs", archived=True))) == (0, 1)
    assert api.send(f"{at}/enable").json()["archived"] is False


def test_a_repeated_start_gets_the_first_reply_even_after_its_runs_ended(api, bench):
    path = f"/jobs/{bench.job.pk}/runs"
    first = api.send(path, key="k").json()
    assert api.send(f"/jobs/{bench.job.pk}/stop").json() == {"stopped": 2}

    assert api.send(path, key="k").json() == first
    assert [(run["device"], run["status"]) for run in api.items("/runs")] == [("two", "stopped"), ("one", "stopped")]
    assert AuditEntry.objects.filter(actor="script", route="api").count() == 2


def test_a_start_can_name_its_phones_and_a_typo_starts_none(api, bench):
    path, two = f"/jobs/{bench.job.pk}/runs", bench.phones["two"].pk

    assert api.send(path, {"devices": [two]}).status_code == 422
    (run,) = api.send(path, {"device_ids": [two]}).json()["runs"]

    assert [run["id"] for run in api.items("/runs", device_id=two, status="queued")] == [Run.objects.get().pk]
    assert api.send(f"/runs/{run['id']}/stop").json() == {"stopped": 1}
    assert api.get(f"/runs/{run['id']}").json()["reason"] == "Stopped by script."


def test_progress_follows_excuse_retire_and_expect(api, bench):
    at = f"/jobs/{bench.job.pk}/progress"
    bench.work("one", done=["a"])

    progress = api.get(at).json()
    assert (progress["done"], progress["why"]) == (["a"], {"b": "No phone has shown this account yet."})
    assert api.send(f"{at}/excuse", {"identity": "b"}).json()["complete"]
    assert api.send(f"{at}/expect", {"identity": "b"}).json()["missing"] == ["b"]
    assert api.send(f"{at}/retire", {"identity": "b"}).json()["retired"] == ["b"]
    assert api.send(f"{at}/excuse", {"identity": "stranger"}).status_code == 404
    assert api.get(at, at=(clock.now() - timedelta(days=1)).isoformat()).json()["done"] == []
    assert api.get(at, at="0001-01-01T00:00Z").status_code == 422


def test_a_repeated_forget_does_not_undo_the_action_that_followed_it(api, bench):
    at = f"/jobs/{bench.job.pk}/ledger"
    bench.work("one", done=["a"], doubted=["b"])
    assert api.send(f"{at}/forget", {"identity": "a"}, key="k").json() == {"forgotten": 1}
    bench.work("one", done=["a"])

    api.send(f"{at}/forget", {"identity": "a"}, key="k")

    assert [(e["identity"], e["state"]) for e in api.items("/ledger")] == [("b", "in_doubt"), ("a", "done")]
    assert api.send(f"{at}/confirm", {"identity": "b"}).json() == {"confirmed": 1}
    assert [e["state"] for e in api.items("/ledger", job_id=bench.job.pk, identity=" b ")] == ["done"]
    assert api.send(f"{at}/clear").json() == {"forgotten": 2}
    assert (len(api.items("/ledger")), len(api.items("/ledger", state="open"))) == (0, 2)


def test_a_failed_run_gives_its_steps_and_its_screen(fleet):
    api = Api()
    fleet.add("a")
    run = fleet.run_steps({"group": {"steps": [{"wait_el": {"id": "absent", "timeout": 0}}]}})

    steps = api.get(f"/runs/{run.pk}/steps").json()

    assert [(step["path"], step["result"]) for step in steps] == [("1", "ok"), ("2", "miss"), ("2.1", "miss")]
    assert [step["path"] for step in api.items("/steps", run_id=run.pk, result="ok")] == ["1"]
    assert api.items("/steps", since=(clock.now() + timedelta(hours=1)).isoformat()) == []
    assert api.get(f"/runs/{run.pk}/screenshot").getvalue()[:2] == b"\xff\xd8"
    assert b"account_id" in api.get(f"/runs/{run.pk}/hierarchy").getvalue()
    run.screenshot.storage.delete(run.screenshot.name)
    assert api.get(f"/runs/{run.pk}/screenshot").status_code == 404


def test_the_feed_tells_of_a_job_its_run_and_its_ledger_in_order(api):
    bench = Bench("one")
    bench.work("one", done=["a"], doubted=["b"])
    api.send(f"/jobs/{bench.job.pk}/ledger/clear")
    api.send(f"/jobs/{bench.job.pk}/disable")

    feed = [item for item in api.items("/changes") if item["kind"] in {"job", "run", "ledger"}]

    told = [
        (
            item["kind"],
            *map(item["data"].get, {"job": ["enabled"], "run": ["status"]}.get(item["kind"], ["identity", "state"])),
        )
        for item in feed
    ]
    assert told == [
        ("job", True),
        ("run", "queued"),
        ("run", "running"),
        ("ledger", "a", "done"),
        ("run", "success"),
        ("ledger", "b", "in_doubt"),
        ("ledger", "a", "open"),
        ("ledger", "b", "open"),
        ("job", False),
    ]


def test_a_start_that_is_rolled_back_is_not_in_the_feed(bench):
    cursor = changes.latest()
    with transaction.atomic():
        queueing.run_now(bench.job)
        transaction.set_rollback(True)

    assert changes.read(cursor, 10)[0] == []


def test_healthz_notices_a_schedule_that_nobody_fires(client, db, set_clock):
    load({"name": "A", "schedule": {"every": "1m"}, "steps": [{"wait": 1}]})
    assert client.get("/healthz").json()["checks"]["scheduler"]

    set_clock(clock.now() + timedelta(minutes=2))
    assert not client.get("/healthz").json()["checks"]["scheduler"]

    scheduler.tick()
    assert client.get("/healthz").json()["checks"]["scheduler"]


def test_metrics_count_runs_and_identities(api):
    bench = Bench("one", "two", roster=["a", "b", "c", "d"])
    bench.work("one", done=["a"], doubted=["b"])
    queueing.run_now(bench.job)

    families = text_string_to_metric_families(api.client.get("/metrics").text)

    found = {(s.name.removeprefix("autocontrol_"), *s.labels.values()): s.value for f in families for s in f.samples}
    names = ("done", "in_doubt", "missing", "complete", "paused")
    assert [found[f"job_{name}", "daily-check-in"] for name in names] == [1, 1, 2, 0, 0]
    assert (found["runs", "queued"], found["runs", "running"], found["runs_ended", "success"]) == (2, 0, 1)
