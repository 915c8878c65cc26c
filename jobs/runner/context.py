"""Give steps what they need of their run: the phone, variables, searches, waits and the open block."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from core import placeholders
from core.db import executor
from core.phrases import NotFound, Phrase, phrase, verbatim
from core.secrets import scrubbing
from core.secrets.vault import scrub
from core.worker import timeouts
from core.worker.services import WorkerContext
from devices import connections
from devices.driver import Phone
from devices.screen import privacy
from devices.screen.dump import Element, Screen
from devices.screen.selectors import Selector
from jobs.models import Run, SheetRow
from jobs.models.run import Status
from jobs.runner import artifacts, run_data
from jobs.runner.account_tracker import AccountTracker
from jobs.runner.asker import Asker
from jobs.runner.block_identity import BlockIdentity
from jobs.runner.block_runner import BlockRunner
from jobs.runner.conditions import ConditionChecker
from jobs.runner.forecast import Forecast, Upcoming
from jobs.runner.loop_runner import LoopRunner
from jobs.runner.outcomes import Failure, Halt, Paused
from jobs.runner.pictures import PictureKeeper
from jobs.runner.popups import PopupHandler
from jobs.runner.reading import Reader
from jobs.runner.steplog import RunLog
from jobs.runner.visit_runner import VisitRunner
from jobs.scheduling import parameters
from jobs.spec.variables import account_column, is_secret
from jobs.steps import misses
from jobs.steps.base import ActingStep, Missed, Step, StepFailed, StepNode
from jobs.steps.blocks import Block
from jobs.steps.conditions import Condition
from jobs.steps.flow import Container
from jobs.steps.rows import RowList, selectors_in
from jobs.steps.visits import ForEachAccount

SomeSelector = TypeVar("SomeSelector", bound=Selector)
T = TypeVar("T")

SLEEP_SLICE_SECONDS = 0.25
POLL_SECONDS = 0.05
MAX_VALUE_LENGTH = 1_000_000


class Context(ABC):
    """The state and services of one run, as its steps see them. `StepRunner` adds the loop that performs them."""

    phone: Phone

    def __init__(self, run: Run, worker_context: WorkerContext, stop: threading.Event, log: RunLog) -> None:
        self.run, self.spec, self.log = run, run.revision.spec, log
        self.variables: dict[str, str] = {}
        self.reader, self.conditions, self.popups = Reader(self), ConditionChecker(self), PopupHandler(self)
        self.accounts, self.asker, self.pictures = AccountTracker(self), Asker(self), PictureKeeper(self)
        self.forecast = Forecast(self)
        # Set while all jobs are paused. A trial's never is.
        self.paused, self._ignores_pause = threading.Event(), False
        self._connection = ExitStack()
        self.open_block: BlockRunner | None = None
        self.visit: VisitRunner | None = None
        # What `on_error: continue` went past. The run still fails with it.
        self.first_failure: Failure | None = None
        self.failures_passed = 0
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
        self._worker_context, self._stop = worker_context, stop
        self.worker = worker_context.worker
        # The path of the step that is being performed, such as "2.1".
        self.path = ""
        self._commits = 0
        # What the current step has looked up, for its log row.
        self._looked_up: dict[str, str] = {}
        self._run_deadline = timeouts.now() + (self.spec.timeout or math.inf)
        self._step_deadline = math.inf

    @abstractmethod
    def perform(self, steps: list[Step], first: int = 1) -> None:
        """Perform the current step's own steps, numbered from `first`."""

    @abstractmethod
    def perform_or_allow_retry(self, steps: list[Step], *, last: bool) -> bool:
        """Perform steps. Return False if they failed with no commit and no action of unknown outcome."""

    @abstractmethod
    def perform_node(self, node: StepNode, following: Upcoming = ()) -> None:
        """Perform one step under its own path, wherever the run is."""

    def connect(self) -> None:
        """Get the driver of the run's phone, after checking that it is still that phone."""
        self.phone = self._connection.enter_context(connections.use(self.run.device, self.checkpoint))
        self._connection.enter_context(self.phone.reading_ahead())

    def disconnect(self) -> None:
        """Give the driver back, so that a person's device tasks share its on-phone server."""
        self._connection.close()

    @contextmanager
    def connected(self) -> Iterator[None]:
        with self._connection:
            self.connect()
            yield

    def block_runner(self, block: Block) -> BlockRunner:
        return BlockRunner(self, block)

    def visit_runner(self, step: ForEachAccount) -> VisitRunner:
        return VisitRunner(self, step)

    def looping(
        self, loop: Container, variable: str, on_error: str, items: list[str]
    ) -> AbstractContextManager[LoopRunner]:
        return LoopRunner(self, loop, variable, on_error, items).running()

    def note_identity(self, block: Block, identity: BlockIdentity) -> None:
        self._identities_met += 1
        self.accounts.note_block(block, identity)
        for loop in self.loops:
            loop.met.append((block, identity))

    def show_rows(self, models: Sequence[Step | Condition | Selector], timeout: float) -> None:
        """Bring into view the row of each loop whose variable is used by the selectors in `models`."""
        for rows in self.row_lists:
            rows.show_row([selector for model in models for selector in selectors_in(model)], timeout)

    def note_unseen(self, why: Phrase) -> None:
        """Record that some account may have gone unseen, so that this run does not make the job complete."""
        self.unseen = self.unseen or why

    def is_commit(self, step: Step) -> bool:
        return self.open_block is not None and step is self.open_block.commit_step

    @contextmanager
    def acting(self, step: Step) -> Iterator[None]:
        """Wrap the sending of input. Every tap, key, swipe and text is sent inside this, and nothing else is."""
        if not self.spec.blocks and not self.run.sent_input:
            self.run.sent_input = True
            if not executor.call(Run.objects.filter(pk=self.run.pk, status=Status.RUNNING).update, sent_input=True):
                raise Halt(Status.INTERRUPTED, phrase("Its worker was given up."))
        block = self.open_block if self.is_commit(step) else None
        with self.popups.paused(is_verified_commit=bool(block and block.block.verify)):
            if block or (isinstance(step, ActingStep) and step.touches_phone):
                self.reader.note_identities()
            self._commits += block is not None
            try:
                with block.committing() if block else nullcontext(), self.forecast.sending(step):
                    yield
            finally:
                if step.touches_phone:
                    self.reader.input_sent(ago=self.phone.finder.seconds_waited_in_vain)
                else:
                    self.phone.forget_screen()  # A request to the app's server may change what it shows.

    def assign(self, name: str, value: str) -> Phrase:
        if len(value) > MAX_VALUE_LENGTH:
            raise StepFailed(phrase("A variable holds at most %(limit)s characters.", limit=MAX_VALUE_LENGTH))
        self.variables[name] = value
        return verbatim(f"{name} = {value}")

    @property
    def account(self) -> str | None:
        """The account that is being visited, or else that of the open block."""
        return next((each.account for each in (self.visit, self.open_block) if each), None)

    @property
    def whose_turn(self) -> str:
        """The account or item that the outermost loop has come to, or else the account of the open block."""
        return next((loop.turn for loop in self.loops if loop.turn), self.account or "")

    def value_of(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        try:
            value = self._looked_up[name] = executor.call(run_data.value_of, name, self.run, self.account)
        except NotFound as error:
            raise StepFailed(error.phrase) from error
        return value

    def filled_for_log(self, text: str) -> str:
        """Fill in the values that are at hand, with no query. A secret, or a name with no value, stays as written."""

        def shown(name: str) -> str:
            value = self.variables.get(name, self._looked_up.get(name))
            # A secret column's cell that is this short would not be scrubbed.
            is_short_cell = account_column(name) is not None and len(value or "") < scrubbing.SHORTEST
            is_hidden = is_short_cell or is_secret(name) or parameters.is_secret(self.spec, name)
            return f"${{{name}}}" if value is None or is_hidden else value

        return placeholders.fill(text, shown)

    def work_list(self, name: str) -> Iterator[SheetRow]:
        last_id = 0
        while rows := executor.call(run_data.work_list_rows, name, last_id):
            last_id = rows[-1].pk
            yield from rows

    def done_identities(self, block: Block) -> set[str]:
        return executor.call(run_data.done_identities, self.run, block)

    def treat_as_secret(self, value: str) -> None:
        """Hide a value that is about to be typed from logs and saved screens."""
        scrubbing.remember(value)
        executor.call(privacy.expect_secret, self.run.device)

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
        raise misses.not_found(self, selector, timeout)

    @staticmethod
    def describe_element(element: Element) -> str:
        # Secrets go first: once a label is shortened, the part of one that is left would not be recognised.
        return str(replace(element, text=artifacts.public_text(element), desc=scrub(element.desc)))

    @staticmethod
    def masked(screen: Screen) -> Screen:
        labels = {each.position or 0: (artifacts.public_text(each), scrub(each.desc)) for each in screen.elements}
        return screen.with_labels(labels)

    @staticmethod
    def public_label(element: Element) -> str:
        return artifacts.public_text(element) or scrub(element.desc)

    def scrubbed_value_of(self, name: str) -> str:
        """Return a variable's value for a message: without secrets, and "0" if it has none."""
        with suppress(StepFailed):
            return scrub(self.value_of(name))
        return "0"

    def wait_until(self, look: Callable[[], T], timeout: float) -> T:
        """Look until the answer is true or the time is up, and at least once."""
        deadline = (looked_at := timeouts.now()) + timeout
        while not (found := look()) and not timeouts.has_run_out(deadline, looked_at):
            self.sleep(min(deadline - timeouts.now(), POLL_SECONDS))
            looked_at = timeouts.now()
        return found

    def extend_deadline(self, seconds: float) -> None:
        self._run_deadline = max(self._run_deadline, timeouts.now() + seconds)

    def sleep(self, seconds: float) -> None:
        self.phone.forget_screen()
        until = timeouts.now() + seconds
        while (left := until - timeouts.now()) > 0:
            pause = time.sleep if self.open_block and self.open_block.outlasts_stop else self._stop.wait
            pause(min(left, SLEEP_SLICE_SECONDS))
            self.checkpoint()

    def stand_by(self, seconds: float) -> None:
        """Wait for a person, which counts towards no timeout. Stop ends the wait; a pause is the caller's to notice."""
        with timeouts.paused():
            self._stop.wait(seconds)
        with self.ignoring_pause():
            self.checkpoint()

    def wait_while_paused(self) -> None:
        """End the run for a pause or, if a new run could repeat what it has done, wait here for Resume."""
        while self.paused.is_set() and not (self.open_block and self.open_block.has_committed):
            self.checkpoint()
            self.stand_by(SLEEP_SLICE_SECONDS)

    @contextmanager
    def ignoring_pause(self) -> Iterator[None]:
        """Keep a pause from ending the run. It still holds the run between two steps."""
        outer, self._ignores_pause = self._ignores_pause, True
        try:
            yield
        finally:
            self._ignores_pause = outer

    @property
    def _can_end_for_pause(self) -> bool:
        if self._ignores_pause or (self.open_block and self.open_block.has_committed):
            return False
        return bool(self.spec.blocks) or self.spec.repeatable or not self.run.sent_input

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        outer = self._step_deadline
        self._step_deadline = min(outer, timeouts.now() + (math.inf if seconds is None else seconds))
        try:
            yield
        finally:
            self._step_deadline = outer

    def checkpoint(self) -> None:
        """Raise if the run may not go on. The driver calls this inside its waits, and last thing before it sends."""
        worker, block = self._worker_context, self.open_block
        worker.wait_for_heartbeat()
        if self._stop.is_set() and not (block and block.outlasts_stop):
            raise Halt(Status.STOPPED, phrase("Stopped."))
        # A clean shutdown lets an action that has been sent be verified, rather than leave a doubt.
        if worker.ending.is_set() and not (worker.heartbeat_is_fresh and block and block.is_acting):
            raise Halt(Status.INTERRUPTED, phrase("Its worker was stopped."))
        if self.paused.is_set() and self._can_end_for_pause:
            raise Paused
        now = timeouts.now()
        if now > self._run_deadline:
            raise Halt(
                Status.FAILED, phrase("The job's timeout of %(seconds)s s passed.", seconds=f"{self.spec.timeout:g}")
            )
        if now > self._step_deadline:
            raise Missed(phrase("The timeout of the steps around it passed."))

    @contextmanager
    def driver_checkpoint(self, check: Callable[[], None]) -> Iterator[None]:
        """Have the driver call `check` in place of `checkpoint`."""
        outer, self.phone.checkpoint = self.phone.checkpoint, check
        try:
            yield
        finally:
            self.phone.checkpoint = outer

    def artifacts_of(self, failure: Failure) -> artifacts.Artifacts:
        """Capture the screen as the failure left it. Call it before doing anything else on the phone."""
        if failure.artifacts is None:
            failure.artifacts = self.pictures.keep_failure(failure)
        return failure.artifacts
