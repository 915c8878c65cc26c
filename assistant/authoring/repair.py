"""Repair a selector from the screen that a failed run saved. The result is a proposal, for a person to publish."""

import difflib
import json
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from assistant.agent import screen_listing
from assistant.authoring import selector_repair
from core.phrases import UserError, phrase
from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from editor.forms import failures
from editor.inspector import selector_fields, snapshots
from editor.inspector.selector_repair import Purpose
from jobs.models import Action, Draft, Job, Run
from jobs.publishing import revisions, saving
from jobs.spec import document
from jobs.spec.errors import Location
from jobs.steps.base import StepNode
from jobs.steps.blocks import IdentityPart, Once, as_block
from jobs.steps.flow import ForEach

_UNVERIFIED = phrase("The action was sent, but %(selector)s did not show.").template
_UNIDENTIFIED = phrase("The identity could not be read. %(why)s").template


@dataclass(frozen=True)
class Proposal:
    """A proposed repair. `owner` is the job or action that has the step, and `link` the page that publishes it."""

    owner: Job | Action
    diff: str
    link: str


def screen_of(run: Run) -> Screen:
    if screen := snapshots.from_run(run).screen:
        return screen
    raise UserError(phrase("Run %(run)s has no saved screen.", run=run))


def propose(run: Run, element_number: int | None = None) -> Proposal:
    """Propose a repair, kept as the job's draft. With no element the nearest match is taken, which needs no model."""
    owner, data = repaired_file(run, element_number)
    if isinstance(owner, Action):  # An action has no drafts, so its page works the proposal out again.
        link = reverse("admin:assistant_conversation_repair_action", args=[run.pk, element_number or 0])
        return Proposal(owner, diff_of(owner, data), link)
    if Draft.objects.filter(job=owner).exists():
        raise UserError(phrase("%(job)s has a draft already. Publish or discard it first.", job=owner))
    draft = revisions.save_draft(owner, document.from_data(data), based_on=owner.published.number, version=0)[0]
    link = reverse("admin:jobs_job_draft", args=[owner.pk])
    return Proposal(owner, revisions.diff(owner.published, draft), link)


def action_of(run: Run) -> Action | None:
    """Find the action that has the step at which the run failed."""
    node = failures.current_node(run, run.job.spec)
    called = node and failures.in_action(node)
    return called.action if called else None


def diff_of(action: Action, data: dict[str, Any]) -> str:
    before, after = (document.write(each).splitlines() for each in (action.definition, data))
    return "\n".join(difflib.unified_diff(before, after, action.name, action.name, lineterm=""))


def repaired_file(run: Run, element_number: int | None) -> tuple[Job | Action, dict[str, Any]]:
    job, screen = Job.objects.get(pk=run.job_id), screen_of(run)
    node = _failed_node(run, job)
    keys, selector = _missed(run, node, screen)
    if not selector.variables() and screen.find(selector):
        raise UserError(phrase("The saved screen has the element, so its selector is not what failed."))
    element = screen_listing.numbered(screen, element_number) if element_number else None
    owner, data, location = _written_at(job, node)
    *path, last = (*location, *keys)
    holder: Any = data
    for key in path:
        holder = holder[key]
    if keys == ("verify",) and (block := as_block(node.step)):
        holder[last] = selector_repair.repair_verify(holder[last], block, screen, element)
    else:
        is_identity = isinstance(selector, IdentityPart)
        purpose = (
            Purpose.READING
            if is_identity
            else selector_fields.purpose_of(type(node.step), "".join(map(str, keys)), holder[last])
        )
        holder[last] = selector_repair.repair_selector(holder[last], selector, purpose, screen, element)
    return owner, data


def _failed_node(run: Run, job: Job) -> StepNode:
    if (failed := failures.failed_node(run)) is None:
        raise _no_selector(run)
    if (now := failures.current_node(run, job.spec)) and now.path == failed.path:
        return now
    raise UserError(phrase("The step has been changed since this run."))


def _missed(run: Run, node: StepNode, screen: Screen) -> tuple[Location, Selector]:
    """Return the selector that found nothing, and its location within its step."""
    step, reason = node.step, json.dumps(run.reason.to_data())
    if block := as_block(step):
        if block.verify and _UNVERIFIED in reason:
            return ("verify",), block.verify
        for number, part in enumerate(block.identity_parts or [] if _UNIDENTIFIED in reason else []):
            if not part.is_empty and not screen.find(part):
                return ("identity" if isinstance(block, Once) else "dedup", number), part
    elif isinstance(step, Selector) and not step.is_empty:
        return (), step
    elif isinstance(step, ForEach) and step.el:
        return ("el",), step.el
    raise _no_selector(run)


def _no_selector(run: Run) -> UserError:
    return UserError(phrase("Run %(run)s did not fail at a step with a selector.", run=run))


def _written_at(job: Job, node: StepNode) -> tuple[Job | Action, dict[str, Any], Location]:
    """Return the job or action that has the step, its file, and the location of the step's settings there."""
    if called := failures.in_action(node):
        return called.action, called.action.definition, called.location
    return job, saving.dump(job), (*node.location, node.step.type_name)
