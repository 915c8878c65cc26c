"""What a failure says, the screens that a run keeps, and settling by cause."""

import io
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.urls import reverse
from PIL import Image

from core import clock
from core.secrets import vault
from dedup.corrections import OutOfDate
from devices.screen.dump import Screen
from jobs import tasks
from jobs.models import RunPicture, Watcher
from jobs.preferences import PROOF_MEGABYTES
from jobs.progress import causes, decisions
from jobs.progress.board import Board
from jobs.progress.causes import Action
from jobs.runner import artifacts
from tests.support.fleet import CHECK_IN, OPEN, visit

PROVED = {"once": CHECK_IN["once"] | {"proof": True}}
UNCONFIRMED = """
- for_each:
    values: [a, b, c]
    on_error: continue
    steps:
      - once: {identity: "${item}", verify: {text: Never}, timeout: 0.05, steps: [click_el: {id: checkin}]}
"""
MISSING = """
- for_each:
    values: [a, b, c]
    on_error: continue
    steps:
      - once: {identity: "${item}", steps: [click_el: {text: "Go ${item}", timeout: 0}]}
"""


def ids(cause):
    return [problem.id for problem in cause.problems]


def test_a_reason_leads_with_the_dialog_without_its_secrets_and_one_click_makes_a_rule(stage, admin_client):
    vault.store("word", "open-sesame")
    stage.phone.open("home")
    stage.phone.popup("Version 12 is ready for open-sesame", ["Retry", "Check in", "Later 5"])
    steps = "- once: {identity: a, steps: [click_el: {text: Check in, id: checkin}]}"
    stage.fleet.load({"name": "Other", "steps": [{"once": {"steps": [{"click_el": {"text": "Check in"}}]}}]})

    reason = stage.fail(steps, screen=None)

    assert reason.startswith("The screen said “Version 12 is ready for ")
    assert reason.index("Step 1.1: Nothing matched") < reason.index("id=button")
    assert "open-sesame" not in reason
    ((picture, offers),) = admin_client.get(stage.last.get_absolute_url()).context["strip"][0].pictures
    assert [label for label, _rule in offers] == ["Later 5", ""]

    for _twice in range(2):
        admin_client.post(reverse("admin:jobs_watcher_from_screen", args=[picture.pk]) + "?button=Later")
    assert [*Watcher.objects.values_list("shows", "button")] == [("is ready for", "Later")]
    stage.succeed(steps, screen=None)
    assert stage.taps == ["button3", "checkin"]


def test_a_doubt_quotes_the_toast_that_answered_its_commit_and_no_earlier_one(stage):
    stage.fail(UNCONFIRMED.replace("[a, b, c]", "[checkin, title]").replace("id: checkin", 'id: "${item}"'))

    first, second = (str(entry.note) for entry in stage.last.job.ledger.order_by("identity"))
    assert first.startswith("The screen said “Checked in”. The action was sent")
    assert second.startswith("The page was “")


def test_a_failed_loop_is_not_green_and_has_each_accounts_screen_and_values(stage, admin_client):
    stage.fail(MISSING)

    log = stage.fleet.log(stage.last)
    assert (log[0].type, log[0].result) == ("for_each", "error")
    assert [row.selector for row in log[1:3]] == ["a", 'text="Go a"']
    strip = admin_client.get(stage.last.get_absolute_url()).context["strip"]
    assert [(group.account, len(group.pictures)) for group in strip] == [("a", 1), ("b", 1), ("c", 1)]


def test_a_screenshot_step_is_shown_and_no_secret_is_filled_in(stage, admin_client):
    vault.store("pin", "1234")
    steps = """
    - set_var: {as: n, value: 7}
    - screenshot: "Round ${n}"
    - wait_el: {text: ["${secret.pin}", "${who}"], timeout: 0, optional: true}
    """

    stage.succeed(steps, parameters="{who: Ann}")

    (picture,) = RunPicture.objects.all()
    assert str(picture.caption) == "Round 7"
    assert picture.get_absolute_url() in admin_client.get(stage.last.get_absolute_url()).text
    assert admin_client.get(picture.get_absolute_url()).getvalue().startswith(b"\xff\xd8")
    assert stage.fleet.log(stage.last)[2].selector == "text=${secret.pin}|Ann"


