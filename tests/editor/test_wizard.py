"""The wizard's moves, made as its script makes them, and judged by what the simulated phones recorded."""

import pytest
from django.urls import reverse
from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import AccountList
from accounts.sheets import editing
from core.phrases import UserError
from devices.models import DeviceTask
from devices.screen import proposals
from devices.screen.selectors import Selector
from devices.tasks import device_tasks
from editor.inspector import snapshots
from editor.models import Trial
from editor.trials import trying
from editor.wizard import building, stages
from editor.wizard.answers import Answers, Pointed, ShownStep, Stage
from jobs.models import Job
from tests.support.editor import Refused
from tests.support.fleet import check_in_job, load


class Wizard:
    def __init__(self, client, phone):
        self.client, self.phone, self.answers = client, phone, {}

    def post(self, name, **body):
        body = {"phone": self.phone.device.pk} | body
        reply = self.client.post(reverse(f"admin:jobs_job_{name}"), body, content_type="application/json").json()
        if "problem" in reply:
            raise Refused(reply["problem"])
        return reply

    def move(self, do, fields=None, **more):
        reply = self.post("wizard_move", answers=self.answers, do=do, fields=fields or {}, **more)
        self.answers, self.said = reply.get("answers"), strip_tags(reply.get("html", ""))
        if steps := reply.get("perform"):
            trial = self.post("start_try", steps=steps, session=self.answers["session"])
            assert trying.wait(Trial.objects.get(pk=trial["id"])).status == "success"
            if do == "point":
                self.move("rows", index=trial["id"])
        return self

    def touch(self, do, name, **more):
        source = self.post("read_screen")
        task = device_tasks.wait(DeviceTask.objects.get(pk=source["id"]))
        screen = snapshots.from_answer(device_tasks.get_answer(task)).screen
        element = screen.find(Selector(id=name))
        step = {"click_el": proposals.as_data(proposals.propose(screen, element))}
        return self.move(do, screen=source, position=element.position, step=step, **more)

    def show_who_is_signed_in(self):
        return self.move("next", {"app": "com.example.demo"}).touch("point", "account_id").move("next")

    def show_the_accounts(self):
        return self.show_who_is_signed_in().touch("tap", "switch_account").move("next").touch("point", "account_row")

    def save(self, confirmed=(), **fields):
        self.move("save", {"name": "Round"} | fields, confirmed=confirmed)
        return Job.objects.get(name="Round")


@pytest.fixture
def wizard(fleet, admin_client):
    return Wizard(admin_client, fleet.add("10001", "10002"))


def test_several_chores_keep_their_periods_and_what_was_shown_is_not_repeated(fleet, wizard):
    wizard.show_the_accounts().move("next").touch("tap", "open_rewards").touch("tap", "claim_reward")
    wizard.move("next", {"often": "week"}).touch("point", "reward_status")
    assert "“Reward claimed”, and not done while it shows “Reward waiting”" in wizard.said
    wizard.move("next").move("chore").touch("tap", "water").move("next", {"often": "times", "amount": "3"})
    wizard.move("chore").touch("point", "collect").move("next", {"often": "cooldown", "amount": "8"})

    job = wizard.move("next").save()
    (run,) = fleet.run(job)

    assert run.status == "success", str(run.reason)
    assert sorted(fleet.world.backend.chores.values()) == [1, 1, 1, 1, 3, 3]
    assert [block.to_data().get("dedup") for block in job.spec.blocks] == [{"reset": "week"}, None, {"cooldown": "8h"}]
    assert [each.identity for each in AccountList.objects.get(name="Round").current_rows()] == ["10001", "10002"]


def test_an_app_with_one_account_needs_no_switching_and_a_sign_that_was_always_there_is_queried(fleet, wizard):
    wizard.show_who_is_signed_in().move("skip").touch("tap", "checkin").move("next").touch("point", "title")
    assert "was there before the tap too" in wizard.said
    with pytest.raises(Refused, match="may have been done already"):
        wizard.touch("tap", "checkin")
    wizard.move("skip").move("value").touch("tap", "open_profile").touch("point", "followers_count")
    wizard.move("next", {"name": "fans"}).move("value").touch("point", "points").move("next", {"name": "points"})

    job, other = wizard.move("next").save(), fleet.add("20001")
    editing.put_rows(AccountList.objects.get(name="Round"), ["20001"])

    run = next(run for run in fleet.run(job) if run.device == other.device)

    assert (run.status, str(run.reason), fleet.actions) == ("success", "", {"10001": 1, "20001": 1})
    assert [str(row.detail) for row in fleet.log(run) if row.type == "record"] == ["points = 110", "fans = 15000"]


def test_rows_with_names_only_are_said_to_be_so_and_make_no_list(wizard):
    wizard.phone.app.account_rows = lambda: [("10001", "Ann"), ("10002", "Bo")]

    assert "2 rows: Ann, Bo" in wizard.show_the_accounts().said
    assert wizard.move("next").touch("point", "checkin").move("next").move("skip").move("next").answers["details"] == {
        "time": "09:00",
        "list": "",
    }


def shown(name, **more):
    return ShownStep(step={"click_el": {"id": name}}, label=name, **more)


@pytest.fixture
def finished():
    return Answers(
        stage="finish",
        app="com.example.demo",
        current={"keys": {"id": "account_id"}, "text": "10001"},
        way_to_list=[shown("switch_account")],
        row={"id": "account_row"},
        rows={"10001": "10001"},
        items=[{"kind": "chore", "steps": [shown("checkin")], "is_complete": True}],
        details={"name": "Round", "list": building.NEW_LIST},
    )


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"name": " "}, "Give the job a name"),
        ({"name": "Daily check-in"}, "already a job named"),
        ({"list_name": "Staff"}, "already a list named"),
        ({"time": "25:00"}, "25:00"),
        ({}, "“Daily check-in” already does this"),
    ],
)
def test_a_refused_save_leaves_no_job_and_no_list(db, finished, change, refusal):
    load(check_in_job())
    AccountList.objects.create(name="Staff")
    finished.details |= change

    with pytest.raises(UserError, match=refusal):
        building.save(finished, None, [])

    assert (Job.objects.count(), AccountList.objects.shared().count()) == (1, 1)


def test_a_chore_s_tap_may_not_also_be_on_the_way_to_the_list(finished):
    finished.way_to_list.append(shown("checkin"))

    with pytest.raises(UserError, match="also on the way"):
        building.check_item(finished, finished.items[0])


def answer(answers):
    """Give the stage what it asks for."""
    pointed = Pointed(keys={"id": "text"}, text="1")
    answers.current, answers.row, answers.rows = pointed, {"id": "row"}, {"1": "1"}
    if answers.stage in (Stage.CHORE, Stage.SIGN, Stage.VALUE):
        answers.item.name, answers.item.pointed = f"Item {answers.at}", pointed
        answers.item.steps.append(shown(f"{answers.item.kind}{answers.at}"))
    return []


MOVES = [answer, stages.go_on, stages.go_on, stages.go_back, stages.skip, stages.start_stage_again]
MOVES += [lambda answers: stages.remove(answers, 0)]
MOVES += [lambda answers, kind=kind: stages.add_item(answers, kind) for kind in ("chore", "value")]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MOVES), max_size=40))
def test_no_order_of_moves_sends_a_chore_again_or_leaves_one_half_made(moves):
    answers = Answers(app="app")
    for move in moves:
        try:
            sent = move(changed := answers.model_copy(deep=True))
        except UserError:
            continue
        answers = changed
        assert "chore" not in str(sent)
        assert all(item.commit if item.kind == "chore" else item.pointed for item in answers.complete_items)
