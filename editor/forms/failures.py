"""Find the step at which a run failed in today's job, or in the custom action that has it."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from core.admin import panel
from jobs.models import Action, Job, Run
from jobs.spec.errors import Location
from jobs.spec.job import JobSpec
from jobs.steps.base import StepNode
from jobs.steps.blocks import MarkDone, as_block
from jobs.steps.call import Call


@dataclass(frozen=True)
class InAction:
    """The location of a called step in its action. A precondition has no path."""

    action: Action
    location: Location
    path: str | None


def failed_node(run: Run) -> StepNode | None:
    """Find the step in the run's own revision. A mark fails for its block's `verify`, so it stands for the block."""
    failed = next((node for node in run.revision.spec.nodes if node.path == run.failed_step), None)
    if failed and isinstance(failed.step, MarkDone):
        return next((outer for outer in failed.ancestors() if as_block(outer.step)), failed)
    return failed


def current_node(run: Run, spec: JobSpec) -> StepNode | None:
    """Find the same step in `spec`, which may have been edited since."""
    if (failed := failed_node(run)) is None:
        return None
    same = [node for node in spec.nodes if node.step == failed.step]
    return next((node for node in same if node.path == failed.path), next(iter(same), None))


def in_action(node: StepNode) -> InAction | None:
    """Find the innermost action that a step of a published job comes from."""
    for outer in node.ancestors():
        if isinstance(outer.step, Call):
            action = Action.objects.get_by_name(outer.step.action)
            _steps, index, *rest = (*node.location, node.step.type_name)[len(outer.location) + 1 :]
            # A call begins with a wait for each precondition.
            own = int(index) - len(action.preconditions)
            if own < 0:
                return InAction(action, ("preconditions", index), None)
            below = node.path.removeprefix(f"{outer.path}.").split(".")[1:]
            return InAction(action, ("steps", own, *rest), ".".join([str(own + 1), *below]))
    return None


def asked_for(request: HttpRequest) -> Run | None:
    """Return the failed run that `?run=` names, if the person may see it."""
    runs = Run.objects.filter(pk=panel.whole_number(request.GET.get("run"))).exclude(failed_step="")
    return runs.first() if request.user.has_perm("jobs.view_run") else None


def for_job(run: Run, job: Job) -> dict[str, Any]:
    """Describe the failure for a job's editor. `action` is the id of the action that has the step, if one does."""
    node = current_node(run, job.spec)
    called = node and in_action(node)
    return {"path": node and node.path, "reason": str(run.reason), "action": called and called.action.pk}


def for_action(run: Run, action: Action) -> dict[str, Any]:
    """Describe the failure for an action's editor."""
    node = current_node(run, run.job.spec)
    called = node and in_action(node)
    if not called or called.action != action:
        return {"path": None, "reason": str(run.reason), "precondition": None}
    return {"path": called.path, "reason": str(run.reason), "precondition": None if called.path else called.location[1]}