def test_failures_with_one_cause_are_settled_together_and_a_stale_page_changes_nothing(stage, admin_client):
    stage.fail(MISSING)
    job = stage.last.job
    (card,) = admin_client.get(reverse("admin:jobs_run_causes")).context["cards"]
    a, b, c = ids(card["cause"])
    assert card["picture"]

    def press(action, *problems):
        admin_client.post(reverse("admin:jobs_run_settle", args=[job.pk]), {"action": action, "problem": problems})

    press("done_by_hand", a)
    press("done_by_hand", a, b)
    press("it_happened", b)
    assert stage.ledger == {"a": "done", "b": "open", "c": "open"}

    press("run_again", b, c)
    stage.fleet.settle(job)
    assert job.runs.count() == 2
    press("done_by_hand", b, c)
    assert causes.of_board(Board(job)) == []


def test_a_doubt_that_has_acted_again_is_not_settled_by_the_page_before(stage):
    stage.fail(UNCONFIRMED)
    job = stage.last.job
    before = [each for cause in causes.of_board(Board(job)) for each in ids(cause)]
    assert causes.settle(job, Action.DO_IT_AGAIN, before) == 3
    stage.fail(UNCONFIRMED)

    with pytest.raises(OutOfDate):
        causes.settle(job, Action.DO_IT_AGAIN, before)

    assert causes.settle(job, Action.IT_HAPPENED, [p for c in causes.of_board(Board(job)) for p in ids(c)]) == 3
    assert set(stage.ledger.values()) == {"done"}


def test_a_job_with_no_block_is_run_again_once_from_one_page(stage):
    stage.fail("[press_key: back, wait_el: {id: absent, timeout: 0}]")
    job = stage.last.job
    (cause,) = causes.of_board(Board(job))
    assert cause.actions == [Action.RUN_AGAIN]
    causes.settle(job, Action.RUN_AGAIN, ids(cause))
    stage.fleet.settle(job)

    with pytest.raises(OutOfDate):
        causes.settle(job, Action.RUN_AGAIN, ids(cause))


def test_a_phone_that_failed_before_it_showed_an_account_is_a_problem(stage):
    stage.fail("[wait_el: {id: absent, timeout: 0}, once: {identity: {id: title}, steps: [press_key: back]}]")

    (cause,) = causes.of_board(Board(stage.last.job))

    assert ([problem.cell.name for problem in cause.problems], cause.actions) == (["sim-1"], [Action.RUN_AGAIN])


def test_a_proof_opens_from_its_cell_until_it_is_forgotten_or_too_old(fleet, admin_client):
    fleet.add("10001", "10002")
    job = fleet.load({"name": "Visit", "steps": [OPEN, visit(PROVED)]})
    fleet.run(job)

    proofs = {picture.account: picture for picture in RunPicture.objects.filter(kind="proof")}
    assert {cell.identity: cell.proof_id for cell in Board(job).lines} == {a: p.pk for a, p in proofs.items()}
    assert proofs["10002"].get_absolute_url() in admin_client.get(job.get_absolute_url()).text

    decisions.forget(job, "10001")
    RunPicture.objects.filter(account="10002").update(taken_at=clock.now() - timedelta(days=46))
    tasks.purge_proofs()
    assert [cell.proof_id for cell in Board(job).lines] == [None, None]
    assert RunPicture.objects.get() == proofs["10001"]


def test_a_proof_is_masked_and_pushes_the_oldest_out_of_the_total_size(stage):
    PROOF_MEGABYTES.set(1)
    name = default_storage.save("proofs/2020-01-01/1.jpg", io.BytesIO(b"old"))
    RunPicture.objects.create(run_id=0, kind="proof", image=name, size=2**20, taken_at=clock.now())
    vault.store("word", "Checked in today")

    stage.succeed("- once: {proof: true, verify: {text_contains: in today}, steps: [click_el: {id: checkin}]}")

    screen = Screen.parse(stage.phone.dump())
    (box,) = [element.bounds for element in screen.elements if element.text == "Checked in today"]
    with RunPicture.objects.get().image.open() as file, Image.open(file) as image:
        scale = image.width / screen.active_window.bounds.width
        inner = [edge * scale + inset for edge, inset in zip(box, (4, 4, -4, -4), strict=True)]
        assert image.convert("L").crop(inner).getextrema()[1] < 40
    assert not default_storage.exists(name)


def test_a_proof_that_cannot_be_taken_changes_no_outcome(stage, monkeypatch):
    def refuse(*_arguments):
        raise OSError("The disk is full")

    monkeypatch.setattr(artifacts, "keep_proof", refuse)

    stage.succeed("- once: {identity: a, proof: true, steps: [click_el: {id: checkin}]}")

    assert stage.ledger == {"a": "done"}
    assert stage.log[0] == ("once", "ok", "a is done. No proof was kept. The disk is full")
