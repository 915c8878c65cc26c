"""Perform a run's steps in order: apply their options, catch their failures and write the step log."""

import random
import threading

from core.phrases import Phrase, UserError, phrase
from core.worker.services import WorkerContext
from jobs.models import Run
from jobs.models.steplog import Result
from jobs.runner.context import Context
from jobs.runner.forecast import Upcoming
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.steplog import Row, RunLog
from jobs.steps.base import Jump, Leave, Skipped, Step, StepFailed, StepNode, walk
from jobs.steps.blocks import IfEl, blocks_in
from jobs.steps.conditions import CONDITION_TIMEOUT, Condition
from jobs.steps.elements import WaitGone
from jobs.steps.scrolling import Scrolling


class StepRunner(Context):
    """A run's context, with the loop that performs its steps."""

    def __init__(self, run: Run, worker_context: WorkerContext, stop: threading.Event, log: RunLog) -> None:
        super().__init__(run, worker_context, stop, log)
        # The paths of the steps that have succeeded at least once.
        self.worked: set[str] = set()

    def current_step(self) -> Phrase:
        path = self.path
        step = next((node.step for node in self.spec.nodes if node.path == path), None)
        if step is None:
            return Phrase()
        return phrase("Step %(path)s: %(reason)s", path=path, reason=step.label or Phrase(step.title))

    def perform(self, steps: list[Step], first: int = 1) -> None:
        outer = self.path
        try:
            for number, step in enumerate(steps, first):
                self.path = f"{outer}.{number}" if outer else str(number)
                with self.forecast.during(step, steps[number - first + 1 :]):
                    self._perform(step, self.path)
        finally:
            self.path = outer

    def perform_node(self, node: StepNode, following: Upcoming = ()) -> None:
        outer, self.path = self.path, node.path
        try:
            with self.forecast.during(node.step, following):
                self._perform(node.step, node.path)
        finally:
            self.path = outer

    def perform_or_allow_retry(self, steps: list[Step], *, last: bool) -> bool:
        commits, first_failure, unseen = self._commits, self.first_failure, self.unseen
        passed = self.failures_passed
        try:
            self.perform(steps)
        except Failure as failure:
            if last or self._commits != commits or not isinstance(failure.problem, StepFailed):
                raise
            self.first_failure, self.unseen, self.failures_passed = first_failure, unseen, passed
            return False
        return True

    def _perform(self, step: Step, path: str) -> None:
        """Perform one step and write its log row."""
        begun, met, passed = self.log.begin(), self._identities_met, self.failures_passed
        self._looked_up.clear()
        try:
            detail = self._attempt(step)
        except Skipped as skipped:
            self._log(begun, step, path, Result.SKIP, skipped.phrase)
        except Leave as leave:
            self._log(
                begun, step, path, self._result_since(passed) if isinstance(leave, Jump) else Result.SKIP, leave.phrase
            )
            raise
        except Halt as halt:
            row = self._log(begun, step, path, Result.ERROR, halt.reason)
            if halt.failure is None:
                halt.failure = Failure(StepFailed(halt.reason), path)
                halt.failure.unlogged_row, halt.failure.account = row, self.whose_turn
            raise
        except Failure as failure:
            self._log(begun, step, path, failure.result, failure.reason)
            if not (step.optional and failure.result == Result.MISS):
                raise
            self._pass_optional_miss(step, failure, met)
        except UserError as problem:
            own = Failure(problem, path)
            own.account = self.whose_turn
            own.unlogged_row = self._log(begun, step, path, own.result, problem.phrase)
            if not (step.optional and own.result == Result.MISS):
                raise own from problem
            self._pass_optional_miss(step, own, met)
        else:
            self.worked.add(path)
            self._log(begun, step, path, self._result_since(passed), detail or Phrase())

    def _result_since(self, failures_passed: int) -> Result:
        """Return the result of a step that came to its end. A loop that went past a failure has failed all the same."""
        return Result.ERROR if self.failures_passed > failures_passed else Result.OK

    def _log(self, begun: tuple[int, float], step: Step, path: str, result: Result, detail: Phrase) -> Row | None:
        return self.log.write(begun, step, path, result, detail, self.filled_for_log(step.subject()))

    def _pass_optional_miss(self, step: Step, failure: Failure, met_before: int) -> None:
        """Go on after an optional step's miss, which may have cut a loop short or left an account unread."""
        self.phone.forget_screen()
        has_loop = any(node.step.repeats and blocks_in(node.step) for node in walk({"steps": [step]}))
        if has_loop or (self._identities_met == met_before and blocks_in(step)):
            cut_short = phrase("An optional step missed before every account was met. %(why)s", why=failure.reason)
            self.note_unseen(cut_short)

    def _show_rows_for(self, step: Step) -> None:
        """Scroll to the items' rows, waiting for their lists as long as the step would wait for its element."""
        timeout = step.wait_seconds
        if isinstance(step, IfEl) and step.dedup is None and step.timeout is None:
            timeout = CONDITION_TIMEOUT
        # These expect that their element may not be on the screen.
        if isinstance(step, Scrolling | WaitGone) and not step.repeats:
            timeout = 0
        if not isinstance(step, Condition):
            self.show_rows([step], timeout)
        if self.open_block and self.is_commit(step):
            block = self.open_block.block
            self.show_rows([sign for sign in (block.verify, block.not_done) if sign], 0)

    def _attempt(self, step: Step) -> Phrase | None:
        """Apply the options that every step has, then let the step do its work."""
        self.checkpoint()
        self.wait_while_paused()
        if not step.enabled:
            raise Skipped(phrase("The step is disabled."))
        if step.probability < 1 and random.random() >= step.probability:
            raise Skipped(phrase("Left out by chance."))
        self.popups.begin_step()
        if step.when and not self.conditions.holds(step.when):
            raise Skipped(phrase("Its condition does not hold."))
        if self.row_lists:
            self._show_rows_for(step)
        self.forecast.begin(step)
        if self.open_block and self.is_commit(step):
            return self.open_block.perform_commit()
        return step.perform(self)
