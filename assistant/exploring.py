"""Looking at a conversation's phone, and performing one step on it through the real runner."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from assistant import approvals, conversations, drafts, elements, policy
from assistant.models import Conversation, Move
from core import clock
from core.phrases import Phrase, Problem, phrase
from devices.screen import Screen
from jobs import moves, trying
from jobs.inspector import snapshots
from jobs.models import Job, Trial
from jobs.models.move import Outcome
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.steps.base import Step

# A tap's effect may take this long to show.
SETTLE_SECONDS = 1.5
STOP_POLL_SECONDS = 0.3


def look(conversation: Conversation) -> Screen:
    """The screen as it is now. Element numbers refer to it from here on."""
    snapshot = snapshots.take(conversations.hold_phone(conversation))
    conversation.hierarchy = snapshot.screen.xml if snapshot.screen else ""
    conversation.picture, conversation.updated_at = base64.b64encode(snapshot.picture).decode(), clock.now()
    conversation.save(update_fields=["hierarchy", "picture", "updated_at"])
    return conversation.screen


def perform(
    conversation: Conversation, data: dict[str, Any], *, commit: bool = False, identity: dict[str, Any] | None = None
) -> tuple[Move, Phrase]:
    """Returns the move, and why it failed if it did. The conversation is left with the screen that followed."""
    spec, called = moves.read(data)
    (step,) = spec.steps
    device = conversations.hold_phone(conversation)
    before = snapshots.take(device).screen
    if before is None:
        raise Problem(phrase("%(phone)s is busy, and its screen can't be read. Try again later.", phone=device))
    if identity and not moves.text_on(before, identity):
        raise Problem(phrase("The identity can't be read from this screen. Check its element and pattern."))
    number = conversation.moves.count() + 1
    move = Move(conversation=conversation, number=number, device=device, at=clock.now(), hierarchy_before=before.xml)
    move.step, move.commit, move.identity = json.dumps(spec.to_data()["steps"][0], ensure_ascii=False), commit, identity

    subject = {"phone": f"{device} (#{device.pk})", "app": elements.app_of(before), "perform": json.loads(move.step)}
    concerns = [*policy.concerns(spec), *policy.concerns_on(before, step), *_repeats(conversation, move)]
    approvals.require(conversation, concerns, subject | _target(move) | ({"actions": called} if called else {}))

    move.save()
    try:
        # An action's own block goes through the ledger of the job that this conversation will become.
        own = {"name": conversation.job_key, "key": conversation.job_key, "steps": [json.loads(move.step)]}
        trial = trying.start(device, own, confirmed=True)
    except Problem:
        move.delete()
        raise
    trial = _awaited(conversation, trial)
    move.run_id, move.outcome = trial.run_id, _outcome(trial, step)
    move.save()
    with suppress(Problem):  # The step's own result matters more than the screen after it.
        move.hierarchy_after = _settled(conversation, move, step).xml
        move.save()
    drafts.keep_ledger_current(conversation)
    return move, Phrase() if trial.status == Status.SUCCESS else trial.reason or phrase("Stopped.")


def _target(move: Move) -> dict[str, str]:
    """A selector or a point may mean something else by the time that it is approved."""
    element = moves.touched(move)
    return {"element": str(element)} if element else {}


def _repeats(conversation: Conversation, move: Move) -> Iterator[Phrase]:
    for earlier in conversation.moves.filter(commit=True).exclude(outcome=Outcome.NOT_SENT):
        is_another = earlier.identity and moves.text_on(move.before, earlier.identity) not in (
            None,
            moves.text_on(earlier.before, earlier.identity),
        )
        if moves.performed(move, moves.step_of(earlier)) and not is_another:
            yield phrase("It repeats move %(number)s, which must happen only once.", number=earlier.number)
    app = elements.app_of(move.before)
    for job in Job.objects.filter(archived_at=None).select_related("revision"):
        if app in moves.apps_of(job.spec):
            for block in job.spec.blocks:
                if moves.performed(move, block.commit_step):
                    yield phrase("“%(job)s” does this once for each account, and this would go round it.", job=job)


def _awaited(conversation: Conversation, trial: Trial) -> Trial:
    while not (trial := trying.wait(trial, STOP_POLL_SECONDS)).is_finished:
        if conversation.row.filter(stop_requested=True).exists():
            trying.stop(trial)
    return trying.wait(trial)


def _outcome(trial: Trial, step: Step) -> Outcome:
    if trial.status == Status.SUCCESS:
        skipped = [row["result"] for row in trial.rows if row["path"] == "1"] in ([Result.SKIP], [Result.MISS])
        return Outcome.NOT_SENT if skipped else Outcome.DONE
    missed = not step.branches() and any(row["result"] == Result.MISS for row in trial.rows)
    return Outcome.NOT_SENT if missed or trial.worker_id is None else Outcome.UNKNOWN


def _settled(conversation: Conversation, move: Move, step: Step) -> Screen:
    expects_change = move.outcome == Outcome.DONE and step.type_name not in policy.WAITING
    deadline = time.monotonic() + (SETTLE_SECONDS if expects_change else 0)
    while elements.listing(screen := look(conversation)) == elements.listing(move.before):
        if time.monotonic() > deadline:
            break
        time.sleep(SETTLE_SECONDS / 5)
    return screen
