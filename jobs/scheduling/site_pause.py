"""Pause and resume every job, on every host.

Schedules go on queueing runs, and deadlines go on being reported. Only the dispatcher stands still.
"""

from typing import Any

from django.db import transaction
from django.urls import reverse

from backup import maintenance
from backup.models import Pause
from core import clock
from core.access import audit
from core.access.actors import current_actor
from core.phrases import UserError, phrase
from core.secrets.vault import scrub
from jobs import notifications
from jobs.models import Run

PERMISSION = "jobs.run_job"
MAX_NOTE_LENGTH = 200


@transaction.atomic
def pause(note: str = "") -> bool:
    """Pause every job. Return False if they were paused already: that pause keeps its name and time."""
    actor, now = current_actor(), clock.now()
    actor.require(PERMISSION)
    if len(note := " ".join(scrub(note).replace("\0", "").split())) > MAX_NOTE_LENGTH:
        raise UserError(phrase("The reason has at most %(limit)s characters.", limit=MAX_NOTE_LENGTH))
    values = {"paused_by": actor.name[:200], "paused_at": now, "note": note}
    if is_new := Pause.objects.get_or_create(pk=1, defaults=values)[1]:
        audit.record(phrase("Paused all jobs"), "", after={"note": note})
        text = maintenance.Hold(now, actor.name, note).reason
        notifications.ALL_PAUSED_EVENT.emit(f"paused:{now}", text, reverse("admin:index"))
    return is_new


@transaction.atomic
def resume() -> bool:
    """End a person's pause, and return whether there was one. It is refused while a restore's report is unread."""
    actor = current_actor()
    actor.require(PERMISSION)
    if hold := maintenance.restore_hold():
        raise hold.refusal()
    if was_paused := bool(Pause.objects.all().delete()[0]):
        audit.record(phrase("Resumed all jobs"), "")
        text = phrase("%(person)s resumed all jobs.", person=actor.name)
        notifications.ALL_PAUSED_EVENT.emit(f"resumed:{clock.now()}", text, reverse("admin:index"))
    return was_paused


def describe() -> dict[str, Any]:
    """Serialize the state, for the commands, the API and MCP."""
    hold = maintenance.current_hold()
    return {
        "paused": hold is not None,
        "by": hold.by if hold else "",
        "since": hold.since if hold else None,
        "after_restore": bool(hold and hold.is_restore),
        "reason": str(hold.reason) if hold else "",
        "running": Run.objects.running().count(),
        "queued": Run.objects.queued().count(),
    }
