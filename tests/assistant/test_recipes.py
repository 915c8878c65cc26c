from datetime import timedelta

import pytest

from assistant.authoring import recipes
from assistant.models import Recipe
from core import clock
from devices.models import Device
from jobs.models import Job, Run
from tests.support.fleet import load

pytestmark = pytest.mark.django_db


def recipe(request, *aliases, days=0, runs=()):
    job, now = load({"name": request, "steps": [{"wait": 1}]}), clock.now()
    for status in runs:
        device = Device.objects.get_or_create(serial="a")[0]
        times = {"queued_at": now, "not_before": now}
        Run.objects.create(job=job, revision=job.revision, device=device, status=status, unfinished=None, **times)
    return Recipe.objects.create(request=request, aliases=aliases, job=job, created_at=now - timedelta(days=days))


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("请帮我每天签到", "每天九点在演示应用里签到"),
        ("Checking in, daily", "每天九点在演示应用里签到"),
        ("switch to DARK MODE", "Turn on dark mode"),
        ("切换到深色模式", "Turn on dark mode"),
        ("每天打开应用清理缓存", None),
        ("Open the app every day", None),
    ],
)
def test_a_similar_request_in_either_language_recalls_a_recipe(asked, found):
    recipe("每天九点在演示应用里签到", "签到", "check in")
    recipe("Turn on dark mode", "开启深色模式")

    assert [each.request for each in recipes.recall(asked)] == ([found] if found else [])
    assert [each.request for each in Recipe.objects.filter(hits=1)] == ([found] if found else [])


def test_the_review_advises_and_only_a_person_deletes(admin_client):
    good, broken = recipe("Good", runs=["success"] * 3), recipe("Broken", runs=["success", *["failed"] * 3])
    unused, _new = recipe("Unused", days=40), recipe("New")

    recipes.review()

    scores = {each.request: (each.score, each.advice) for each in Recipe.objects.all()}
    assert scores == {"Good": (90, "keep"), "Broken": (22, "delete"), "Unused": (20, "delete"), "New": (50, "keep")}
    assert "1 of its job&#x27;s last 4 runs succeeded" in admin_client.get("/admin/assistant/recipe/").text

    for action, chosen in {"delete_selected": [broken.pk], "keep": [good.pk, unused.pk]}.items():
        admin_client.post("/admin/assistant/recipe/", {"action": action, "_selected_action": chosen, "post": "yes"})
    good.job.runs.update(status="failed")
    recipes.review()

    assert dict(Recipe.objects.values_list("request", "confirmed")) == {"Good": False, "Unused": True, "New": False}
    assert Job.objects.count() == 4
