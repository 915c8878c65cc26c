"""Read the screen of a conversation's phone, and perform one step on it through the real runner."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db.models import Q

from assistant.agent import conversations, screen_listing
from assistant.authoring import drafts, explorations
from assistant.models import Conversation
from assistant.models import Status as Progress
from assistant.safety import approvals, policy
from core import clock
from core.phrases import Phrase, UserError, phrase
from dedup.periods import Reset, period_at
from devices.screen.dump import Screen
from editor.inspector import snapshots
from editor.models import RecordedStep, StepOutcome, Trial
from editor.recording import recorded_steps
from editor.trials import trying
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.steps.apps import OpenApp
from jobs.steps.base import Step
from jobs.steps.call import Call
from jobs.steps.gestures import Touch

# A tap's effect may take this long to show, and an app so many times longer to open.
SETTLE_SECONDS = 1.5
LAUNCH_FACTOR = 6
STOP_POLL_SECONDS = 0.3


def look(conversation: Conversation) -> Screen:
    """Read and store the current screen. Element numbers refer to it from here on."""
    snapshot = snapshots.take(conversations.reserve_phone(conversation))
    conversation.hierarchy = snapshot.screen.xml if snapshot.screen else ""
    conversation.picture, conversation.updated_at = base64.b64encode(snapshot.picture).decode(), clock.now()
    conversation.save(update_fields=["hierarchy", "picture", "updated_at"])
    return conversation.screen


def perform(
    conversation: Conversation, data: dict[str, Any], *, commit: bool = False, identity: dict[str, Any] | None = None
) -> tuple[RecordedStep, Phrase]:
    """Perform and record one step. Returns it, and why it failed if it did. The screen that followed is stored."""
    spec, called = recorded_steps.read(data)
    (step,) = spec.steps
    device = conversations.reserve_phone(conversation)
    before = snapshots.take(device).screen
    if before is None:
        raise UserError(phrase("%(phone)s is busy, and its screen can't be read. Try again later.", phone=device))
    if identity and not recorded_steps.text_on(before, identity):
        raise UserError(phrase("The identity can't be read from this screen. Check its element and pattern."))
    number = conversation.steps.count() + 1
    recorded = RecordedStep(
        session=conversation.job_key, number=number, device=device, at=clock.now(), commit=commit, identity=identity
    )
    recorded.hierarchy_before = before.xml
    recorded.step = json.dumps(spec.to_data()["steps"][0], ensure_ascii=False)

    subject = {
        "phone": f"{device} (#{device.pk})",
        "app": recorded_steps.app_of(before),
        "perform": json.loads(recorded.step),
    }
    concerns = [*policy.concerns(spec), *policy.concerns_on(before, step), *_repeats(conversation, recorded)]
    approvals.require(conversation, concerns, subject | _target(recorded) | ({"actions": called} if called else {}))

    if isinstance(step, Touch) and not (step.is_empty or step.looks_at_pixels or before.find(step)):
        reason = phrase(
            "Nothing was sent: the screen has no %(selector)s. Look, or wait for it with wait_el.",
            selector=step.subject(),
        )
        raise UserError(reason)

    recorded.save()
    try:
        # An action's own block goes through the ledger of the job that this conversation will become.
        own = {"name": conversation.job_key, "key": conversation.job_key, "steps": [_at_once(step)]}
        # A person wrote an action's steps, and with no arguments they hold no guess of the model's.
        is_masked = not isinstance(step, Call) or bool(step.arguments)
        trial = trying.start(device, own, confirmed=True, masked=is_masked)
    except UserError:
        recorded.delete()
        raise
    trial = _awaited(conversation, trial)
    recorded.trial_id, recorded.outcome = trial.pk, _outcome(trial, step)
    recorded.save()
    with suppress(UserError):  # The step's own result matters more than the screen after it.
        recorded.hierarchy_after = _settled(conversation, recorded, step).xml
        recorded.save()
    drafts.enter_later_commits(conversation)
    explorations.enter_for_published_jobs(conversation, recorded)
    return recorded, Phrase() if trial.status == Status.SUCCESS else trial.reason or phrase("Stopped.")


def _at_once(step: Step) -> dict[str, Any]:
    """Give input a zero timeout, or it could land on a later screen than the one that was checked and recorded."""
    may_wait = step.type_name not in policy.INPUT or step.type_name == "scroll_to"
    return {step.type_name: step.to_data() | ({} if may_wait else {"timeout": 0})}


def _target(recorded: RecordedStep) -> dict[str, str]:
    """Name the element that would be touched.

    A selector or a point may mean another by the time that it is approved.
    """
    element = recorded_steps.touched(recorded)
    return {"element": str(element)} if element else {}


def _repeats(conversation: Conversation, recorded: RecordedStep) -> Iterator[Phrase]:
    today = period_at(clock.now(), clock.zone(), Reset.DAY).start
    marked = RecordedStep.objects.from_assistant().filter(
        Q(session=conversation.job_key) | Q(at__gte=today), commit=True
    )
    for earlier in marked.sent().defer("hierarchy_before", "hierarchy_after"):
        if not recorded_steps.performed(recorded, recorded_steps.parse_step(earlier)):
            continue
        who, whose = (
            earlier.identity and recorded_steps.text_on(each.before, earlier.identity) for each in (recorded, earlier)
        )
        if earlier.session == conversation.job_key:
            if who in (None, whose):
                yield phrase("It repeats move %(number)s, which must happen only once.", number=earlier.number)
        elif recorded_steps.app_of(earlier.before) == recorded_steps.app_of(recorded.before) and (
            who == whose if who else earlier.device_id == recorded.device_id
        ):
            yield phrase("Another conversation did this today for the same account, and it must happen only once.")
    for job in explorations.jobs_that_commit(recorded):
        yield phrase("“%(job)s” does this once for each account, and this would go round it.", job=job)


def _awaited(conversation: Conversation, trial: Trial) -> Trial:
    while not (trial := trying.wait(trial, STOP_POLL_SECONDS)).is_finished:
        if conversation.row.filter(Q(stop_requested=True) | Q(status=Progress.STOPPED, over_mcp=True)).exists():
            trying.stop(trial)
    return trying.wait(trial)


def _outcome(trial: Trial, step: Step) -> StepOutcome:
    if trial.status == Status.SUCCESS:
        skipped = [row["result"] for row in trial.rows if row["path"] == "1"] in ([Result.SKIP], [Result.MISS])
        return StepOutcome.NOT_SENT if skipped else StepOutcome.DONE
    missed = not step.branches() and any(row["result"] == Result.MISS for row in trial.rows)
    return StepOutcome.NOT_SENT if missed or trial.worker_id is None else StepOutcome.UNKNOWN


def _settled(conversation: Conversation, recorded: RecordedStep, step: Step) -> Screen:
    """Wait until the screen has changed and come to rest. One in mid-transition would mislead the model."""
    expects_change = recorded.outcome == StepOutcome.DONE and step.type_name not in policy.WAITING
    app = step.package if isinstance(step, OpenApp) else ""
    deadline = time.monotonic() + (SETTLE_SECONDS * (LAUNCH_FACTOR if app else 1) if expects_change else 0)
    before, last = screen_listing.listing(recorded.before), ""
    while True:
        is_late, screen = time.monotonic() >= deadline, look(conversation)
        now = screen_listing.listing(screen)
        has_arrived = any(each.package == app for each in screen.elements) if app else now != before
        if is_late or (has_arrived and now == last):
            return screen
        last = now
        time.sleep(SETTLE_SECONDS / 5)
