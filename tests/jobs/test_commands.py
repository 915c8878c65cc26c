import io
import json

import pytest
from django.core.management import CommandError, call_command

from dedup.models import LedgerEntry
from jobs.models import Job, Run
from tests.jobs.bench import Bench
from tests.support.fleet import EXAMPLE, OPEN, check_in_job, load

pytestmark = pytest.mark.usefixtures("db")
NAME = "Daily check-in"


def command(*words):
    call_command(*map(str, words), stdout=(output := io.StringIO()), stderr=io.StringIO())
    return output.getvalue()


def as_json(*words):
    return json.loads(command(*words, "--json"))


@pytest.fixture
def answer(monkeypatch):
    def on_a_terminal(text):
        monkeypatch.setattr("sys.stdin", terminal := io.StringIO(text))
        terminal.isatty = lambda: True

    return on_a_terminal


def test_check_saves_nothing_and_loading_twice_changes_nothing():
    assert as_json("job", "check", EXAMPLE) == {"name": NAME, "steps": 10, "warnings": []}
    assert as_json("job", "list") == []

    assert command("job", "load", EXAMPLE) == f"Saved {NAME} as revision 1.\n"
    assert command("job", "load", EXAMPLE) == f"{NAME} is unchanged.\n"
    assert [(job["key"], job["revision"]) for job in as_json("job", "list")] == [("daily-check-in", 1)]


@pytest.mark.parametrize("form", [[], ["--json"]], ids=["yaml", "json"])
def test_a_dump_loads_unchanged(tmp_path, form):
    # Phones put marks of direction round numbers, and people copy them into selectors.
    load(check_in_job(roster=["007", "No", "\u202a+86 138\u202c"], description="第一行\n\u2028第二行\x1b"))
    (file := tmp_path / "job").write_text(command("job", "dump", "daily-check-in", *form), encoding="utf-8")

    assert command("job", "load", file) == f"{NAME} is unchanged.\n"


def test_a_copy_is_refused_to_a_script_and_asked_about_on_a_terminal(tmp_path, answer):
    load(check_in_job())
    (file := tmp_path / "copy.json").write_text(json.dumps(check_in_job(name="Copy", key="copy")))

    with pytest.raises(CommandError, match="--copy"):
        command("job", "load", file)
    answer("y\n")
    assert as_json("job", "load", file)["created"]


def test_progress_gives_a_list_for_each_standing():
    Bench("one", roster=["a", "b", "c", "d"]).work("one", done=["a"], doubted=["b"])
    command("job", "excuse", NAME, "d")

    progress = as_json("job", "progress", NAME)

    assert [progress[key] for key in ("done", "working", "in_doubt", "missing")] == [["a"], [], ["b"], ["c"]]
    assert "1 done, 0 working, 1 in doubt, 1 missing." in (text := command("job", "progress", NAME))
    assert "No phone has shown this account yet." in text


def test_run_stop_and_runs():
    Bench("one", "two")

    (queued,) = as_json("job", "run", NAME, "--device", "two")["runs"]
    assert as_json("job", "stop", NAME) == {"stopped": 1}

    (run,) = as_json("runs", "--job", NAME)
    assert [run[key] for key in ("id", "device", "attempt", "status")] == [queued["id"], "two", 1, "stopped"]
    assert (as_json("runs", "--status", "failed"), "stopped" in command("runs")) == ([], True)


def test_wait_succeeds_only_when_the_job_is_complete_and_says_why_a_phone_failed(fleet):
    fleet.add("a", name="good"), fleet.add("b", "out", name="bad", signed_out=["out"])
    load(check_in_job())

    reason = r"(?s)^bad: Failed\. The page was “Sign in”\. Step 3\.1\.4: .*Missing: out\."
    with pytest.raises(CommandError, match=reason) as failure:
        command("job", "run", NAME, "--wait")
    command("job", "retire", NAME, "out")
    reply = as_json("job", "run", NAME, "--wait")

    assert (failure.value.returncode, reply["complete"], reply["done"]) == (1, True, ["a", "b"])
    first = as_json("steps", reply["runs"][0]["id"])[0]
    assert [first[key] for key in ("path", "type", "result", "detail")] == ["1", "open_app", "ok", ""]
    assert isinstance(first["duration_ms"], int)


