"""A job that can repeat its action, or whose signs tell nothing, says so."""

import json

import pytest
from django.urls import reverse

from jobs.models import Job, Revision
from jobs.publishing import saving
from jobs.spec import document
from jobs.spec.errors import InvalidJob
from tests.support.fleet import load

pytestmark = pytest.mark.django_db
TAP = {"click_el": {"id": "checkin"}}


def warnings_of(*steps, **settings):
    return [
        str(each) for each in saving.check(document.from_data({"name": "Job", "steps": [*steps]} | settings)).warnings
    ]


def signed(verify, not_done):
    return {"once": {"verify": verify, "not_done": not_done, "steps": [TAP]}}


@pytest.mark.parametrize("step", [TAP, {"press_key": "enter"}, {"loop": {"times": 1, "steps": [{"tap": "5, 5"}]}}])
def test_a_job_that_acts_with_no_block_is_warned_of_unless_it_is_repeatable(step):
    (warning,) = warnings_of(step)

    assert "Nothing guards this job" in warning
    assert warnings_of(step, repeatable=True) == []


@pytest.mark.parametrize(
    "step",
    [{"wait": 1}, {"press_key": "back"}, {"group": {"enabled": False, "steps": [TAP]}}, {"once": {"steps": [TAP]}}],
)
def test_a_job_that_is_guarded_or_does_not_act_is_not_warned_of(step):
    assert warnings_of(step) == []


def test_the_list_of_jobs_marks_the_unguarded_one(admin_client):
    load({"name": "Bare", "steps": [TAP]})
    load({"name": "Guarded", "steps": [{"once": {"steps": [TAP]}}]})

    rows = admin_client.get(reverse("admin:jobs_job_changelist")).text.split('<th scope="row">')[1:]

    assert ["No guard" in row for row in rows] == [True, False]


@pytest.mark.parametrize("other", [{"id": "status"}, {"id": ["status"]}, {"id": "app:id/status", "index": 0}])
def test_two_equal_signs_are_refused(other):
    with pytest.raises(InvalidJob, match="are the same"):
        warnings_of(signed({"id": "status"}, other))


@pytest.mark.parametrize(
    ("verify", "not_done", "overlap"),
    [
        ({"id": "status"}, {"id": "status", "text": "Not yet"}, True),
        ({"text_contains": "签到"}, {"text": "未签到"}, True),
        ({"text_contains": "已签到"}, {"text": "未签到"}, False),
        ({"id": "box", "is_checked": True}, {"id": "box", "is_checked": False}, False),
        ({"id": "done"}, {"text": "Not yet"}, False),
    ],
)
def test_signs_that_can_match_one_element_are_warned_of(verify, not_done, overlap):
    assert ["can both match" in each for each in warnings_of(signed(verify, not_done))] == [True] * overlap


def test_a_stored_revision_with_equal_signs_still_opens(admin_client):
    job = load({"name": "Old", "steps": [signed({"id": "status"}, {"id": "other"})]})
    Revision.objects.update(source=json.dumps({"name": "Old", "steps": [signed({"id": "status"}, {"id": "status"})]}))

    block = Job.objects.get().spec.blocks[0]

    assert block.verify == block.not_done
    assert admin_client.get(reverse("admin:jobs_job_change", args=[job.pk])).status_code == 200


def test_a_block_that_goes_by_the_phone_inside_a_loop_is_warned_of():
    (warning,) = warnings_of({"for_each": {"el": {"id": "row"}, "steps": [{"once": {"steps": [TAP]}}]}})

    assert "only the loop's first item" in warning
