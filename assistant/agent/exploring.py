"""Looking at a conversation's phone, and performing one step on it through the real runner."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db.models import Q

from assistant.agent import conversations, screen_listing
from assistant.authoring import drafts, ledger
from assistant.models import Conversation, Move
from assistant.models import Status as Progress
from assistant.safety import approvals, policy
from core import clock
from core.phrases import Phrase, UserError, phrase
from dedup.periods import Reset, period_at
from devices.screen.dump import Screen
from editor.inspector import snapshots
from editor.recording import recorded_steps
from editor.trials import trying
from jobs.models import Trial
from jobs.models.move import Outcome
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.steps.apps import OpenApp
from jobs.steps.base import Step
from jobs.steps.gestures import Touch

# A tap's effect may take this long to show, and an app so many times longer to open.
SETTLE_SECONDS = 1.5
LAUNCH_FACTOR = 6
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
    spec, called = recorded_steps.read(data)
    (step,) = spec.steps
    device = conversations.hold_phone(conversation)
    before = snapshots.take(device).screen
    if before is None:
        raise UserError(phrase("%(phone)s is busy, and its screen can't be read. Try again later.", phone=device))
    if identity and not recorded_steps.text_on(before, identity):
        raise UserError(phrase("The identity can't be read from this screen. Check its element and pattern."))
    number = conversation.moves.count() + 1
    move = Move(conversation=conversation, number=number, device=device, at=clock.now(), hierarchy_before=before.xml)
    move.step, move.commit, move.identity = json.dumps(spec.to_data()["steps"][0], ensure_ascii=False), commit, identity

    subject = {
        "phone": f"{device} (#{device.pk})",
        "app": screen_listing.app_of(before),
        "perform": json.loads(move.step),
    }
    concerns = [*policy.concerns(spec), *policy.concerns_on(before, step), *_repeats(conversation, move)]
    approvals.require(conversation, concerns, subject | _target(move) | ({"actions": called} if called else {}))

    if isinstance(step, Touch) and not (step.is_empty or step.looks_at_pixels or before.find(step)):
        reason = phrase(
            "Nothing was sent: the screen has no %(selector)s. Look, or wait for it with wait_el.",
            selector=step.subject(),
        )
        raise UserError(reason)

    move.save()
    try:
        # An action's own block goes through the ledger of the job that this conversation will become.
        own = {"name": conversation.job_key, "key": conversation.job_key, "steps": [_at_once(step)]}
        trial = trying.start(device, own, confirmed=True)
    except UserError:
        move.delete()
        raise
    trial = _awaited(conversation, trial)
    move.run_id, move.outcome = trial.run_id, _outcome(trial, step)
    move.save()
    with suppress(UserError):  # The step's own result matters more than the screen after it.
        move.hierarchy_after = _settled(conversation, move, step).xml
        move.save()
    drafts.keep_ledger_current(conversation)
    ledger.tell_published_jobs(conversation, move)
    return move, Phrase() if trial.status == Status.SUCCESS else trial.reason or phrase("Stopped.")


def _at_once(step: Step) -> dict[str, Any]:
    """Input that waited for its element would land on a later screen than the one that was judged and recorded."""
    may_wait = step.type_name not in policy.INPUT or step.type_name == "scroll_to"
    return {step.type_name: step.to_data() | ({} if may_wait else {"timeout": 0})}


def _target(move: Move) -> dict[str, str]:
    """A selector or a point may mean something else by the time that it is approved."""
    element = recorded_steps.touched(move)
    return {"element": str(element)} if element else {}


def _repeats(conversation: Conversation, move: Move) -> Iterator[Phrase]:
    today = period_at(clock.now(), clock.zone(), Reset.DAY).start
    marked = Move.objects.filter(Q(conversation=conversation) | Q(at__gte=today), commit=True)
    for earlier in marked.exclude(outcome=Outcome.NOT_SENT).defer("hierarchy_before", "hierarchy_after"):
        if not recorded_steps.performed(move, recorded_steps.step_of(earlier)):
            continue
        who, whose = (
            earlier.identity and recorded_steps.text_on(each.before, earlier.identity) for each in (move, earlier)
        )
        if earlier.conversation_id == conversation.pk:
            if who in (None, whose):
                yield phrase("It repeats move %(number)s, which must happen only once.", number=earlier.number)
        elif screen_listing.app_of(earlier.before) == screen_listing.app_of(move.before) and (
            who == whose if who else earlier.device_id == move.device_id
        ):
            yield phrase("Another conversation did this today for the same account, and it must happen only once.")
    for job in ledger.jobs_that_do(move):
        yield phrase("“%(job)s” does this once for each account, and this would go round it.", job=job)


def _awaited(conversation: Conversation, trial: Trial) -> Trial:
    while not (trial := trying.wait(trial, STOP_POLL_SECONDS)).is_finished:
        if conversation.row.filter(Q(stop_requested=True) | Q(status=Progress.STOPPED, over_mcp=True)).exists():
            trying.stop(trial)
    return trying.wait(trial)


def _outcome(trial: Trial, step: Step) -> Outcome:
    if trial.status == Status.SUCCESS:
        skipped = [row["result"] for row in trial.rows if row["path"] == "1"] in ([Result.SKIP], [Result.MISS])
        return Outcome.NOT_SENT if skipped else Outcome.DONE
    missed = not step.branches() and any(row["result"] == Result.MISS for row in trial.rows)
    return Outcome.NOT_SENT if missed or trial.worker_id is None else Outcome.UNKNOWN


def _settled(conversation: Conversation, move: Move, step: Step) -> Screen:
    """The screen once it has changed and come to rest. One that is on its way would mislead the model."""
    expects_change = move.outcome == Outcome.DONE and step.type_name not in policy.WAITING
    app = step.package if isinstance(step, OpenApp) else ""
    deadline = time.monotonic() + (SETTLE_SECONDS * (LAUNCH_FACTOR if app else 1) if expects_change else 0)
    before, last = screen_listing.listing(move.before), ""
    while True:
        is_late, screen = time.monotonic() >= deadline, look(conversation)
        now = screen_listing.listing(screen)
        has_arrived = any(each.package == app for each in screen.elements) if app else now != before
        if is_late or (has_arrived and now == last):
            return screen
        last = now
        time.sleep(SETTLE_SECONDS / 5)
