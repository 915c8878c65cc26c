import threading

import pytest
from django.db import DataError

from core.phrases import verbatim
from jobs.models import Run, StepRecord
from jobs.runner import execution, finishing, steplog
from jobs.runner.outcomes import Failure
from jobs.steps.base import Missed
from jobs.steps.flow import Wait
from tests.jobs.bench import Bench

pytestmark = pytest.mark.database

MISS = {"wait_el": {"id": "absent", "timeout": 0, "label": "Look"}}


def rounds(times):
    return {"loop": {"times": times, "steps": [{"wait": 0}]}}


def test_each_step_gets_a_row_with_the_names_of_the_time(fleet):
    phone = fleet.add("a", name="old")
    run = fleet.run_steps({"wait": 1, "enabled": False}, {"group": {"optional": True, "steps": [rounds(1), MISS]}})
    phone.device.name = "new"
    phone.device.save()

    rows = fleet.log(run)

    assert [(row.path, row.type, row.result) for row in rows] == [
        ("1", "open_app", "ok"),
        ("2", "wait", "skip"),
        ("3", "group", "miss"),
        ("3.1", "loop", "ok"),
        ("3.1.1", "wait", "ok"),
        ("3.2", "wait_el", "miss"),
    ]
    assert (rows[-1].label, rows[-1].job_name, rows[-1].device_name) == ("Look", "Steps", "old")
    assert "absent" in rows[-1].selector


def test_a_long_run_keeps_2000_rows_with_its_failure_among_them_and_one_cap_row(fleet):
    fleet.add("a")

    *rows, failure, cap = fleet.log(fleet.run_steps(rounds(2500), MISS))

    assert (len(rows), failure.path, failure.result) == (1999, "3", "miss")
    assert (cap.result, str(cap.detail)) == ("cap", "503 more steps ran, and were not logged.")


@pytest.mark.parametrize("ending", [MISS, {"wait": 0}], ids=["fails", "succeeds"])
def test_the_cap_row_appears_only_past_the_cap(fleet, monkeypatch, ending):
    monkeypatch.setattr(steplog, "MAX_ROWS_PER_RUN", 6)
    fleet.add("a")

    logs = [fleet.log(fleet.run_steps(rounds(steps - 3), ending)) for steps in (5, 6, 7)]

    assert [(len(log), log[-1].result == "cap") for log in logs] == [(5, False), (6, False), (7, True)]
    assert [[row.result for row in log].count("miss") for log in logs] == [ending is MISS] * 3


def log_of_five_steps(writer, run):
    log = steplog.RunLog(run, writer)
    results = ["ok"] * 4 + ["miss"]
    rows = [log.write(log.begin(), Wait(seconds=0), str(n), result, verbatim("")) for n, result in enumerate(results)]
    return log, rows[-1]


def test_a_full_queue_holds_up_no_run_counts_what_it_drops_and_keeps_the_failure(transactional_db, monkeypatch):
    monkeypatch.setattr(steplog, "QUEUE_SIZE", 2)
    writer, run = steplog.Writer(), Bench("one").take("one")
    log, failure = log_of_five_steps(writer, run)
    outcome = finishing.Outcome(Run.Status.FAILED, failure=Failure(Missed(verbatim("")), "4"))
    outcome.failure.unlogged_row = failure

    execution.record_outcomes([execution.EndedRun(run, outcome, log)], writer)

    assert list(StepRecord.objects.order_by("position").values_list("path", flat=True)) == ["0", "1", "4"]
    assert Run.objects.get().dropped_rows == 2


@pytest.mark.parametrize("error", [DataError, UnicodeError])
def test_rows_that_can_not_be_stored_are_counted_and_cost_neither_the_failure_nor_the_writer(fleet, monkeypatch, error):
    fleet.add("a")
    broken, call = threading.Event(), steplog.executor.call

    def refusing(work, /, *args, **kwargs):
        if broken.is_set() and work is steplog.save:
            raise error
        return call(work, *args, **kwargs)

    monkeypatch.setattr(steplog.executor, "call", refusing)
    broken.set()
    run = fleet.run_steps(rounds(2), MISS)
    assert (run.dropped_rows, [row.path for row in fleet.log(run)]) == (4, ["3"])

    broken.clear()
    assert len(fleet.log(fleet.run_steps(rounds(2), MISS))) == 5


def test_a_huge_or_broken_text_from_a_screen_is_cut_to_fit(db):
    assert str(steplog.fit_to_store(verbatim("\ud83d" + "长" * 10_000))) == "?" + "长" * 499
