"""Perform a trial on the phone's host, with the real runner and a step log that goes to the trial's own row."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import clock, placeholders
from core.db import executor
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from dedup import identities
from devices.driver import NotSent, Phone, PhoneError
from devices.driver.masked_finder import masking
from devices.models import Device
from devices.screen.dump import BadDump
from devices.tasks.device_tasks import Operation
from devices.tasks.worker import current_worker_context
from devices.wall import activity
from editor.models import RecordedStep, StepOutcome, Trial
from editor.trials import ending
from editor.trials.step_range import StepRange
from jobs.models import Job, Revision, Run
from jobs.models.run import Status, Trigger
from jobs.runner import artifacts
from jobs.runner.block_runner import BlockRunner
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.step_runner import StepRunner
from jobs.runner.steplog import Row, RunLog, Writer, fit_to_store
from jobs.steps.base import ActingStep, Skipped, Step
from jobs.steps.blocks import Block, as_block
from jobs.steps.flow import LoopLeft, RunEnded

LONGEST_TRIAL_SECONDS = 600
REPORT_SECONDS = 0.25
MOST_ROWS = 500
LONGEST_VARIABLE = 5000


class _RowCollector(Writer):
    """A step log writer that keeps the latest rows in memory, in the order in which their steps ended."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    def offer(self, log: RunLog, row: Row) -> bool:
        fields = {name: getattr(row, name) for name in ("path", "type", "selector", "result", "duration_ms")}
        self.rows = [*self.rows[1 - MOST_ROWS :], fields | {"detail": row.detail.to_data()}]
        return True


class TrialBlockRunner(BlockRunner):
    def _read_identity(self) -> str:
        """Read the identity, and check it against a roster that is not saved yet."""
        identity, spec = super()._read_identity(), self._context.spec
        if isinstance(spec.roster, list) and spec.names_account(self.block):
            account = identities.first_part(identity) if len(self.block.identity_parts or []) > 1 else identity
            if account not in {row if isinstance(row, str) else row["identity"] for row in spec.roster}:
                raise Skipped(phrase("%(identity)s is not on the roster.", identity=account))
        return identity


class TrialRunner(StepRunner):
    longest_seconds = LONGEST_TRIAL_SECONDS

    def __init__(self, trial: Trial, run: Run, step_range: StepRange, session: str) -> None:
        self.kept = _RowCollector()
        super().__init__(run, current_worker_context.get(), threading.Event(), RunLog(run, self.kept))
        self._trial, self._step_range, self._session = trial, step_range, session
        self._last_recorded: RecordedStep | None = None
        self._reported = self._began = time.monotonic()

    def progress(self) -> dict[str, Any]:
        """Return what the trial's row shows while it is under way."""
        return {"rows": self.kept.rows}

    def block_runner(self, block: Block) -> BlockRunner:
        return TrialBlockRunner(self, block)

    @contextmanager
    def acting(self, step: Step) -> Iterator[None]:
        if not (self._session and isinstance(step, ActingStep)):
            with super().acting(step):
                yield
            return
        recorded = self._recorded_step_for(step)
        executor.call(recorded.save)
        is_sent = False
        try:
            with super().acting(step):
                is_sent = True
                yield
        except NotSent:
            is_sent = False
            raise
        finally:
            if is_sent:
                self._last_recorded = recorded
            else:
                executor.call(recorded.delete)
        executor.call(RecordedStep.objects.filter(pk=recorded.pk).update, outcome=StepOutcome.DONE)

    def note_last_screen(self) -> None:
        if self._last_recorded:
            with suppress(Halt):
                after = self._hierarchy()
                executor.call(RecordedStep.objects.filter(pk=self._last_recorded.pk).update, hierarchy_after=after)

    def _recorded_step_for(self, step: ActingStep) -> RecordedStep:
        data = json.dumps({step.type_name: step.to_data()}, ensure_ascii=False)
        return RecordedStep(
            job_id=self.run.job_id,
            session=self._session,
            device=self.run.device,
            trial_id=self._trial.pk,
            at=executor.call(clock.now),
            step=placeholders.fill(data, self.scrubbed_value_of, lambda value: json.dumps(value)[1:-1]),
            commit=self.is_commit(step),
            entered_for=self.run.job.key if self.is_commit(step) else "",
            hierarchy_before=self._hierarchy(),
        )

    def _hierarchy(self) -> str:
        with suppress(PhoneError, BadDump):
            return scrub(self.phone.screen().rewritten(artifacts.public_text))
        return ""

    def checkpoint(self) -> None:
        now = time.monotonic()
        if now - self._reported > REPORT_SECONDS:
            self._reported = now
            wanted = Trial.objects.filter(pk=self._trial.pk, status=Status.RUNNING, stop_requested=False)
            if not executor.call(wanted.update, path=self.path, **self.progress()):
                self._stop.set()
        if now - self._began > self.longest_seconds:
            raise Halt(Status.STOPPED, phrase("A try lasts at most %(limit)s seconds.", limit=self.longest_seconds))
        super().checkpoint()

    def artifacts_of(self, failure: Failure) -> artifacts.Artifacts:
        """Capture the screen only for a doubt: whoever tries a step is looking at the phone."""
        return super().artifacts_of(failure) if self.open_block and self.open_block.is_acting else artifacts.Artifacts()

    def _perform(self, step: Step, path: str) -> None:
        if path in self._step_range.performed or path in self._step_range.entered:
            super()._perform(step, path)

    def _attempt(self, step: Step) -> Phrase | None:
        if self.path not in self._step_range.entered or not step.enabled:
            return super()._attempt(step)
        inner = [each for steps in step.branches().values() for each in steps]
        if (block := as_block(step)) and self._step_range.commits_inside(self.path):
            return self.block_runner(block).perform(first=len(inner) - len(block.guarded) + 1)
        with suppress(*[LoopLeft] * step.repeats):
            self.perform(inner)
        return None


