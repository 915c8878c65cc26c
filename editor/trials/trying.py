"""Start, follow and stop trials, from any process. The phone's host performs them with the real runner.

A trial reserves its phone. It is no run: it never counts as a pass, and leads to no retry, alert or pause. But one that
passes a commit step has to be confirmed, and goes through the job's ledger.
"""

import json
import time
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from backup import maintenance
from core import clock, placeholders
from core.access import audit
from core.access.actors import current_actor
from core.phrases import NotFound, Phrase, UserError, phrase
from devices import reservations
from devices.models import Device
from editor.models import PERMISSION, Trial
from editor.trials import ending, performing, rehearsal_runner
from editor.trials.step_range import StepRange
from jobs.models import Job
from jobs.models.run import Status
from jobs.publishing import edit_safety, privileges, saving
from jobs.publishing.ledger_names import LedgerNames
from jobs.publishing.resolving import site_resolver
from jobs.spec import document, parsing, review
from jobs.spec import variables as stored
from jobs.spec.errors import InvalidJob
from jobs.spec.job import JobSpec
from jobs.spec.roster import split_secrets
from jobs.steps.base import ActingStep

RESERVED_MINUTES = 5
MOST_VARIABLES = 200
# The rest of a file says when and where the job runs, and may be half filled in while its steps are tried.
_KEYS = ("name", "key", "dedup", "parameters", "accounts", "roster", "watchers", *JobSpec.branch_keys)
_NAMELESS = "—"


class NeedsConfirmation(UserError):
    """A trial that would pass a commit step. Ask a person, then start it again with `confirmed`."""

    def details(self) -> dict[str, Any]:
        return {"confirm": True}


class NeedsVariables(UserError):
    """A trial that lacks variables, which the steps that it leaves out would have set."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        super().__init__(phrase("Give a value for: %(names)s.", names=", ".join(names)))

    def details(self) -> dict[str, Any]:
        return {"variables": self.names}


def start_steps(
    device: Device,
    steps: list[Any],
    *,
    job: Job | None = None,
    variables: Mapping[str, str] | None = None,
    confirmed: bool = False,
    session: str = "",
) -> Trial:
    """Try loose steps. With `job`, they have its parameters and watchers, and a block among them has its ledger."""
    around = {key: value for key, value in saving.dump(job).items() if key not in JobSpec.branch_keys} if job else {}
    return start(device, around | {"steps": steps}, job=job, variables=variables, confirmed=confirmed, session=session)


def start(
    device: Device,
    data: Mapping[str, Any],
    *,
    job: Job | None = None,
    path: str = "1",
    only: bool = False,
    variables: Mapping[str, str] | None = None,
    confirmed: bool = False,
    is_action: bool = False,
    session: str = "",
    is_rehearsal: bool = False,
    masked: bool = False,
) -> Trial:
    """Try a job's file, saved or not, from the step at `path` on, or `only` that step. Returns without waiting.

    `job` is the job that the file is an edit of. With none, the ledger is that of the key which saving would give it.
    With the editor's `session`, what it sends is kept for `editor.recording.adoption`. A rehearsal sends no
    commit step, so it needs no confirmation. With `masked`, selectors are matched against the screen without secrets.
    """
    current_actor().require(PERMISSION)
    given = _checked(variables or {})
    source = _as_job(data, given, is_action)
    resolver = site_resolver()
    spec = parsing.validate(JobSpec, document.from_data(source), resolver)
    known = spec.model_copy(update={"parameters": spec.parameters | given})
    if errors := list(review.errors_in_action(known) if is_action else review.errors(known)):
        raise InvalidJob(*errors)
    step_range = StepRange(spec, path, only)
    job = job or (None if is_action else saving.job_of(spec))
    given = {name: value for name, value in given.items() if name in _used(step_range)}
    privileges.require(spec.model_copy(update={"parameters": spec.parameters | given}), job.spec if job else None)
    if missing := [name for name in step_range.needs if name not in given]:
        raise NeedsVariables(missing)
    _refuse_unguarded(step_range, job)
    key = job.key if job else spec.key or spec.name
    if is_rehearsal:
        ledger_names = _names_for_rehearsal(spec)
    else:
        ledger_names = _ledger_names(step_range, job, confirmed=confirmed, is_followed=bool(job or session))
    plan = {
        "name": spec.name,
        "source": json.dumps(split_secrets(spec.to_data())[0]),
        "resolved": resolver.to_text(),
        "ledger_names": ledger_names,
    }
    with transaction.atomic():
        if not is_rehearsal:
            reservations.extend(device, RESERVED_MINUTES)
        trial = Trial(device=device, job_key=key, asked_by=current_actor().name[:200], asked_at=clock.now())
        trial.rehearsed = [] if is_rehearsal else None
        operation = rehearsal_runner.REHEARSE if is_rehearsal else performing.TRY
        trial.device_task_id = operation.send(
            device, trial_id=trial.pk, job=plan, start=path, only=only, variables=given, session=session, masked=masked
        ).pk
        trial.save(force_insert=True)
        action = phrase("Rehearsed a job") if is_rehearsal else phrase("Tried steps")
        audit.record(action, device, after=_for_the_audit(step_range, key))
    return trial


def find(trial_id: int) -> Trial:
    """Get one of the current actor's own trials."""
    if trial := Trial.objects.filter(pk=trial_id, asked_by=current_actor().name[:200]).first():
        return trial
    raise NotFound(phrase("There is no such try."))


