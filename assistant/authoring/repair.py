"""Repair a selector from the screen that a failed run saved. The result is a proposal, for a person to publish."""

import copy
import difflib
import json
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from assistant.agent import screen_listing
from assistant.authoring import selector_repair
from assistant.authoring.selector_uses import JobFiles, Use
from core.phrases import UserError, phrase
from devices.screen.dump import Element, Screen
from devices.screen.proposals import Keys
from devices.screen.selectors import Selector
from editor.forms import failures
from editor.inspector import snapshots
from jobs.models import Action, Draft, Job, Run
from jobs.publishing import revisions
from jobs.spec import document
from jobs.steps.base import StepNode
from jobs.steps.blocks import as_block
from jobs.steps.elements import WaitGone

_UNVERIFIED = phrase("The action was sent, but %(selector)s did not show.").template
_UNIDENTIFIED = phrase("The identity could not be read. %(why)s").template
# A step does not fail for lack of these.
_MAY_BE_ABSENT = {"when", "not_visible", "not", "not_done", "signed_out", "reply", "fallbacks"}


@dataclass(frozen=True)
class Repair:
    """The repaired file of the job or action that has the step. `paths` are the steps that change."""

    owner: Job | Action
    data: dict[str, Any]
    diff: str
    old: Keys
    new: Keys
    elements: list[Element]
    paths: list[str]


@dataclass(frozen=True)
class Proposal:
    """A proposed repair. `owner` is the job or action that has the step, and `link` the page that shows it."""

    owner: Job | Action
    diff: str
    link: str


def screen_of(run: Run) -> Screen:
    if screen := snapshots.from_run(run).screen:
        return screen
    raise UserError(phrase("Run %(run)s has no saved screen.", run=run))


def propose(run: Run, element_number: int | None = None) -> Proposal:
    """Propose a repair, kept as the job's draft. With no element the nearest match is taken, which needs no model."""
    repair = work_out(run, element_number)
    owner = repair.owner
    if isinstance(owner, Job):  # An action has no drafts. Its editor opens on the repair.
        if Draft.objects.filter(job=owner).exists():
            raise UserError(phrase("%(job)s has a draft already. Publish or discard it first.", job=owner))
        revisions.save_draft(owner, document.from_data(repair.data), based_on=owner.published.number, version=0)
    page = "repair_job" if isinstance(owner, Job) else "repair_action"
    link = reverse(f"admin:assistant_conversation_{page}", args=[run.pk, element_number or 0])
    return Proposal(owner, repair.diff, link)


def action_of(run: Run) -> Action | None:
    """Find the action that has the step at which the run failed."""
    node = failures.current_node(run, run.job.spec)
    called = node and failures.in_action(node)
    return called.action if called else None


def work_out(run: Run, element_number: int | None) -> Repair:
    job, screen = Job.objects.get(pk=run.job_id), screen_of(run)
    node, files = _failed_node(run, job), JobFiles(job)
    missed = _missed(run, node, [use for use in files.uses if use.node and use.node.path == node.path], screen)
    chosen = screen_listing.numbered(screen, element_number) if element_number else None
    element = selector_repair.choose(missed, files.uses, screen, chosen)
    data, old = files.files[missed.owner], copy.deepcopy(missed.keys)
    before, name = document.write(data).splitlines(), missed.owner.name
    changed = selector_repair.mend(missed, files.uses, screen, element)
    diff = "\n".join(difflib.unified_diff(before, document.write(data).splitlines(), name, name, lineterm=""))
    paths = list(dict.fromkeys(use.node.path for use in changed if use.node))
    return Repair(missed.owner, data, diff, old, missed.keys, missed.elements_on(screen) or [element], paths)


def _failed_node(run: Run, job: Job) -> StepNode:
    if (failed := failures.failed_node(run)) is None:
        raise _no_selector(run)
    if (now := failures.current_node(run, job.spec)) and now.path == failed.path:
        return now
    raise UserError(phrase("The step has been changed since this run."))


def _missed(run: Run, node: StepNode, uses: list[Use], screen: Screen) -> Use:
    """Find which of the failed step's selectors found nothing."""
    reason = json.dumps(run.reason.to_data(), ensure_ascii=False)
    needed = [use for use in uses if not _MAY_BE_ABSENT.intersection(use.slot)]
    if as_block(node.step):
        slots = ("verify",) if _UNVERIFIED in reason else ("identity", "dedup") if _UNIDENTIFIED in reason else ()
        needed = [use for use in needed if use.slot[0] in slots]
    if not needed or isinstance(node.step, WaitGone):
        raise _no_selector(run)
    absent = [use for use in needed if not use.is_inner and not use.elements_on(screen)]
    # A visit's selectors are on different screens, so only the reason tells which was looked for on this one.
    named = [use for use in needed if not use.is_inner and _quoted(use.selector) in reason]
    suspects = [use for use in named if use in absent] if named else absent
    if not (suspects := suspects or [use for use in named or needed if use.selector.variables()]):
        raise UserError(phrase("The saved screen has the element, so its selector is not what failed."))
    # With the rows missing, so is every field. And a selector can't match while one inside it does not.
    outer = min(suspects, key=lambda use: (use.slot != ("row",), not use.is_outdated_on(screen)))
    inner = (use for use in needed if use.is_inner and use.slot[: len(outer.slot)] == outer.slot)
    return outer if outer.is_outdated_on(screen) else next((u for u in inner if u.is_outdated_on(screen)), outer)


def _quoted(selector: Selector) -> str:
    return json.dumps(Selector.__str__(selector), ensure_ascii=False)


def _no_selector(run: Run) -> UserError:
    return UserError(phrase("Run %(run)s did not fail at a step with a selector.", run=run))
