import psutil
import pytest

from core.access.actors import Actor, Forbidden, acting_as
from core.models import AuditEntry, Route
from core.phrases import NotFound, UserError
from core.secrets import vault
from dedup.models import LedgerEntry, State
from devices import reservations
from devices.models import Lease
from devices.screen.selectors import Selector
from editor.inspector import snapshots
from editor.models import Trial
from editor.trials import trying
from jobs.models import Run, SeenIdentity, StepRecord
from jobs.progress.board import Board
from notify.models import InboxItem
from simulator import faults
from tests.support.fleet import OPEN, check_in_job
from tests.support.waiting import wait_until

BLOCK, COMMIT = "3.1", "3.1.6"


@pytest.fixture
def phone(fleet):
    phone = fleet.add("10001", "10002")
    phone.open("home")
    return phone


def tried(phone, data, **options):
    return trying.wait(trying.start(phone.device, data, **options))


def results(trial):
    return [(row["path"], row["result"]) for row in trial.to_data()["steps"]]


def test_a_try_returns_each_result_and_the_variables_and_leaves_no_run(phone):
    steps = [OPEN, {"read_el": {"id": "account_id", "as": "who"}}, {"click_el": {"id": "nothing"}}, {"wait": 0}]

    trial = trying.wait(trying.start_steps(phone.device, steps))

    assert (trial.status, trial.path, trial.variables) == ("failed", "3", {"who": "ID: 10001"})
    assert results(trial) == [("1", "ok"), ("2", "ok"), ("3", "miss")]
    assert not (Run.objects.exists() or StepRecord.objects.exists() or Lease.objects.exists())
    assert phone.device.reservation
    assert AuditEntry.objects.latest("pk").after["steps"][2] == "3 click_el id=nothing"


@pytest.mark.parametrize("saved", [True, False])
@pytest.mark.parametrize("spelling", ["once", "if_el"])
def test_passing_a_commit_step_asks_first_and_the_job_s_run_does_not_repeat_it(fleet, phone, saved, spelling):
    data = check_in_job(spelling=spelling)
    job = fleet.load(data) if saved else None

    with pytest.raises(trying.NeedsConfirmation):
        trying.start(phone.device, data, job=job)
    assert not Trial.objects.exists()
    assert tried(phone, data, job=job, confirmed=True).status == "success"

    job = job or fleet.load(data)
    assert not Board(job).runs.exists()
    assert not SeenIdentity.objects.exists()
    reservations.release(phone.device)
    fleet.run(job)
    assert fleet.actions == {"10001": 1, "10002": 1}


def test_a_try_that_starts_inside_a_renamed_block_of_a_draft_claims_in_the_job_s_ledger(fleet, phone):
    job, draft = fleet.load(check_in_job()), check_in_job(name="Renamed")
    draft["steps"][2]["for_each"]["steps"][0]["once"]["name"] = "new name"
    options = {"job": job, "path": COMMIT, "only": True, "confirmed": True}

    with pytest.raises(trying.NeedsVariables) as refusal:
        trying.start(phone.device, draft, **options)
    first, second = (tried(phone, draft, variables={"account": "10001"}, **options) for _ in range(2))

    assert refusal.value.names == ["account"]
    assert results(first) == [(COMMIT, "ok"), (BLOCK, "ok"), ("3", "ok")]
    assert (BLOCK, "skip") in results(second)
    reservations.release(phone.device)
    fleet.run(job)
    assert fleet.actions == {"10001": 1, "10002": 1}


def test_a_step_before_the_commit_is_tried_without_a_question_or_a_claim(phone):
    trial = tried(phone, check_in_job(), path="3.1.2", only=True)

    assert trial.status == "success"
    assert [event.name for event in phone.events if event.kind == "tap"] == ["switch_account"]
    assert not LedgerEntry.objects.exists()


def test_from_here_on_leaves_out_the_other_branch_and_goes_on_after_it(phone):
    branch = {"if_el": {"id": "nothing", "then": [{"wait": 0}, {"wait": 0}], "else": [{"wait": 0}]}}

    trial = tried(phone, {"steps": [{"wait": 0}, branch, {"wait": 0}], "finally": [{"wait": 0}]}, path="2.2")

    assert [path for path, _ in results(trial)] == ["2.2", "2", "3"]


def test_an_unsaved_roster_is_an_allow_list(fleet, phone):
    tried(phone, check_in_job(roster=["10002"]), confirmed=True)

    assert fleet.actions == {"10002": 1}


