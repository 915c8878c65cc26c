import pytest

from core.access.actors import Actor, acting_as
from core.models import Route
from dedup.claims import Claim, Holder, Scope
from jobs.models import Draft, Job
from jobs.progress.board import Board
from jobs.publishing import revisions, saving, step_defaults
from jobs.spec import document
from tests.support.fleet import OPEN, load

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def block(name, button="checkin"):
    return {"once": {"name": name, "identity": "a", "steps": [{"click_el": {"id": button}}]}}


def file(*steps, **settings):
    return document.from_data({"name": "Job", "steps": [OPEN, *steps], **settings})


def finish(job, name):
    claim = Claim(Scope(job.key, job.published.ledger_names[name], "a", job.period()), Holder(1, job.name, 1, "phone"))
    claim.take()
    claim.begin_acting()
    claim.finish()


def done_blocks(job):
    return {line.block for line in Board(job).lines if line.status == "done"}


def test_a_draft_runs_only_once_published_and_repeats_nobody(fleet):
    fleet.add("a")
    job = saving.save(file(block("first"))).job
    with acting_as(Actor("writer", Route.PANEL)):
        draft, _warnings = revisions.save_draft(job, file(block("second"), dedup="week"))
    assert "+    name: second" in revisions.diff(job.published, draft)
    assert fleet.run(job)[0].revision.number == 1

    with acting_as(Actor("chief", Route.PANEL)):
        job = revisions.publish(job).job
    assert fleet.run(job)[0].revision.number == 2
    assert (job.published.author, str(job.published.note)) == ("chief", "From a draft by writer.")
    assert fleet.run(revisions.roll_back(job, 1).job)[0].revision.number == 3

    assert fleet.actions == {"a": 1}
    assert not Draft.objects.exists()


def test_a_stale_editor_overwrites_nothing():
    job = saving.save(file()).job
    revisions.save_draft(job, file({"wait": 1}), version=0)
    with pytest.raises(saving.Stale):
        revisions.save_draft(job, file({"wait": 2}), version=0)
    saving.save(file({"wait": 3}), job=job, based_on=1)

    for stale in (
        lambda: saving.save(file({"wait": 4}), job=job, based_on=1),
        lambda: revisions.publish(job),
        lambda: revisions.roll_back(job, 1, based_on=1),
    ):
        with pytest.raises(saving.Stale, match="revision 2"):
            stale()

    assert revisions.publish(job, overwrite=True).job.spec.steps[1].seconds == 1


def test_a_revision_that_a_default_brought_about_makes_no_editor_stale():
    job = saving.save(file()).job
    step_defaults.set_for("open_app", {"timeout": 5})

    assert saving.save(file({"wait": 1}), job=job, based_on=1).job.published.number == 3


@pytest.mark.parametrize(
    "way_back", [lambda job: revisions.roll_back(job, 1), lambda job: saving.save(file(block("x")))]
)
def test_going_back_to_an_old_block_keeps_whoever_is_done_in_its_successor(way_back):
    saving.save(file(block("x")))
    job = saving.save(file(block("y", "other"))).job
    finish(job, "y")

    assert done_blocks(way_back(job).job) == {"x"}


def test_a_roll_back_finds_a_block_whose_name_has_passed_to_another():
    finish(saving.save(file(block("x"))).job, "x")
    saving.save(file(block("y")))
    job = saving.save(file(block("y"), block("x", "other"))).job
    assert done_blocks(job) == {"y"}

    assert done_blocks(revisions.roll_back(job, 1).job) == {"x"}


def test_a_roll_back_and_a_change_of_pacing_leave_the_roster_alone():
    saving.save(file(block("x")))
    job = load(file(block("x"), roster=["a", "b"]).data)

    revisions.roll_back(job, 1)
    revisions.set_pacing(job, {"gap": "5m", "hours": "9:00-12:00，22:00-24:00", "priority": ""})

    dumped = saving.dump(Job.objects.get())
    assert dumped["roster"] == ["a", "b"]
    assert dumped["pacing"] == {"gap": "5m", "hours": ["09:00-12:00", "22:00-00:00"]}
