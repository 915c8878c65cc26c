"""What is recorded or tried in the editor really happens. Once it is a job's commit step, the job's ledger has it."""

from dataclasses import replace

from django.db import transaction
from django.db.models import Q

from editor.recording import recorded_commits
from jobs.models import Action, EditorMove, Job
from jobs.spec.errors import SpecError
from jobs.steps.gestures import Touch


@transaction.atomic
def enter(job: Job, *, of_try: int | None = None) -> list[SpecError]:
    """Call it with the job locked. Returns a warning for each action whose account the screens don't show."""
    own = EditorMove.objects.filter(Q(job=job) | Q(action__in=list(job.actions.values_list("pk", flat=True))))
    sent = list(own.select_related("device").defer("hierarchy_before", "hierarchy_after"))
    start = job.period().start
    recent = [move for move in sent if move.at >= start and of_try in (None, move.run_id)]
    new = {move.pk for move in recent if move.entered_for != job.key}
    found = (
        [deed for deed in recorded_commits.of(sent, job.spec, among=recent) if deed.move and deed.move.pk in new]
        if new
        else []
    )
    known = [deed for deed in found if deed.identity]
    recorded_commits.enter([*map(_weighed, known)], job.spec, job.key, job.published.ledger_names)
    own.filter(pk__in=[deed.move.pk for deed in known if deed.move]).update(entered_for=job.key)
    return [recorded_commits.unidentified(deed) for deed in found if not deed.identity]


def adopt(sitting: str, job: Job) -> list[SpecError]:
    """The same, for a job that was built in that sitting and has just been saved."""
    EditorMove.objects.filter(sitting=sitting).update(job=job)
    return enter(job)


@transaction.atomic
def adopt_for_action(sitting: str, action: Action) -> list[SpecError]:
    """The same, for the jobs that call an action which has just been saved in that sitting."""
    if not EditorMove.objects.filter(sitting=sitting).update(action=action):
        return []
    return [fault for job in action.jobs.order_by("pk") for fault in enter(Job.objects.lock(job.pk))]


def _weighed(deed: recorded_commits.RecordedCommit) -> recorded_commits.RecordedCommit:
    """A key or a swipe is the same on every screen, so it alone does not show that the action was meant."""
    is_plain = deed.block.verify or isinstance(deed.block.commit_step, Touch) or (deed.move and deed.move.commit)
    return deed if is_plain else replace(deed, certain=False)
