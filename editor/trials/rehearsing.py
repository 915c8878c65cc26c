"""Start and follow rehearsals, for the panel, the command, the API and MCP."""

from typing import Any

from core.phrases import NotFound, phrase
from devices.models import Device
from editor.models import Trial
from editor.trials import trying
from editor.trials.rehearsal_runner import LONGEST_REHEARSAL_SECONDS
from jobs.models import Job
from jobs.publishing import revisions, saving
from jobs.sheets import draft_secrets


def start(job: Job, device: Device, *, draft: bool = False) -> Trial:
    """Rehearse a job's published revision, or its draft. Returns without waiting."""
    data = draft_secrets.whole_file(revisions.draft_of(job)) if draft else saving.dump(job)
    return trying.start(device, data, job=job, is_rehearsal=True)


def find(trial_id: int) -> Trial:
    """Get one of the current actor's own rehearsals, as it stands."""
    if (trial := trying.find(trial_id)).rehearsed is None:
        raise NotFound(phrase("There is no such try."))
    return trying.wait(trial, seconds=0)


def wait(trial: Trial) -> Trial:
    return trying.wait(trial, LONGEST_REHEARSAL_SECONDS + 60)


def describe(trial: Trial) -> dict[str, Any]:
    data = trial.to_data()
    return {key: data[key] for key in ("id", "status", "finished", "reason", "rehearsed", "steps")}
