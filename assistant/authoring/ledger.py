"""Which explorations a job's ledger has to know of: its own, and any other that performed its commit step."""

from dataclasses import replace

from assistant.agent import screen_listing
from assistant.models import Conversation, Move
from core import placeholders
from editor.recording import recorded_commits, recorded_steps
from editor.recording.recorded_commits import RecordedCommit
from jobs.models import Job
from jobs.models.move import BaseMove, Outcome
from jobs.spec.job import JobSpec
from jobs.steps.gestures import Touch

# How many explorations a new job is compared with, the latest first.
EXPLORATIONS_COMPARED = 50


def deeds_of(conversation: Conversation, spec: JobSpec) -> list[RecordedCommit]:
    return list(recorded_commits.of(_sent(conversation), spec))


def deeds_of_others(spec: JobSpec, own: Conversation | None) -> list[RecordedCommit]:
    """Of this period's other explorations, such as one that failed before its draft and was begun again."""
    if not spec.blocks:
        return []
    sent = Move.objects.filter(at__gte=recorded_commits.period_of(spec).start).exclude(outcome=Outcome.NOT_SENT)
    others = Conversation.objects.filter(pk__in=sent.values("conversation")).exclude(pk=own.pk if own else 0)
    latest = others.only("pk").order_by("-pk")[:EXPLORATIONS_COMPARED]
    return [deed for conversation in latest for deed in _strangers_deeds(conversation, spec)]


def jobs_that_do(move: Move) -> list[Job]:
    """The published jobs whose commit step it is."""
    jobs = Job.objects.filter(archived_at=None).select_related("revision")
    there = (job for job in jobs if _is_in_app_of(move, job.spec))
    return [job for job in there if any(recorded_steps.performed(move, block.commit_step) for block in job.spec.blocks)]


def tell_published_jobs(conversation: Conversation, move: Move) -> None:
    """A person may approve a move that goes round a job. That job must still not repeat it."""
    for job in jobs_that_do(move):
        if job.pk != conversation.job_id:
            recorded_commits.enter(
                _strangers_deeds(conversation, job.spec), job.spec, job.key, job.published.ledger_names
            )


def _strangers_deeds(conversation: Conversation, spec: JobSpec) -> list[RecordedCommit]:
    """One button may serve many purposes, such as sending another message. Only `verify` says that it served this."""
    return [
        replace(deed, certain=deed.certain and deed.block.verify is not None)
        for deed in recorded_commits.of(_sent(conversation), spec, with_own_ledger=True)
        if deed.move and _is_in_app_of(deed.move, spec)
        if deed.move.commit or isinstance(deed.block.commit_step, Touch)
    ]


def _is_in_app_of(move: BaseMove, spec: JobSpec) -> bool:
    """A job that does not name its app may work in any."""
    apps = spec.apps
    return not apps or bool(placeholders.names(str(apps))) or screen_listing.app_of(move.before) in apps


def _sent(conversation: Conversation) -> list[Move]:
    return list(conversation.moves.exclude(outcome=Outcome.NOT_SENT).select_related("device"))
