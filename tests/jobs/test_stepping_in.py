"""Pausing all jobs, running one next or with parameters, `ask`, and rehearsals."""

import json
import time
from datetime import UTC, datetime
from functools import partial
from io import StringIO
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command

from assistant import tools
from assistant.agent import conversations
from backup.models import Restore
from core import clock
from core.access.actors import Actor, Forbidden, acting_as
from core.models import AuditEntry, Route
from core.phrases import UserError
from dedup.models import LedgerEntry
from devices import reservations
from devices.models import Lease
from devices.screen.dump import Screen
from devices.tasks import device_tasks
from devices.wall import control
from editor.models import Trial
from editor.trials import rehearsing
from jobs.models import Run, SeenIdentity
from jobs.progress.board import Board
from jobs.publishing import revisions
from jobs.runner import finishing, questions
from jobs.runner.context import Context
from jobs.scheduling import parameters, queueing, scheduler, site_pause
from jobs.spec import document
from notify import inbox
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts, claim_runs
from tests.jobs.test_api import Api
from tests.support.fleet import CHECK_IN, OPEN, load, visit
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

TAP = {"click_el": {"id": "checkin"}}
BLIND = {"once": {"name": "check-in", "steps": [TAP]}}
OPERATOR = Actor("operator", Route.PANEL, has_perm=lambda permission: permission != "jobs.use_shell")


def command(*arguments):
    call_command(*arguments, "--json", stdout=(out := StringIO()), stderr=StringIO())
    return json.loads(out.getvalue())


def client_of(client, role):
    user = User.objects.create_user(role, is_staff=True)
    user.groups.add(Group.objects.get(name=role))
    client.force_login(user)
    return client


def job_of(*steps, name="Round", **settings):
    return load({"name": name, "steps": [OPEN, *steps], **settings})


def question():
    return wait_until(InboxItem.objects.filter(kind="ask").open().first, "a question", every=0.02)


def tap_by_hand(phone, element_id):
    elements = Screen.parse(phone.dump()).elements
    width, height = (max(each.bounds[side] for each in elements) for side in (2, 3))
    left, top, right, bottom = next(each.bounds for each in reversed(elements) if each.short_id == element_id)
    gesture = control.Gesture(kind="tap", start=((left + right) / 2 / width, (top + bottom) / 2 / height))
    device_tasks.get_answer(device_tasks.wait(control.send(phone.device, gesture)))


@pytest.fixture
def quick_polls(monkeypatch):
    monkeypatch.setattr("jobs.runner.asker.POLL_SECONDS", 0.02)


# Pause


def test_a_schedule_that_comes_due_in_a_pause_runs_after_resume(db, set_clock):
    set_clock(datetime(2030, 1, 7, 8, 0, tzinfo=clock.zone()))
    bench = Bench("one", schedule={"daily": "09:00"})
    assert command("pause", "--note", "New cables")["paused"]

    set_clock(datetime(2030, 1, 7, 9, 5, tzinfo=clock.zone()))
    scheduler.tick()
    assert (bench.queued, claim_runs(bench.worker), scheduler.keeps_up()) == (["one"], [], True)
    with pytest.raises(UserError, match=r"All jobs are paused.*New cables"):
        queueing.run_now(bench.job)

    assert command("job", "list")[0]["next_run"] is None

    assert command("resume")["resumed"]
    assert len(claim_runs(bench.worker)) == 1
    assert len(alerts("all_paused")) == 2


def test_a_deadline_that_passes_in_a_pause_names_the_pause(db, set_clock):
    set_clock(datetime(2030, 1, 7, 8, 0, tzinfo=clock.zone()))
    Bench("one", schedule={"daily": "09:00"})
    site_pause.pause()
    for day, hour in (7, 10), (8, 1):
        set_clock(datetime(2030, 1, day, hour, tzinfo=clock.zone()))
        scheduler.tick()

    assert "All jobs are paused" in alerts("deadline_missed")[0]


@pytest.mark.parametrize("role", ["Tasks", "Read-only"])
@pytest.mark.parametrize("is_restore", [False, True])
def test_every_role_sees_the_banner_and_no_next_run(db, client, role, is_restore):
    job = Bench("one", schedule={"daily": "09:00"}).job
    if is_restore:
        Restore.objects.create(uid="0" * 32, restored_at=clock.now(), backup_made_at=datetime(2020, 1, 1, tzinfo=UTC))
    else:
        with acting_as(OPERATOR):
            site_pause.pause()
    client_of(client, role)

    for url in ("/admin/", job.get_absolute_url()):
        text = client.get(url).text
        assert ("paused after a restore" if is_restore else "paused, by operator") in text
        assert "Nothing needs you now" not in text and "Next run:" not in text
        assert ('form="ac-resume"' in text) == (role == "Tasks" and not is_restore)
    client.post("/admin/jobs/job/resume/")
    assert site_pause.describe()["paused"] == (role != "Tasks" or is_restore)


