"""What a step sees of its run, and the loop that performs steps."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from core import placeholders
from core.db import executor
from core.phrases import NotFound, Phrase, UserError, phrase, verbatim
from core.secrets.vault import scrub
from core.worker import timeouts
from core.worker.services import WorkerContext
from devices.driver import Phone, PhoneError, Unauthorized, Unreachable, WrongPhone
from devices.screen.dump import Element
from devices.screen.selectors import Selector
from jobs.models import Run, SheetRow
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.runner import artifacts, run_data
from jobs.runner.block_identity import BlockIdentity
from jobs.runner.block_runner import BlockRunner
from jobs.runner.conditions import ConditionChecker
from jobs.runner.loop_runner import LoopRunner
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.popups import PopupHandler
from jobs.runner.reading import Reader
from jobs.runner.steplog import RunLog
from jobs.steps.base import ActingStep, Jump, Leave, Missed, Skipped, Step, StepFailed, walk
from jobs.steps.blocks import Block, IfEl, blocks_in
from jobs.steps.conditions import CONDITION_TIMEOUT, Condition
from jobs.steps.elements import WaitGone
from jobs.steps.flow import Container
from jobs.steps.rows import RowList, selectors_in
from jobs.steps.scrolling import Scrolling

SomeSelector = TypeVar("SomeSelector", bound=Selector)
T = TypeVar("T")

SLEEP_SLICE_SECONDS = 0.25
POLL_SECONDS = 0.05
MAX_VALUE_LENGTH = 1_000_000
MAX_SCREENSHOTS = 200


class Context:
    phone: Phone

    def __init__(self, run: Run, worker_context: WorkerContext, stop: threading.Event, log: RunLog) -> None:
        self.run, self.spec, self.log = run, run.revision.spec, log
        self.variables: dict[str, str] = {}
        self.reader, self.conditions, self.popups = Reader(self), ConditionChecker(self), PopupHandler(self)
        self.open_block: BlockRunner | None = None
        # What `on_error: continue` went past. The run still fails with it.
        self.first_failure: Failure | None = None
        # Why the run can't show that it saw every account.
        self.unseen = Phrase()
        # The loops that are under way, and the lists that they read from the screen, the outermost first.
        self.loops: list[LoopRunner] = []
        self.row_lists: list[RowList] = []
        # The account that was last left without its action. It is "" if its name is not known.
        self.left_undone: str | None = None
        # By block and identity, the actions that have come into question and need a second look.
        self.to_revisit: set[tuple[str, str]] = set()
        self._identities_met = 0
        self.worked: set[str] = set()
        self._worker_context, self._stop = worker_context, stop
        self._path = ""
        self._commits = self._screenshots = 0
        self._run_deadline = timeouts.now() + (self.spec.timeout or math.inf)
        self._step_deadline = math.inf

    @property
    def path(self) -> str:
        return self._path

    def current_step(self) -> Phrase:
        path = self._path
        step = next((node.step for node in self.spec.nodes if node.path == path), None)
        if step is None:
            return Phrase()
        return phrase("Step %(path)s: %(reason)s", path=path, reason=step.label or Phrase(step.title))

    def perform(self, steps: list[Step], first: int = 1) -> None:
        outer = self._path
        try:
            for number, step in enumerate(steps, first):
                self._path = f"{outer}.{number}" if outer else str(number)
                self._perform(step, self._path)
        finally:
            self._path = outer

    def looping(
        self, loop: Container, variable: str, on_error: str, items: list[str]
    ) -> AbstractContextManager[LoopRunner]:
        return LoopRunner(self, loop, variable, on_error, items).running()

    def note_identity(self, block: Block, account: BlockIdentity) -> None:
        self._identities_met += 1
        for rounds in self.loops:
            rounds.met.append((block, account))

    def show_rows(self, models: Sequence[Step | Condition | Selector], timeout: float) -> None:
        """Bring into view the row of each loop whose variable is used by the selectors in `models`."""
        for rows in self.row_lists:
            rows.show_row([selector for model in models for selector in selectors_in(model)], timeout)

    def note_unseen(self, why: Phrase) -> None:
        """Record that some account may have gone unseen, so that this run does not make the job complete."""
        self.unseen = self.unseen or why

    def perform_or_allow_retry(self, steps: list[Step], *, last: bool) -> bool:
        """False if the steps failed and may be performed again: no commit, and no action of unknown outcome."""
        commits, first_failure, unseen = self._commits, self.first_failure, self.unseen
        try:
            self.perform(steps)
        except Failure as failure:
            if last or self._commits != commits or not isinstance(failure.problem, StepFailed):
                raise
            self.first_failure, self.unseen = first_failure, unseen
            return False
        return True

    def is_commit(self, step: Step) -> bool:
        return self.open_block is not None and step is self.open_block.commit_step

    def block_runner(self, block: Block) -> BlockRunner:
        return BlockRunner(self, block)

    @contextmanager
    def acting(self, step: Step) -> Iterator[None]:
        """Every tap, key, swipe and text is sent inside this, and nothing else is."""
        if not self.spec.blocks and not self.run.sent_input:
            self.run.sent_input = True
            if not executor.call(Run.objects.filter(pk=self.run.pk, status=Status.RUNNING).update, sent_input=True):
                raise Halt(Status.INTERRUPTED, phrase("Its worker was given up."))
        block = self.open_block if self.is_commit(step) else None
        with self.popups.paused():
            if block or (isinstance(step, ActingStep) and step.touches_phone):
                self.reader.note_identities()
            self._commits += block is not None
            try:
                with block.committing() if block else nullcontext():
                    yield
            finally:
                if step.touches_phone:
                    self.reader.input_sent()

    def assign(self, name: str, value: str) -> Phrase:
        if len(value) > MAX_VALUE_LENGTH:
            raise StepFailed(phrase("A variable holds at most %(limit)s characters.", limit=MAX_VALUE_LENGTH))
        self.variables[name] = value
        return verbatim(f"{name} = {value}")

    def value_of(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        try:
            return executor.call(
                run_data.value_of, name, self.run, self.open_block.account if self.open_block else None
            )
        except NotFound as error:
            raise StepFailed(error.phrase) from error

    def work_list(self, name: str) -> Iterator[SheetRow]:
        last_id = 0
        while rows := executor.call(run_data.work_list_rows, name, last_id):
            last_id = rows[-1].pk
            yield from rows

    def done_identities(self, block: Block) -> set[str]:
        return executor.call(run_data.done_identities, self.run, block)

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

    def try_find(self, selector: Selector, timeout: float) -> Element | None:
        wanted = self.select(selector)
        return self.popups.search(lambda seconds: self.phone.find(wanted, seconds), timeout, wanted)

    def find_all(self, selector: Selector, timeout: float) -> list[Element]:
        wanted = self.select(selector)
        return self.popups.search(lambda seconds: self.phone.find_all(wanted, seconds), timeout, wanted)

    def find(self, selector: Selector, timeout: float) -> Element:
        if element := self.try_find(selector, timeout):
            return element
        raise self.miss(selector, timeout)

    def miss(self, selector: Selector, timeout: float) -> Missed:
        reason = phrase(
            "Nothing matched %(selector)s in %(seconds)s s.",
            selector=Selector.__str__(selector.fill(self._public_value_of)),
            seconds=f"{timeout:g}",
        )
        return self.explained(reason, selector)

    def explained(self, reason: Phrase, selector: Selector | None = None) -> Missed:
        """A miss that also says what the phone shows instead."""
        with suppress(PhoneError):
            nearest = self.phone.screen().nearest((selector or Selector()).fill(self._public_value_of))
            reason = phrase(
                "%(reason)s In front: %(app)s. On the screen: %(elements)s.",
                reason=reason,
                app=self.phone.foreground_app() or "—",
                elements="; ".join(map(self.shown, nearest)) or "—",
            )
        return Missed(reason)

    @staticmethod
    def shown(element: Element) -> str:
        # Secrets go first: once a label is shortened, the part of one that is left would not be recognised.
        return str(replace(element, text=artifacts.public_text(element), desc=scrub(element.desc)))

    def _public_value_of(self, name: str) -> str:
        with suppress(StepFailed):
            return scrub(self.value_of(name))
        return "0"

    def wait_until(self, look: Callable[[], T], timeout: float) -> T:
        """Look until the answer is true or the time is up, and at least once."""
        deadline = timeouts.now() + timeout
        while not (found := look()) and (left := deadline - timeouts.now()) > 0:
            self.sleep(min(left, POLL_SECONDS))
        return found

    def keep_screenshot(self) -> str:
        self._screenshots += 1
        if self._screenshots > MAX_SCREENSHOTS:
            raise Skipped(phrase("A run keeps at most %(limit)s screenshots.", limit=MAX_SCREENSHOTS))
        return artifacts.keep_screenshot(self.phone, self.run, self._screenshots)

    def extend_deadline(self, seconds: float) -> None:
        self._run_deadline = max(self._run_deadline, timeouts.now() + seconds)

    def sleep(self, seconds: float) -> None:
        until = timeouts.now() + seconds
        while (left := until - timeouts.now()) > 0:
            pause = time.sleep if self.open_block and self.open_block.outlasts_stop else self._stop.wait
            pause(min(left, SLEEP_SLICE_SECONDS))
            self.checkpoint()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        outer = self._step_deadline
        self._step_deadline = min(outer, timeouts.now() + (math.inf if seconds is None else seconds))
        try:
            yield
        finally:
            self._step_deadline = outer

    def checkpoint(self) -> None:
        """Raises if the run may not go on. The driver calls this inside its waits, and last thing before it sends."""
        worker_context = self._worker_context
        worker_context.wait_for_heartbeat()
        if self._stop.is_set() and not (self.open_block and self.open_block.outlasts_stop):
            raise Halt(Status.STOPPED, phrase("Stopped."))
        # A clean shutdown lets an action that has been sent be verified, rather than leave a doubt.
        if worker_context.ending.is_set() and not (
            worker_context.heartbeat_is_fresh and self.open_block and self.open_block.is_acting
        ):
            raise Halt(Status.INTERRUPTED, phrase("Its worker was stopped."))
        now = timeouts.now()
        if now > self._run_deadline:
            raise Halt(
                Status.FAILED, phrase("The job's timeout of %(seconds)s s passed.", seconds=f"{self.spec.timeout:g}")
            )
        if now > self._step_deadline:
            raise Missed(phrase("The timeout of the steps around it passed."))

    def artifacts_of(self, failure: Failure) -> artifacts.Artifacts:
        """The screen as the failure left it. Ask before doing anything else on the phone."""
        if failure.artifacts is None:
            failure.artifacts = artifacts.Artifacts()
            if not isinstance(failure.problem, Unreachable | Unauthorized | WrongPhone):
                # A run that is out of time, or stopped, still has this much to do.
                checkpoint, self.phone.checkpoint = self.phone.checkpoint, lambda: None
                try:
                    failure.artifacts = artifacts.capture(self.phone, self.run)
                finally:
                    self.phone.checkpoint = checkpoint
        return failure.artifacts

    def _perform(self, step: Step, path: str) -> None:
        begun, met = self.log.begin(), self._identities_met
        try:
            detail = self._attempt(step)
        except Skipped as skipped:
            self.log.write(begun, step, path, Result.SKIP, skipped.phrase)
        except Leave as leave:
            self.log.write(begun, step, path, Result.OK if isinstance(leave, Jump) else Result.SKIP, leave.phrase)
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
            self._forgive(step, failure, met)
        except UserError as problem:
            own = Failure(problem, path)
            own.unlogged_row = self.log.write(begun, step, path, own.result, problem.phrase)
            if not (step.optional and own.result == Result.MISS):
                raise own from problem
            self._forgive(step, own, met)
        else:
            self.worked.add(path)
            self.log.write(begun, step, path, Result.OK, detail or Phrase())

    def _forgive(self, step: Step, failure: Failure, met_before: int) -> None:
        """Go on after an optional step's miss, which may have cut a loop short or left an account unread."""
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
        if self.is_commit(step):
            block = next(block for block in self.spec.blocks if block.commit_step is step)
            self.show_rows([sign for sign in (block.verify, block.not_done) if sign], 0)

    def _attempt(self, step: Step) -> Phrase | None:
        self.checkpoint()
        if not step.enabled:
            raise Skipped(phrase("The step is disabled."))
        if step.probability < 1 and random.random() >= step.probability:
            raise Skipped(phrase("Left out by chance."))
        self.popups.begin_step()
        if step.when and not self.conditions.holds(step.when):
            raise Skipped(phrase("Its condition does not hold."))
        if self.row_lists:
            self._show_rows_for(step)
        if self.open_block and step is self.open_block.commit_step:
            return self.open_block.perform_commit()
        return step.perform(self)