def perform(phone: Phone, device: Device, trial_id: int, runner: type[TrialRunner] = TrialRunner, **plan: Any) -> None:
    trial = executor.call(Trial.objects.get, pk=trial_id)
    if not executor.call(Trial.objects.filter(pk=trial_id).claim, worker=current_worker_context.get().worker):
        return
    run = executor.call(_unsaved_run, trial, device, **plan["job"])
    context = runner(trial, run, StepRange(run.revision.spec, plan["start"], plan["only"]), plan["session"])
    context.phone, phone.checkpoint, context.variables = phone, context.checkpoint, plan["variables"]
    mask = masking(phone, artifacts.public_text) if plan.get("masked") else nullcontext()
    with activity.reporting(device.pk, context.current_step), mask:
        status, reason, path = _outcome(context)
    context.note_last_screen()
    variables = {name: scrub(value)[:LONGEST_VARIABLE] for name, value in context.variables.items()}
    executor.call(ending.end, trial, status, fit_to_store(reason), path=path, variables=variables, **context.progress())


def _outcome(context: TrialRunner) -> tuple[Status, Phrase, str]:
    try:
        with suppress(RunEnded):
            context.perform([step for steps in context.spec.branches().values() for step in steps])
        if context.first_failure:
            raise context.first_failure
    except Failure as failure:
        return Status.FAILED, failure.reason, failure.path
    except Halt as halt:
        return halt.status, halt.reason, halt.failure.path if halt.failure else ""
    except UserError as problem:
        return Status.FAILED, problem.phrase, ""
    return Status.SUCCESS, Phrase(), ""


def _unsaved_run(trial: Trial, device: Device, name: str, **revision: Any) -> Run:
    unsaved = Revision(**revision)
    job = Job.objects.filter(key=trial.job_key).first()
    run = Run(
        job=job or Job(key=trial.job_key, name=name),
        revision=unsaved,
        device=device,
        trigger=Trigger.MANUAL,
        queued_at=trial.asked_at,
        sent_input=True,
    )
    run.trial_id = trial.pk
    return run


TRY = Operation("try", _("Try steps"), "jobs.run_job", perform, seconds=LONGEST_TRIAL_SECONDS)