def test_a_pause_lets_a_commit_be_verified_and_the_rest_go_on_after_resume(fleet):
    fleet.add("10001", "10002")
    chore = {"once": CHECK_IN["once"] | {"steps": [TAP, {"wait": 0.6}]}}
    job = job_of(visit(chore))
    queueing.run_now(job)
    wait_until(lambda: fleet.actions, "the first tap", every=0.01)
    site_pause.pause()

    wait_until(job.runs.queued().exists, "the run to stop", every=0.02)
    assert not LedgerEntry.objects.exclude(state__in=["done", "open"]).exists() and not Lease.objects.exists()
    site_pause.resume()
    fleet.settle(job)

    assert fleet.actions == {"10001": 1, "10002": 1} and Board(job).complete
    assert list(job.runs.order_by("pk").values_list("trigger", "attempt")) == [("manual", 1), ("resume", 1)]


def test_a_job_with_no_guard_waits_where_it_is_and_repeats_nothing(fleet):
    fleet.add()
    job = job_of(TAP, {"wait": 0.6}, {"press_key": "back"})
    queueing.run_now(job)
    wait_until(lambda: fleet.actions, "the tap", every=0.01)
    site_pause.pause()
    wait_until(lambda: len(fleet.log(job.runs.get())) >= 3, "the wait to end", every=0.05)
    site_pause.resume()
    fleet.settle(job)

    assert (job.runs.get().status, fleet.actions) == ("success", {"10001": 1})


# Run next, and parameters


def test_the_job_that_was_put_next_takes_the_phone_first(db):
    bench = Bench("one", pacing={"priority": 10})
    queueing.run_now(bench.job)
    (late,) = queueing.run_now(other := job_of({"wait": 1}))

    assert [run["id"] for run in command("job", "run", other.name, "--next")["runs"]] == [late.pk]
    assert claim_runs(bench.worker) == [late]


def test_parameters_stay_with_their_start_and_secret_ones_are_hidden(db):
    bench = Bench("one", parameters={"note": "hi", "password": ""}, retry={"max_attempts": 2, "delay": 0})
    started = command("job", "run", bench.job.name, "--param", "note=a=b", "--param", "password=hunter22")
    with pytest.raises(UserError, match="other parameters"):
        queueing.run_now(bench.job, parameters={"note": "else"})
    bench.work("one", miss="1")

    retry = bench.job.runs.queued().get()
    assert started["runs"][0]["parameters"] == {"note": "a=b", "password": "***"}
    assert parameters.reveal(retry) == {"note": "a=b", "password": "hunter22"}
    assert "hunter22" not in str([*Run.objects.values(), *AuditEntry.objects.values()])
    bench.work("one", miss="1")
    queueing.queue(bench.job, {retry.device_id}, Run.Trigger.HANDOVER, expires_at=None)
    assert bench.work("one").parameters == retry.parameters
    assert queueing.run_now(bench.job)[0].parameters == {}


@pytest.mark.parametrize(
    "steps, refusal",
    [
        ([{"shell": "echo ${p}"}], "permission"),
        ([{"set_var": {"as": "q", "value": "${p}"}}, {"shell": "echo ${q}"}], "permission"),
        ([{"once": {"identity": "${p}", "steps": [TAP]}}], "act twice"),
        ([{"once": {"identity": [{"id": "account_id"}, "${p}"], "steps": [TAP]}}], "act twice"),
        ([{"once": {"identity": {"id": "account_id", "pattern": "${p}"}, "steps": [TAP]}}], "act twice"),
        ([visit(current={"id": "${p}"})], "act twice"),
        ([{"wait_el": {"text": "${p}"}}, {"once": {"identity": "${p}", "steps": [TAP]}}], None),
        ([{"once": {"identity": [{"id": "account_id"}, "${p}"], "steps": [{"click_el": {"text": "${p}"}}]}}], None),
    ],
)
def test_a_parameter_is_no_way_round_the_ledger_or_a_permission(db, steps, refusal):
    spec = job_of(*steps, parameters={"p": "1"}).spec
    with acting_as(OPERATOR):
        with pytest.raises(UserError, match="no parameter “other”"):
            parameters.checked(spec, {"other": "2"})
        if refusal:
            with pytest.raises(Forbidden if refusal == "permission" else UserError, match=refusal):
                parameters.checked(spec, {"p": "2"})
        else:
            assert parameters.checked(spec, {"p": "2"}) == {"p": "2"}


