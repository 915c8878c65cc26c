import json

import pytest

from assistant import repair
from core.phrases import Problem
from jobs import revisions
from jobs.models import Draft, Job
from tests.assistant.scripted import call, number_of


def test_the_nearest_match_becomes_a_draft_with_a_diff_and_no_model(fleet, admin_client):
    fleet.add()
    run = fleet.run_steps({"once": {"steps": [{"click_el": {"id": "check_in_btn", "commit": True, "timeout": 0}}]}})

    page = admin_client.post(f"/admin/assistant/conversation/repair/{run.pk}/", follow=True)

    changed = [line.replace(" ", "") for tone, line in page.context["diff"][2:] if line[0] in "+-"]
    assert changed == ["-id:check_in_btn", "+id:checkin"]
    assert Job.objects.get().published.number == 1
    with pytest.raises(Problem, match="has a draft already"):
        repair.propose(run)
    assert fleet.run(revisions.publish(run.job).job)[0].status == "success"


def test_a_selector_keeps_its_variable(fleet):
    fleet.add("10001", "10012")
    row = {"click_el": {"id": "account_rows", "text": "${who}", "timeout": 0}}
    run = fleet.run_steps({"click_el": {"id": "switch_account"}}, row, parameters={"who": "10012"})

    mended = json.loads(repair.propose(run).source)["steps"][2]["click_el"]

    assert (mended["id"], mended["text"]) == ("account_row", "${who}")


def test_with_no_near_match_the_model_is_asked(console, fleet, admin_client):
    run = fleet.run_steps({"click_el": {"text": "签到", "timeout": 0}})
    with pytest.raises(repair.NoNearMatch):
        repair.propose(run)

    def choose(request):
        return call("repair_run", run_id=run.pk, element=number_of("#checkin", request["messages"][-1]["content"]))

    console.model.script = [call("read_run", run_id=run.pk), choose]
    page = admin_client.post(f"/admin/assistant/conversation/repair/{run.pk}/", follow=True)
    console.conversation = page.context["conversation"]
    console.settle()

    assert json.loads(Draft.objects.get().source)["steps"][1]["click_el"]["id"] == "checkin"
    assert fleet.actions == {}
