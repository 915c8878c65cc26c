from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from core import clock
from core.worker import retention
from dedup.models import LedgerEntry
from jobs.models import Run, StepRecord
from tests.jobs.bench import Bench

START = datetime(2031, 1, 5, 12, tzinfo=UTC)


@pytest.fixture
def purge_on(db, set_clock, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    set_clock(START)

    def on(day):
        set_clock(START + timedelta(days=day))
        retention.purge()

    return on


def with_picture(run):
    name = default_storage.save(f"runs/{run.queued_at:%Y-%m-%d}/{run.pk}.jpg", ContentFile(b"picture"))
    Run.objects.filter(pk=run.pk).update(screenshot=name)
    return name


def test_the_step_log_goes_after_14_days_in_batches(purge_on, monkeypatch):
    monkeypatch.setattr("core.worker.retention.BATCH", 2)
    row = {"run_id": 1, "job_id": 1, "device_id": 1, "position": 1, "result": "ok", "duration_ms": 0}
    StepRecord.objects.bulk_create(StepRecord(**row, started_at=START + timedelta(days=n % 2)) for n in range(9))

    purge_on(13.9)
    assert StepRecord.objects.count() == 9
    purge_on(14.1)
    assert [row.started_at.day for row in StepRecord.objects.all()] == [6] * 4


def test_pictures_go_with_the_log_but_for_those_of_open_doubts_and_files_that_are_not_ours(purge_on):
    bench = Bench("one")
    plain, doubted = with_picture(bench.work("one", miss="2")), with_picture(bench.work("one", doubted=["a"], miss="3"))
    stray = default_storage.save("runs/2031-01-05/Thumbs.db", ContentFile(b"made by a file manager"))

    purge_on(16)

    assert [default_storage.exists(name) for name in (plain, doubted, stray)] == [False, True, True]
    assert [run.screenshot.name for run in Run.objects.order_by("pk")] == ["", doubted]


def test_ledger_entries_go_180_days_after_their_period_but_open_doubts_stay(purge_on):
    Bench("one").work("one", done=["done"], doubted=["doubt"], met=["open"])

    purge_on(180.4)
    assert LedgerEntry.objects.count() == 3
    purge_on(180.6)
    assert ([entry.identity for entry in LedgerEntry.objects.all()], Run.objects.count()) == (["doubt"], 0)


@pytest.mark.parametrize("dedup", ["all", {"reset": "hours", "hours": 365 * 24}], ids=["ever", "a year"])
@pytest.mark.parametrize(("steps", "who"), [({}, "a"), ({"steps": [{"wait": 1}]}, "one")], ids=["block", "no block"])
def test_no_purge_makes_anyone_due_again_inside_a_long_period(purge_on, set_clock, dedup, steps, who):
    bench = Bench("one", **steps)
    bench.work("one", done=[] if steps else ["a"])
    set_clock(clock.now() + timedelta(days=2))
    bench.reload(dedup=dedup)

    purge_on(300)

    assert bench.statuses == {"done": [who]}


def test_entries_made_once_ever_stay_even_after_the_job_became_daily(purge_on):
    bench = Bench("one", dedup="all")
    bench.work("one", done=["a"])
    bench.reload(dedup="day")

    purge_on(3000)

    assert LedgerEntry.objects.count() == 1
