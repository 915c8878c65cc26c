"""Execute one run on a thread of its own, and record the outcomes of runs that have ended."""

import logging
import threading
from contextlib import suppress
from typing import NamedTuple

from core.db import executor
from core.phrases import UserError, phrase
from core.worker.services import WorkerContext
from devices.health import batteries
from devices.wall import activity
from jobs.models import Run
from jobs.models.run import Status
from jobs.runner import finishing
from jobs.runner.finishing import Outcome
from jobs.runner.outcomes import Failure, Halt, Paused
from jobs.runner.step_runner import StepRunner
from jobs.runner.steplog import RunLog, Writer, fit_to_store
from jobs.scheduling import parameters
from jobs.spec.review import ERROR_VARIABLE
from jobs.steps.base import Step, StepFailed
from jobs.steps.flow import RunEnded

# What `on_failure` and `finally` each get when the job's own time is up.
CLEAN_UP_SECONDS = 60

logger = logging.getLogger(__name__)


class EndedRun(NamedTuple):
    run: Run
    outcome: Outcome
    log: RunLog


def execute(
    run: Run, worker_context: WorkerContext, stop: threading.Event, writer: Writer, paused: threading.Event
) -> EndedRun:
    logger.info("Run %s: %s on %s, attempt %s", run.pk, run.job, run.device, run.attempt)
    outcome = Outcome(Status.SUCCESS, reached_phone=False)
    log = RunLog(run, writer)
    try:
        context = StepRunner(run, worker_context, stop, log)
        context.paused = paused
        _set_parameters(context)
        with (
            activity.reporting(run.device_id, context.current_step),
            context.connected(),
        ):
            outcome.reached_phone = True
            if context.spec.min_battery:
                batteries.require(context.phone, context.spec.min_battery)
            _perform(context, outcome)
            with context.ignoring_pause():
                _clean_up(context, outcome)
            context.accounts.save(finished=outcome.finished_pass)
    except Halt as halt:
        outcome.status, outcome.reason, outcome.paused = halt.status, halt.reason, isinstance(halt, Paused)
    except UserError as problem:
        outcome.status, outcome.reason = Status.FAILED, problem.phrase
    except Exception as error:
        logger.exception("Run %s crashed", run.pk)
        outcome.status = Status.FAILED
        outcome.reason = phrase("An internal error, which the text log has in full: %(error)s", error=repr(error))
    outcome.reason = fit_to_store(outcome.reason)
    return EndedRun(run, outcome, log)


def record_outcomes(ended: list[EndedRun], writer: Writer) -> None:
    """Complete the step logs of runs that have ended, and then finish them in one transaction."""
    writer.flush()
    for _run, outcome, log in ended:
        outcome.rows = log.last_rows(outcome.failure.unlogged_row if outcome.failure else None)
        outcome.dropped_rows = len(log.lost - {row.position for row in outcome.rows})
    executor.call(finishing.finish_all, {run: outcome for run, outcome, _log in ended})
    for run, outcome, _log in ended:
        logger.info("Run %s: %s. %s", run.pk, outcome.status, outcome.reason)


def _set_parameters(context: StepRunner) -> None:
    if context.run.parameters:
        context.variables |= executor.call(parameters.reveal, context.run)
        for name, stored in context.run.parameters.items():
            if isinstance(stored, int):
                context.treat_as_secret(context.variables[name])


def _perform(context: StepRunner, outcome: Outcome) -> None:
    try:
        with suppress(RunEnded):
            context.perform(context.spec.steps)
        outcome.finished_pass = not context.unseen
        failure = context.first_failure
    except Failure as error:
        failure = error
    except Halt as halt:
        if halt.status != Status.FAILED:
            raise
        failure = halt.failure or Failure(StepFailed(halt.reason), "")
    outcome.reason = outcome.unseen = fit_to_store(context.unseen)
    if failure:
        context.artifacts_of(failure)
        outcome.status, outcome.reason, outcome.failure = Status.FAILED, failure.reason, failure
        outcome.step_worked = failure.path in context.worked


def _clean_up(context: StepRunner, outcome: Outcome) -> None:
    spec = context.spec
    context.variables.setdefault(ERROR_VARIABLE, str(fit_to_store(outcome.reason)) if outcome.failure else "")
    if outcome.failure:
        _perform_clean_up_steps(context, outcome, spec.on_failure, first=len(spec.steps) + 1)
    _perform_clean_up_steps(context, outcome, spec.finally_steps, first=len(spec.steps) + len(spec.on_failure) + 1)


def _perform_clean_up_steps(context: StepRunner, outcome: Outcome, steps: list[Step], first: int) -> None:
    """Run `on_failure` or `finally` steps. The run's result stands: a retry for their sake would do the work again."""
    context.extend_deadline(CLEAN_UP_SECONDS)
    try:
        with suppress(RunEnded):
            context.perform(steps, first)
    except (Failure, Halt) as error:
        outcome.reason = outcome.reason or phrase("Tidying up failed. %(reason)s", reason=error.reason)