def test_wait_follows_retries_and_fails_if_someone_is_missing_though_every_run_succeeded(fleet):
    fleet.add("a")
    load({"name": "Retried", "retry": {"max_attempts": 2, "delay": 0}, "steps": [OPEN, {"wait_el": {"id": "absent"}}]})
    load(check_in_job(roster=["a", "elsewhere"]))

    with pytest.raises(CommandError, match="Failed"):
        command("job", "run", "Retried", "--wait")
    assert [run["attempt"] for run in as_json("runs")] == [2, 1]
    with pytest.raises(CommandError, match=r"^The job is not complete\. Missing: elsewhere\."):
        command("job", "run", NAME, "--wait")


def test_wait_does_not_hang_with_no_worker(monkeypatch):
    monkeypatch.setattr("jobs.scheduling.waiting.NO_WORKER_SECONDS", 0.1)
    Bench("one").worker.delete()

    with pytest.raises(CommandError, match="No worker is running"):
        command("job", "run", NAME, "--wait")
    assert Run.objects.get().status == "queued"


def test_the_ledger_is_listed_confirmed_forgotten_and_cleared():
    Bench("one").work("one", done=["007", "7"], doubted=["b"])

    assert as_json("ledger", "forget", NAME, "007") == {"forgotten": 1}
    assert [(e["identity"], e["state"]) for e in as_json("ledger", "list")] == [("b", "in_doubt"), ("7", "done")]
    assert as_json("ledger", "confirm", NAME, "b") == {"confirmed": 1}
    assert as_json("ledger", "clear", NAME) == {"forgotten": 2}
    assert command("ledger", "list", "--job", NAME) == "No entries.\n"


@pytest.mark.parametrize("typed", ["n\n", "\n", ""], ids=["no", "enter", "end of input"])
@pytest.mark.parametrize("words", [["clear", NAME], ["forget", NAME, "a"]], ids=["clear", "forget"])
def test_on_a_terminal_nothing_is_forgotten_without_a_yes(answer, words, typed):
    Bench("one").work("one", done=["a"])
    answer(typed)

    with pytest.raises(CommandError, match="Nothing was changed"):
        command("ledger", *words)
    assert LedgerEntry.objects.get().state == "done"


def test_an_archived_job_leaves_the_list_and_comes_back_with_its_ledger():
    Bench("one").work("one", done=["a"])

    command("job", "archive", NAME)
    assert as_json("job", "list") == []
    command("job", "enable", NAME)

    assert (Job.objects.get().enabled, as_json("job", "progress", NAME)["done"]) == (True, ["a"])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["job", "run", "Daily"], f"There is no job named “Daily”. Jobs: {NAME}."),
        (["job", "run", NAME], "has no enabled phone to run on"),
        (["job", "run", NAME, "--device", "gone"], "No phone has the name or address “gone”."),
        (["job", "load", "absent.yaml"], "Can't read absent.yaml"),
        (["job", "check", EXAMPLE.parent], "Can't read"),
        (["job", "expect", NAME, "a"], "neither excused nor retired"),
        (["ledger", "forget", NAME, "a"], "“a” is neither done nor in doubt"),
        (["ledger", "forget", NAME, " "], "The identity is empty."),
        (["ledger", "confirm", NAME, "a"], "“a” is not in doubt."),
        (["runs", "--job", "Daily"], "There is no job named"),
        (["steps", "7"], "There is no run 7."),
        (["steps", "9" * 30], "not a positive whole number"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(words, expected):
    load(check_in_job())

    with pytest.raises(CommandError) as error:
        command(*words)

    assert expected in str(error.value)


def test_from_a_shell_a_refused_file_is_a_message_on_standard_error_and_a_failing_exit(site, tmp_path):
    (file := tmp_path / "bad.yaml").write_text("name: A\nsteps:\n  - wiat: 1\n")

    result = site.command("job", "load", str(file), "--json", check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert "line 3, step 1, wiat: Unknown step “wiat”. Did you mean “wait”?" in result.stderr
    assert "Traceback" not in result.stderr
