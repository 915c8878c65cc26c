import pytest

from devices.models import Device, Group
from jobs.models import Job
from jobs.publishing import saving
from jobs.publishing.copies import LooksLikeCopy
from jobs.spec import document
from jobs.spec.errors import InvalidJob
from tests.jobs.bench import Bench
from tests.support.fleet import check_in_job, load

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]


def block(name, button):
    return {"once": {"name": name, "identity": {"id": "me"}, "steps": [{"click_el": {"id": button}}]}}


def done_by_block(bench):
    return {line.block: line.name for line in bench.board.lines if line.status == "done"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "target:\n  groups:\n    - Shop\n    - Ofice",
            "line 6, target.groups: There is no group named “Ofice”. Groups: Office.",
        ),
        ("target: {devices: [gone]}", "line 3, target.devices: No phone has the name or address “gone”."),
        ("  - input_text: {id: a, value: '${secret.pin}'}", "line 3, step 1: There is no secret named pin."),
    ],
)
def test_what_a_job_names_must_exist(text, expected):
    Group.objects.bulk_create([Group(name="Shop"), Group(name="Office")])
    steps = "steps:" if text.startswith(" ") else "steps: [wait: 1]"

    with pytest.raises(InvalidJob) as refusal:
        load(f"name: A\n{steps}\n{text}")

    assert ([*map(str, refusal.value.errors)], Job.objects.count()) == ([expected], 0)


def test_a_time_that_has_passed_is_warned_of():
    checked = saving.check(document.read("name: A\nsteps: [wait: 1]\nschedule: {at: 2020-01-01 09:00}"))

    assert "This time has passed" in str(checked.warnings[0])


def test_only_a_change_makes_a_revision_and_a_run_keeps_the_one_that_it_started_with():
    bench = Bench("one")
    run = bench.take("one")

    assert bench.reload().revision.number == 1
    assert bench.reload(description="Edited").revision.number == 2
    assert bench.end(run).revision.number == 1


def test_a_renamed_group_or_phone_stays_a_target_and_is_dumped_by_its_new_name():
    Device.objects.create(name="one", serial="1").groups.add(Group.objects.create(name="Shop"))
    Device.objects.create(name="two", serial="2"), Device.objects.create(name="three", serial="3")
    job = load(check_in_job(target={"groups": "Shop", "devices": "two"}))

    Group.objects.update(name="Store"), Device.objects.filter(name="two").update(name="second")

    assert sorted(map(str, job.targets())) == ["one", "second"]
    assert saving.dump(job)["target"] == {"groups": ["Store"], "devices": ["second"]}


def test_a_file_with_no_key_finds_its_job_by_its_first_name():
    first = load({"name": "First", "steps": [block("", "a")]})
    load({"name": "Second", "key": "First", "steps": [block("", "a")]})

    assert load({"name": "First", "steps": [block("", "a")]}) == first


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"key": "new"}, "The key can't change"), ({"name": "Other"}, "Another job has this name")],
)
def test_a_job_keeps_its_key_and_takes_nobodys_name(settings, expected):
    job = load(check_in_job())
    load({"name": "Other", "steps": [{"wait": 1}]})

    with pytest.raises(InvalidJob, match=expected):
        saving.save(document.from_data(check_in_job(**settings)), job=job)


def test_a_copy_under_a_new_key_is_asked_about_even_if_the_original_is_archived():
    saving.set_state(load(check_in_job()), enabled=False, archived=True)
    copy = check_in_job(name="Copy", key="copy", dedup="week")

    with pytest.raises(LooksLikeCopy, match="key: daily-check-in"):
        load(copy)
    assert Job.objects.count() == 1
    assert load(copy, allow_copy=True).key == "copy"


def test_a_copy_for_other_accounts_is_not_asked_about():
    load(check_in_job(roster=["a", "b"]))

    assert load(check_in_job(name="Team 2", key="2", roster=["c"])).key == "2"
    with pytest.raises(LooksLikeCopy):
        load(check_in_job(name="Team 3", key="3", roster=["b", "d"]))


@pytest.fixture
def two_blocks():
    bench = Bench("one", steps=[block("like", "heart"), block("save", "star")])
    bench.work("one", done=["a"], block=0), bench.work("one", done=["b"], block=1)
    return bench


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([("save", "star"), ("like", "heart")], {"like": "a", "save": "b"}),
        ([("x", "star"), ("y", "heart")], {"y": "a", "x": "b"}),
        ([("like", "thumb"), ("save", "pin")], {"like": "a", "save": "b"}),
        ([("like", "heart"), ("x", "pin")], {"like": "a", "x": "b"}),
        ([("new", "plus"), ("like", "heart"), ("save", "star")], {"like": "a", "save": "b"}),
        ([("like", "plus"), ("x", "heart"), ("save", "star")], {"x": "a", "save": "b"}),
        ([("save", "heart"), ("like", "star")], {"save": "a", "like": "b"}),
    ],
    ids=["reorder", "rename", "change", "replace one", "add", "give its name to a new one", "swap names"],
)
def test_each_block_keeps_its_accounts_through_an_edit(two_blocks, blocks, expected):
    two_blocks.reload(steps=[block(*each) for each in blocks])

    assert done_by_block(two_blocks) == expected


def test_a_block_that_is_taken_out_and_put_back_keeps_its_accounts(two_blocks):
    two_blocks.reload(steps=[block("like", "heart")])
    two_blocks.reload(steps=[block("like", "heart"), block("save", "star")])

    assert done_by_block(two_blocks) == {"like": "a", "save": "b"}


def test_an_edit_that_leaves_it_unclear_who_is_done_is_refused_whole(two_blocks):
    with pytest.raises(InvalidJob, match="Several blocks changed at once"):
        two_blocks.reload(name="Renamed", steps=[block("x", "thumb"), block("y", "pin")])

    assert (two_blocks.board.job.name, done_by_block(two_blocks)) == ("Daily check-in", {"like": "a", "save": "b"})