def test_a_queued_parameter_does_not_reach_a_shell_step_that_was_added_since(db):
    bench = Bench("one", parameters={"p": "1"})
    with acting_as(OPERATOR):
        (run,) = queueing.run_now(bench.job, parameters={"p": "2"})
    bench.reload(**{"finally": [{"shell": "echo ${p}"}]})

    assert claim_runs(bench.worker) == []
    assert "don't suit the edited job" in str(Run.objects.get(pk=run.pk).reason)


def test_a_script_starts_with_parameters_answers_and_pauses(db):
    bench, api = Bench("one", parameters={"count": "1"}), Api()
    (run,) = api.send(f"/jobs/{bench.job.pk}/runs", {"parameters": {"count": 2}}).json()["runs"]
    assert run["parameters"] == {"count": "2"}
    assert api.send(f"/jobs/{bench.job.pk}/run-next").json()["runs"][0]["goes_first"]

    item_id = questions.open_item(bench.take("one"), None, "Code?", 60, "", takes_answer=True)
    assert api.send(f"/inbox/{item_id}/answer", {"text": "739214"}).json()["choice"] == "continue"
    assert InboxItem.objects.get(pk=item_id).answer.reveal() == "739214"

    assert api.send("/pause").json()["running"] == 1 and api.get("/pause").json()["paused"]
    assert not api.send("/resume").json()["paused"]


# ask


def test_a_typed_code_reaches_the_job_and_no_log(fleet, quick_polls):
    fleet.add()
    ask = {"ask": {"message": "The code for ${who}?", "as": "code"}}
    job = job_of(
        ask,
        {"assert": {"value": "${code}", "equals": "739214"}},
        {"set_var": {"as": "c", "value": "${code}"}},
        parameters={"who": "nobody"},
    )
    queueing.run_now(job, parameters={"who": "Ann"})
    item = question()
    assert item.has_picture and "The code for Ann?" in alerts("ask")[0]

    command("inbox", "answer", str(item.pk), " ７３９214 ")
    fleet.settle(job)

    run = job.runs.get()
    assert run.status == "success" and str(fleet.log(run)[-1].detail) == "c = ***"
    assert not InboxItem.objects.get(pk=item.pk).answer


@pytest.mark.parametrize("chore, state", [(CHECK_IN, "done"), (BLIND, "in_doubt")])
def test_what_a_person_did_by_hand_is_not_done_again(fleet, quick_polls, chore, state):
    phone = fleet.add()
    job = job_of(visit({"once": chore["once"] | {"steps": [{"ask": "Look"}, TAP]}}))
    queueing.run_now(job)
    item = question()
    tap_by_hand(phone, "checkin")
    inbox.settle(item, "continue")
    fleet.settle(job)

    assert (fleet.actions, LedgerEntry.objects.get().state) == ({"10001": 1}, state)


def test_a_hand_over_is_remembered_after_stop(fleet, quick_polls):
    phone = fleet.add()
    job = job_of({"ask": "Look", "when": {"text": "Not checked in yet"}}, BLIND)
    queueing.run_now(job)
    item = question()
    tap_by_hand(phone, "checkin")
    queueing.stop(job)
    fleet.settle(job)
    assert not Lease.objects.exists() and InboxItem.objects.get(pk=item.pk).closed_at

    reservations.release(phone.device)
    fleet.run(job)
    assert (fleet.actions, LedgerEntry.objects.get().state) == ({"10001": 1}, "in_doubt")


def test_a_visit_goes_back_to_its_account_if_the_person_left_it(fleet, quick_polls):
    phone = fleet.add("10001", "10002")
    job = job_of(visit({"ask": "Look", "when": {"text": "Not checked in yet"}}, CHECK_IN))
    queueing.run_now(job)
    item = question()
    for element_id in ("switch_account", "account_row", "checkin"):
        tap_by_hand(phone, element_id)
    assert fleet.actions == {"10002": 1}
    inbox.settle(item, "continue")
    fleet.settle(job)

    assert (job.runs.get().status, fleet.actions) == ("success", {"10001": 1, "10002": 1})


def test_a_question_ends_with_a_pause_and_is_asked_again(fleet, quick_polls):
    fleet.add()
    job = job_of({"ask": "Look"}, BLIND)
    queueing.run_now(job)
    first = question()
    site_pause.pause()
    wait_until(job.runs.queued().exists, "the run to stop", every=0.02)
    with pytest.raises(inbox.AlreadyClosed):
        inbox.answer(first, "")
    site_pause.resume()
    inbox.answer(question(), "")
    fleet.settle(job)

    assert fleet.actions == {"10001": 1}