def test_there_is_no_way_round_the_ledger(fleet, phone):
    job, tap = fleet.load(check_in_job()), {"click_el": {"id": "checkin"}}
    action = {"name": "Tap", "steps": [{"click_el": {"id": "checkin", "commit": True}}]}

    with pytest.raises(UserError, match="once for each account"):
        trying.start_steps(phone.device, [tap], job=job, confirmed=True)
    with pytest.raises(UserError, match="needs a job's ledger"):
        trying.start_steps(phone.device, [{"once": {"steps": [tap]}}], confirmed=True)
    with pytest.raises(UserError, match="needs a job's ledger"):
        trying.start(phone.device, action, is_action=True, confirmed=True)
    with pytest.raises(UserError, match="is a copy"):
        trying.start(phone.device, check_in_job(name="Copy", key="copy"), confirmed=True)


def test_a_lost_reply_leaves_a_doubt_that_the_pages_can_show(fleet, phone, admin_client):
    data = check_in_job(verify=False)
    job = fleet.load(data)
    phone.on_next_tap("checkin", faults.LOSE_REPLY)

    tried(phone, data, job=job, path=COMMIT, only=True, variables={"account": "10001"}, confirmed=True)

    entry = LedgerEntry.objects.get()
    assert (entry.state, InboxItem.objects.count(), Run.objects.count()) == (State.IN_DOUBT, 1, 0)
    for url in (job.get_absolute_url(), f"/admin/dedup/ledgerentry/{entry.pk}/change/"):
        assert "10001" in admin_client.get(url).text


def test_stop_ends_a_wait_and_opens_the_claim_again(phone):
    data = {"name": "Slow", "steps": [{"once": {"steps": [{"wait": 300}, {"click_el": {"id": "checkin"}}]}}]}
    trial = trying.start(phone.device, data, confirmed=True)
    wait_until(lambda: trying.find(trial.pk).path == "1.1", "the wait")

    trying.stop(trial)

    assert trying.wait(trial).status == "stopped"
    assert LedgerEntry.objects.get().state == State.OPEN


def test_a_try_from_another_process_whose_worker_is_killed_after_the_tap_is_not_repeated(farm):
    (phone,) = farm.add(["10001"])
    job = {"name": "Once", "steps": [OPEN, {"once": {"steps": [{"click_el": {"id": "checkin"}}]}}]}
    phone.on_next_tap("checkin", faults.after(psutil.Process(farm.site.serve().worker_pid()).kill))

    farm.site.python(
        "from devices import reservations; from devices.models import Device; from editor.trials import trying\n"
        f"trial = trying.wait(trying.start(Device.objects.get(), {job!r}, confirmed=True))\n"
        "assert trial.status == 'interrupted', trial.to_data()\n"
        "reservations.release(trial.device)"
    )
    farm.load(job)
    farm.run()
    farm.settle()

    assert farm.actions == {"10001": 1}
    assert len(farm.progress()["in_doubt"]) == 1
    wait_until(lambda: farm.site.sql("SELECT quiet_from FROM dedup_ledgerentry")[0][0], "the sender to be known dead")


def test_an_action_is_tried_with_its_parameters(phone):
    steps = [{"input_text": {"id": "note", "value": "${greeting} ${who}"}}]
    action = {"name": "Greet", "parameters": {"greeting": "Hello", "who": None}, "steps": steps}

    with pytest.raises(trying.NeedsVariables, match="who"):
        trying.start(phone.device, action, is_action=True)
    tried(phone, action, is_action=True, variables={"who": "小明"})

    assert phone.app.note.text == "Hello 小明"


def test_permissions_reservations_and_tries_are_each_person_s_own(fleet, phone):
    theirs = trying.wait(trying.start_steps(phone.device, [{"wait": 0}]))

    with acting_as(Actor("li", Route.PANEL, has_perm=lambda name: name != "jobs.use_shell")):
        with pytest.raises(Forbidden, match="use_shell"):
            trying.start_steps(phone.device, [{"shell": "id"}])
        with pytest.raises(UserError, match="Reserved by system"):
            trying.start_steps(phone.device, [{"wait": 0}])
        with pytest.raises(NotFound):
            trying.find(theirs.pk)


def test_a_snapshot_has_the_picture_and_the_elements_as_the_screen_is_turned_and_no_secret(phone):
    vault.store("token", "very-secret-text")
    steps = [{"input_text": {"id": "note", "value": "${secret.token}"}}, {"read_el": {"id": "note", "as": "note"}}]
    trial = trying.wait(trying.start_steps(phone.device, steps))
    upright = snapshots.take(phone.device)
    phone.display.rotation = 1

    turned = snapshots.take(phone.device)

    assert trial.status == "success"
    assert upright.screen.find(Selector(id="checkin"))
    assert "very-secret-text" not in upright.screen.xml + str(trial.to_data())
    assert turned.size == upright.size[::-1]
