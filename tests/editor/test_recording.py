"""What is recorded or tried while a job is built is not repeated by the job."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from devices.models import Device
from editor.trials import trying
from jobs.models import Job
from jobs.progress import decisions
from jobs.publishing import actions, saving
from jobs.spec import document
from tests.jobs.test_exactly_once import statuses
from tests.jobs.test_visits import job_of, visit
from tests.support.fleet import OPEN, check_in_job

SESSION = "a" * 32
TAP = {"click_el": {"id": "checkin"}}
SHOWN = {"id": "account_id", "pattern": r"\d+"}


def job_file(commit=TAP, name="Built", **block):
    return {"name": name, "steps": [OPEN, {"once": {"identity": SHOWN, "steps": [commit], **block}}]}


@pytest.fixture
def phone(fleet):
    phone = fleet.add("10001", "10002")
    phone.open("home")
    return phone


@pytest.fixture
def save(admin_client):
    def save(data, **fields):
        fields = {
            "verb": "save",
            "session": SESSION,
            "file": SimpleUploadedFile("job", json.dumps(data).encode()),
        } | fields
        return admin_client.post(reverse("admin:jobs_job_add"), fields).json()

    return save


def record(phone, *steps, **options):
    trial = trying.wait(trying.start_steps(phone.device, list(steps), session=SESSION, **options))
    assert trial.status == "success"
    Device.objects.update(reserved_until=None)


def test_a_recorded_check_in_is_not_repeated_by_the_job_that_is_made_of_it(fleet, phone, save):
    record(phone, TAP, {"wait_el": {"text": "Checked in today"}})

    save(check_in_job())
    fleet.run(job := Job.objects.get())

    assert (fleet.actions, statuses(job)) == ({"10001": 1, "10002": 1}, {"done": ["10001", "10002"]})


def test_each_recorded_tap_counts_in_its_own_chore_of_a_visit(fleet, phone, save):
    water, collect = ({"click_el": {"id": button}} for button in ("water", "collect"))
    for step in (water, water, collect, collect):
        record(phone, step)
    chores = [
        {"once": {"name": "water", "times": 3, "steps": [water]}},
        {"once": {"name": "collect", "dedup": {"cooldown": "8h"}, "steps": [collect]}},
    ]

    save(job_of(visit(*chores)))
    fleet.run(fleet.load(job_of(visit(*chores), description="Saved again")))

    done = {("10001", "water"): 3, ("10002", "water"): 3, ("10001", "collect"): 2, ("10002", "collect"): 1}
    assert fleet.world.backend.chores == done
    assert Job.objects.get().ledger.filter(state="done").count() == 9


def test_a_step_that_becomes_the_commit_of_a_saved_job_is_entered_once(fleet, phone):
    job = fleet.load({"name": "Built", "steps": [OPEN]})
    record(phone, TAP, job=job)

    fleet.load(job_file({"click_el": {"text": "Check in"}}))
    job.refresh_from_db()
    assert statuses(job) == {"done": ["10001"]}

    decisions.forget(job, "10001")
    saving.save(document.from_data(job_file()))
    assert not job.ledger.filter(state="done").exists()


@pytest.mark.parametrize("job_first", [True, False])
def test_what_is_recorded_in_an_action_counts_for_the_jobs_that_call_it(fleet, phone, admin_client, job_first):
    mark = {"click_el": {"id": "note", "commit": True}}
    action = actions.save(document.from_data({"name": "Act", "steps": [mark]})).action
    if job_first:
        fleet.load(job_file({"call": {"action": "Act"}}))
    record(phone, TAP)

    edited = json.dumps({"name": "Act", "steps": [{"click_el": {"id": "checkin", "commit": True}}]}).encode()
    fields = {"verb": "save", "session": SESSION, "version": 1, "file": SimpleUploadedFile("action", edited)}
    assert admin_client.post(action.get_absolute_url(), fields).json()["go"]
    fleet.run(job := Job.objects.get() if job_first else fleet.load(job_file({"call": {"action": "Act"}})))

    assert (fleet.actions, statuses(job)) == ({"10001": 1}, {"done": ["10001"]})


def test_a_tried_commit_follows_a_job_that_is_renamed_before_it_is_saved(phone, save):
    trying.wait(trying.start(phone.device, job_file(name="First"), confirmed=True, session=SESSION))

    save(job_file(name="Second"))

    assert statuses(Job.objects.get()) == {"done": ["10001"]}


@pytest.mark.parametrize(("step", "block"), [({"press_key": "enter"}, {}), (TAP, {"verify": {"text": "Never"}})])
def test_what_was_not_seen_to_work_is_in_doubt(phone, save, step, block):
    record(phone, step)

    save(job_file(step, **block))

    assert statuses(Job.objects.get()) == {"in_doubt": ["10001"]}


def test_other_taps_and_other_sessions_mark_nobody(phone, save):
    record(phone, TAP, {"click_el": {"id": "note"}})

    save(job_file(), session="b" * 32)
    save(job_file({"click_el": {"id": "open_feed"}}, name="Other"), allow_copy="on")

    assert [job.ledger.count() for job in Job.objects.all()] == [0, 0]


def test_saving_asks_when_the_screens_do_not_show_who_acted(phone, save):
    record(phone, TAP)
    data = job_file(identity={"id": "elsewhere"})

    question = save(data)["question"]

    assert "could act again" in question["text"]
    assert not Job.objects.exists()
    assert save(data, **question["fields"])["go"]


def test_tapping_a_saved_job_s_commit_by_another_selector_is_entered_at_once(fleet, phone):
    job = fleet.load(job_file())

    record(phone, {"click_el": {"text": "Check in"}}, job=job)

    assert statuses(job) == {"done": ["10001"]}