def test_nobody_answers_in_time(fleet, quick_polls):
    fleet.add()
    run = fleet.run_steps(
        {"ask": {"message": "Look", "timeout": 0.1, "optional": True}}, {"ask": {"message": "Again", "timeout": 0.1}}
    )

    assert str(run.reason) == "Step 3: Nobody answered in time: Again" and not run.step_looks_broken
    assert not InboxItem.objects.filter(kind="ask").open().exists()


def test_the_question_of_a_dead_worker_closes_and_its_phone_stays_with_whoever_holds_it(db):
    bench = Bench("one", on_failure=[{"ask": "Look"}])
    run = bench.take("one")
    item_id = questions.open_item(run, None, "Look", 60, "")
    borrow = partial(Lease.objects.take, run.device_id, worker=bench.worker, purpose=run.lease_purpose)
    assert [borrow(holder=holder) for holder in ("run:0", "task:1", "task:2")] == [False, True, False]

    finishing.interrupt_orphans(bench.worker, set())

    assert not questions.is_open(item_id) and questions.was_handled(run, run.revision.spec.blocks[0].name)
    assert (bench.queued, claim_runs(bench.worker)) == (["one"], [])
    Lease.objects.release(run.device_id, holder="task:1")
    assert len(claim_runs(bench.worker)) == 1


def test_waiting_for_a_person_uses_up_no_other_timeout(fleet, quick_polls, monkeypatch):
    ahead, stand_by = [0], Context.stand_by
    monkeypatch.setattr("core.worker.timeouts.time", SimpleNamespace(monotonic=lambda: time.monotonic() + ahead[0]))

    def wait_an_hour(context, seconds):
        monkeypatch.setattr(context._stop, "wait", lambda seconds: ahead.__setitem__(0, ahead[0] + 3600))
        stand_by(context, seconds)
        inbox.answer(question(), "")

    monkeypatch.setattr(Context, "stand_by", wait_an_hour)
    fleet.add()

    assert fleet.run_steps({"ask": "Look"}, {"wait_el": {"id": "checkin"}}, timeout=600).status == "success"


def test_ask_is_refused_after_a_commit_step(db):
    with pytest.raises(UserError, match="can't come between a commit step"):
        job_of({"once": {"steps": [TAP, {"ask": "Look"}]}})


# Rehearsals


def test_a_rehearsal_goes_to_each_accounts_commit_and_changes_nothing(fleet, admin_client):
    phone = fleet.add("10001", "10002")
    job = job_of(visit())
    water = {"once": {"name": "water", "steps": [{"click_el": {"id": "gone"}}]}}
    revisions.save_draft(job, document.from_data({"name": "Round", "steps": [OPEN, visit(CHECK_IN, water)]}))

    reply = admin_client.post(f"/admin/jobs/job/{job.pk}/rehearse/", {"phone": phone.device.pk, "version": "draft"})
    trial = rehearsing.wait(Trial.objects.get())

    assert "id=gone" in str(trial.reason), trial.reason
    assert [(row["account"], row["chore"], row["result"]) for row in trial.rehearsed] == [
        (account, *chore)
        for account in ("10001", "10002")
        for chore in (("check-in", "would_send"), ("water", "failed"))
    ]
    assert "Not sent. Tap" in admin_client.get(reply.url).text
    assert not (fleet.actions or LedgerEntry.objects.exists() or SeenIdentity.objects.exists() or Run.objects.exists())
    assert command("rehearse", "Round", "--device", str(phone.device))["status"] == "success"
    with pytest.raises(UserError, match="would really do everything"):
        rehearsing.start(job_of({"press_key": "enter"}, name="Bare"), phone.device)


# MCP


def test_a_model_pauses_and_starts_jobs_through_the_same_verbs(db):
    bench, over_mcp = Bench("one", parameters={"count": "1"}), conversations.create("", over_mcp=True)

    def call(name, **arguments):
        return json.loads(tools.call(over_mcp, name, json.dumps(arguments)).text)

    (run_id,) = call("run_job_with", job=bench.job.name, first=True, values={"count": 2})["runs"]
    assert Run.objects.get(pk=run_id).parameters == {"count": "2"}
    item_id = questions.open_item(bench.take("one"), None, "Code?", 60, "")
    assert [item["id"] for item in call("answer_question")] == [item_id]
    assert call("answer_question", item_id=item_id, give_up=True)["choice"] == "give_up"
    assert call("pause_jobs", paused=True)["paused"]
