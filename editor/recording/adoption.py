"""Enter the steps that were recorded in the editor in the ledger of the job that they were recorded for."""

from django.db import transaction
from django.db.models import Q

from editor.models import RecordedStep
from editor.recording import recorded_commits
from jobs.models import Action, Job
from jobs.spec.errors import SpecError


@transaction.atomic
def enter(job: Job, *, trial_id: int | None = None) -> list[SpecError]:
    """Enter the job's recorded commits, each once, or only those of one trial. Call it with the job locked.

    Returns a warning for each commit whose account the screens don't show.
    """
    own = RecordedStep.objects.filter(Q(job=job) | Q(action__in=list(job.actions.values_list("pk", flat=True))))
    sent = list(own.sent().defer("hierarchy_before", "hierarchy_after"))
    start = recorded_commits.counting_since(job.spec)
    recent = [step for step in sent if step.at >= start and trial_id in (None, step.trial_id)]
    new = [step for step in recent if step.entered_for != job.key]
    if not new:
        return []
    commits = [commit for commit in recorded_commits.find(sent, job.spec, among=recent) if commit.recorded in new]
    entered = [commit.recorded.pk for commit in commits if commit.recorded and commit.identity]
    own.filter(pk__in=entered).update(entered_for=job.key)
    return recorded_commits.enter_for_job(commits, job)


def adopt(session: str, job: Job) -> list[SpecError]:
    """Give an editor session's steps to the job that it has just saved, and enter them."""
    RecordedStep.objects.from_editor().filter(session=session).update(job=job)
    return enter(job)


@transaction.atomic
def adopt_for_action(session: str, action: Action) -> list[SpecError]:
    """Give an editor session's steps to the action that it has just saved, and enter them for the jobs that call it."""
    if not RecordedStep.objects.from_editor().filter(session=session).update(action=action):
        return []
    return [warning for job in action.jobs.order_by("pk") for warning in enter(Job.objects.lock(job.pk))]
