"""Choose the conversations whose recorded steps a job is compared with. `recorded_commits` decides what counts."""

from assistant.models import Conversation
from editor.models import RecordedStep
from editor.recording import recorded_commits, recorded_steps
from editor.recording.recorded_commits import RecordedCommit
from jobs.models import Job
from jobs.spec.job import JobSpec

# How many explorations a new job is compared with, the latest first.
EXPLORATIONS_COMPARED = 50


def commits_of(conversation: Conversation, spec: JobSpec, *, for_this_job: bool = True) -> list[RecordedCommit]:
    return list(recorded_commits.find(list(conversation.steps.sent()), spec, for_this_job=for_this_job))


def commits_of_others(spec: JobSpec, own: Conversation | None) -> list[RecordedCommit]:
    """Find commits in this period's other explorations, such as one that failed before its draft."""
    if not spec.blocks:
        return []
    sent = RecordedStep.objects.sent().filter(at__gte=recorded_commits.counting_since(spec))
    others = Conversation.objects.filter(job_key__in=sent.values("session")).exclude(pk=own.pk if own else 0)
    latest = others.only("job_key").order_by("-pk")[:EXPLORATIONS_COMPARED]
    return [commit for conversation in latest for commit in commits_of(conversation, spec, for_this_job=False)]


def jobs_that_commit(recorded: RecordedStep) -> list[Job]:
    """List the published jobs whose commit step it performs."""
    jobs = Job.objects.filter(archived_at=None).select_related("revision")
    there = (job for job in jobs if recorded_steps.is_in_app(recorded, job.spec))
    return [
        job for job in there if any(recorded_steps.performed(recorded, block.commit_step) for block in job.spec.blocks)
    ]


def enter_for_published_jobs(conversation: Conversation, recorded: RecordedStep) -> None:
    """Enter a step for the other jobs whose commit it is: a person may approve a step that goes round a job."""
    for job in jobs_that_commit(recorded):
        if job.pk != conversation.job_id:
            recorded_commits.enter_for_job(commits_of(conversation, job.spec, for_this_job=False), job)