def wait(trial: Trial, seconds: float = performing.LONGEST_TRIAL_SECONDS + 60) -> Trial:
    """Wait up to `seconds` for the trial to end and free its phone, and return it. Not inside a transaction."""
    began, task = time.monotonic(), trial.device_task
    while task.unfinished().exists() and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(0.01 + waited / 20, 0.25))
        task.end_abandoned()
    ending.end_orphans()
    return Trial.objects.get(pk=trial.pk)


def stop(trial: Trial) -> None:
    """Ask a trial to stop. It ends inside any wait, and before its next action."""
    row = Trial.objects.filter(pk=trial.pk)
    row.filter(status=Status.QUEUED).update(status=Status.STOPPED, reason=phrase("Stopped."))
    row.update(stop_requested=True)


def _checked(variables: Mapping[str, str]) -> dict[str, str]:
    if len(variables) > MOST_VARIABLES:
        raise UserError(phrase("Give at most %(limit)s variables.", limit=MOST_VARIABLES))
    for name, value in variables.items():
        if placeholders.sole_name(f"${{{name}}}") != name or stored.is_stored(name) or not isinstance(value, str):
            raise UserError(phrase("“%(name)s” can't be given a value here, or its value is not text.", name=name[:60]))
    return dict(variables)


def _as_job(data: Mapping[str, Any], given: dict[str, str], is_action: bool) -> dict[str, Any]:
    source = {key: data[key] for key in _KEYS if data.get(key)}
    if is_action and isinstance(parameters := source.get("parameters"), dict):
        if missing := [name for name, default in parameters.items() if default is None and name not in given]:
            raise NeedsVariables(missing)
        source["parameters"] = {name: default or "" for name, default in parameters.items()}
    return source | {"name": _NAMELESS if is_action else source.get("name", _NAMELESS)}


def _used(step_range: StepRange) -> set[str]:
    return {
        name for node in (*step_range.entered.values(), *step_range.performed.values()) for name in node.step.uses()
    }


def _refuse_unguarded(step_range: StepRange, job: Job | None) -> None:
    """Refuse an edit that takes a commit step out of its block, which would be a way round the ledger."""
    saved = [block.commit_step for block in job.spec.blocks] if job else []
    actions = {(step.type_name, step.subject()) for step in saved}
    # A job may itself do the same elsewhere, as when Enter both confirms a search and commits.
    actions -= {
        (node.step.type_name, node.step.subject())
        for node in (job.spec.nodes if job else [])
        if not any(node.step is step for step in saved)
    }
    guarded = {node.path for node in step_range.commits}
    for path, node in step_range.performed.items():
        step = node.step
        if isinstance(step, ActingStep) and path not in guarded and (step.type_name, step.subject()) in actions:
            reason = phrase(
                "Step %(path)s is what “%(job)s” does once for each account. Try it as the commit step of its block.",
                path=path,
                job=job,
            )
            raise UserError(reason)


def _ledger_names(step_range: StepRange, job: Job | None, *, confirmed: bool, is_followed: bool) -> dict[str, str]:
    """Return each block's ledger name, present or future. `is_followed`: the entries follow a job that is renamed."""
    spec = step_range.spec
    if not step_range.commits:
        return {}
    if not job and spec.name == _NAMELESS:
        reason = phrase(
            "Step %(path)s is a commit step, and needs a job's ledger. Name the job first, or try it from a job.",
            path=step_range.commits[0].path,
        )
        raise UserError(reason)
    maintenance.refuse_if_active()
    if not job:
        saving.refuse_clashes(Job(key=spec.key or spec.name), spec, allow_copy=False)
        names = {block.name: block.name for block in spec.blocks}
    else:
        known = LedgerNames(job, spec)
        edit_safety.refuse_unsafe_try(job, spec, known)
        names = known.by_block
    if not confirmed:
        raise NeedsConfirmation(_question(step_range, job.name if job else spec.name, is_followed=is_followed))
    return names


def _names_for_rehearsal(spec: JobSpec) -> dict[str, str]:
    if not spec.blocks:
        reason = phrase(
            "No step of this job is a commit step, so a rehearsal would really do everything. Put the step that must "
            "happen once inside “once”."
        )
        raise UserError(reason)
    return {block.name: block.name for block in spec.blocks}


def _question(step_range: StepRange, name: str, *, is_followed: bool) -> Phrase:
    skips_checks = any(map(step_range.commits_inside, step_range.entered))
    return phrase(
        "This passes the commit step %(paths)s, so it really acts, and the ledger of “%(job)s” records it. "
        "An account that is done is skipped. %(account)s %(name)s",
        paths=", ".join(node.path for node in step_range.commits),
        job=name,
        account=phrase("Earlier steps are left out: see that the phone shows the right account.")
        if skips_checks
        else "",
        name="" if is_followed else phrase("Save the job under this name, or it will not know who has acted."),
    )


def _for_the_audit(step_range: StepRange, key: str) -> dict[str, Any]:
    places = list(step_range.performed.values())
    steps = [f"{node.path} {node.step.type_name} {node.step.subject()}"[:200] for node in places]
    shown = [line for number, line in enumerate(steps) if number < 20 or places[number].step.permission]
    return {"job": key, "steps": shown, "count": len(steps), "commits": [node.path for node in step_range.commits]}
