"""Score a model on a few tasks in the demo app. Each is checked on the phone and in the draft, not by the reply."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from assistant.agent import conversations
from assistant.models import BUSY, Conversation, Role, Status
from core.phrases import UserError
from dedup.models import LedgerEntry
from devices import reservations
from devices.models import Device
from devices.screen.selectors import Selector
from editor.inspector import snapshots
from editor.trials import trying
from jobs.models.run import Status as RunStatus

DEMO = "com.example.demo"


@dataclass(frozen=True)
class Task:
    name: str
    request: str
    shows: dict[str, Any]
    once: bool = False


TASKS = [
    Task("profile", f"In {DEMO}, open my profile.", {"id": "followers_count"}),
    Task("dark mode", f"Turn on dark mode in {DEMO}.", {"id": "dark_mode", "is_checked": True}),
    Task("nickname", f"在 {DEMO} 的设置里，把昵称改成“小明”。", {"id": "nickname", "text": "小明"}),
    Task("scroll", f"In {DEMO}, scroll the feed until Post 20 shows.", {"text": "Post 20"}),
    Task("check in", f"每天 9 点在 {DEMO} 签到，每个账号只签一次。", {"text": "Checked in today"}, once=True),
]


def attempt_all(device: Device) -> Iterator[dict[str, Any]]:
    try:
        yield from (attempt(device, task) for task in TASKS)
    finally:
        reservations.release(device)


def attempt(device: Device, task: Task) -> dict[str, Any]:
    fresh = trying.wait(trying.start_steps(device, [{"clear_app": DEMO}, {"open_app": DEMO}]))
    if fresh.status != RunStatus.SUCCESS:
        raise UserError(fresh.reason)
    conversation = conversations.start(task.request, device)
    try:
        while conversation.row.filter(status__in=BUSY).exists():
            time.sleep(0.5)
    finally:
        conversation.refresh_from_db()
        conversations.stop(conversation)
    replies = list(conversation.turns.filter(role=Role.ASSISTANT))
    note = _shortcoming(conversation, device, task)
    tokens = sum(turn.input_tokens + turn.output_tokens for turn in replies)
    # Or the next attempt, and a job that somebody later writes for the demo app, would take this one into account.
    conversation.row.update(draft="")
    conversation.steps.all().delete()
    return {"task": task.name, "passed": not note, "steps": len(replies), "tokens": tokens, "note": note}


def _shortcoming(conversation: Conversation, device: Device, task: Task) -> str:
    if conversation.status != Status.IDLE:
        return str(conversation.reason or conversation.get_status_display())
    screen = snapshots.take(device).screen
    if not (screen and screen.find(Selector.model_validate(task.shows))):
        return "The phone does not show the result."
    if not conversation.draft:
        return "There is no draft."
    if task.once and not LedgerEntry.objects.filter(job_key=conversation.job_key, state="done").exists():
        return "The draft's ledger does not have the check-in."
    return ""
