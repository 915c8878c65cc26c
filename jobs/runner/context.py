"""What a step sees of its run, and the loop that performs steps."""

import math
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from core import database, placeholders
from core.phrases import NotFound, Phrase, Problem, phrase
from core.services import Shift
from devices.driver import OutcomeUnknown, Phone, Unauthorized, Unreachable, WrongPhone
from devices.screen import Element
from devices.selectors import Selector
from jobs import variables
from jobs.models import Run
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.runner import evidence
from jobs.runner.guard import Guard
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.reading import Reader
from jobs.runner.steplog import RunLog
from jobs.steps.base import ActingStep, Leave, Missed, Skipped, Step, StepFailed
from jobs.steps.blocks import Block

SomeSelector = TypeVar("SomeSelector", bound=Selector)

SLEEP_SLICE_SECONDS = 0.25


class Context:
    phone: Phone

    def __init__(self, run: Run, shift: Shift, stop: threading.Event, log: RunLog) -> None:
        self.run, self.spec, self.log = run, run.revision.spec, log
        self.variables: dict[str, str] = {}
        self.reader = Reader(self)
        self.block: Guard | None = None
        # What `on_error: continue` went past. The run still fails with it.
        self.first_failure: Failure | None = None
        self.worked: set[str] = set()
        self._shift, self._stop = shift, stop
        self._path = ""
        self._run_deadline = time.monotonic() + (self.spec.timeout or math.inf)
        self._step_deadline = math.inf

    def perform(self, steps: list[Step], first: int = 1) -> None:
        outer = self._path
        try:
            for number, step in enumerate(steps, first):
                self._path = f"{outer}.{number}" if outer else str(number)
                self._perform(step, self._path)
        finally:
            self._path = outer

    def perform_past_failure(self, steps: list[Step]) -> bool:
        """False if the steps failed in a way that leaves the phone fit to go on."""
        try:
            self.perform(steps)
        except Failure as failure:
            if not isinstance(failure.problem, StepFailed | OutcomeUnknown):
                raise
            if self.first_failure is None:
                self.first_failure = failure
                self.evidence_of(failure)
            return False
        return True

    def guard(self, block: Block) -> Guard:
        return Guard(self, block)

    @contextmanager
    def acting(self, step: Step) -> Iterator[None]:
        """Every tap, key, swipe and text is sent inside this, and nothing else is."""
        if not self.spec.blocks and not self.run.sent_input:
            self.run.sent_input = True
            if not database.call(Run.objects.filter(pk=self.run.pk, status=Status.RUNNING).update, sent_input=True):
                raise Halt(Status.INTERRUPTED, phrase("Its worker was given up."))
        if isinstance(step, ActingStep):
            self.reader.note_identities()
        try:
            if self.block and step is self.block.commit_step:
                with self.block.committing():
                    yield
            else:
                yield
        finally:
            self.reader.input_sent()

    def value_of(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        try:
            return database.call(variables.value_of, name, self.run, self.block.account if self.block else None)
        except NotFound as error:
            raise StepFailed(error.phrase) from error

    def fill(self, text: str) -> str:
        return placeholders.fill(text, self.value_of)

    def select(self, selector: SomeSelector) -> SomeSelector:
        return selector.fill(self.value_of)

    @contextmanager
    def binding(self, name: str, value: str) -> Iterator[None]:
        outer = self.variables.get(name)
        self.variables[name] = value
        try:
            yield
        finally:
            del self.variables[name]
            self.variables |= {} if outer is None else {name: outer}

    def look(self, selector: Selector, timeout: float) -> Element | None:
        return self.phone.find(self.select(selector), timeout)

    def find(self, selector: Selector, timeout: float) -> Element:
        if element := self.look(selector, timeout):
            return element
        raise self.miss(self.select(selector), timeout)

    def miss(self, selector: Selector, timeout: float) -> Missed:
        return Missed(
            phrase(
                "Nothing matched %(selector)s in %(seconds)s s.",
                selector=Selector.__str__(selector),
                seconds=f"{timeout:g}",
            )
        )

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._stop.wait(min(left, SLEEP_SLICE_SECONDS))
            self.checkpoint()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        outer = self._step_deadline
        self._step_deadline = min(outer, time.monotonic() + (math.inf if seconds is None else seconds))
        try:
            yield
        finally:
            self._step_deadline = outer

    def checkpoint(self) -> None:
        """Raises if the run may not go on. The driver calls this inside its waits, and last thing before it sends."""
        shift = self._shift
        while not shift.in_good_standing and not shift.ending.wait(0.1):
            pass
        if self._stop.is_set():
            raise Halt(Status.STOPPED, phrase("Stopped."))
        # A clean shutdown lets an action that has been sent be verified, rather than leave a doubt.
        if shift.ending.is_set() and not (shift.in_good_standing and self.block and self.block.is_acting):
            raise Halt(Status.INTERRUPTED, phrase("Its worker was stopped."))
        now = time.monotonic()
        if now > self._run_deadline:
            raise Halt(
                Status.FAILED, phrase("The job's timeout of %(seconds)s s passed.", seconds=f"{self.spec.timeout:g}")
            )
        if now > self._step_deadline:
            raise Missed(phrase("The timeout of the steps around it passed."))

    def evidence_of(self, failure: Failure) -> evidence.Evidence:
        """The screen as the failure left it. Ask before doing anything else on the phone."""
        if failure.evidence is None:
            failure.evidence = evidence.Evidence()
            if not isinstance(failure.problem, Unreachable | Unauthorized | WrongPhone):
                # A run that is out of time, or stopped, still has this much to do.
                checkpoint, self.phone.checkpoint = self.phone.checkpoint, lambda: None
                try:
                    failure.evidence = evidence.capture(self.phone, self.run)
                finally:
                    self.phone.checkpoint = checkpoint
        return failure.evidence

    def _perform(self, step: Step, path: str) -> None:
        begun = self.log.begin()
        try:
            detail = self._attempt(step)
        except Skipped as skipped:
            self.log.write(begun, step, path, Result.SKIP, skipped.phrase)
        except Leave as leave:
            self.log.write(begun, step, path, Result.SKIP, leave.phrase)
            raise
        except Halt as halt:
            row = self.log.write(begun, step, path, Result.ERROR, halt.reason)
            if halt.failure is None:
                halt.failure = Failure(StepFailed(halt.reason), path)
                halt.failure.unlogged_row = row
            raise
        except Failure as failure:
            self.log.write(begun, step, path, failure.result, failure.reason)
            if not (step.optional and failure.result == Result.MISS):
                raise
        except Problem as problem:
            own = Failure(problem, path)
            own.unlogged_row = self.log.write(begun, step, path, own.result, problem.phrase)
            if not (step.optional and own.result == Result.MISS):
                raise own from problem
        else:
            self.worked.add(path)
            self.log.write(begun, step, path, Result.OK, detail or Phrase())

    def _attempt(self, step: Step) -> Phrase | None:
        self.checkpoint()
        if not step.enabled:
            raise Skipped(phrase("The step is disabled."))
        if step.probability < 1 and random.random() >= step.probability:
            raise Skipped(phrase("Left out by chance."))
        if self.block and step is self.block.commit_step:
            return self.block.perform_commit()
        return step.perform(self)
