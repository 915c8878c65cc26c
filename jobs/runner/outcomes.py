"""Define the exceptions that end a run early."""

from core.phrases import Phrase, UserError, phrase
from devices.driver import OutcomeUnknown
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.progress import failure_reasons
from jobs.runner.artifacts import Artifacts
from jobs.runner.steplog import Row
from jobs.steps.base import Missed


class Halt(Exception):
    """An order to end the run now: it was stopped, it is out of time, or its worker is. No step can catch this."""

    def __init__(self, status: Status, reason: Phrase) -> None:
        self.status, self.reason = status, reason
        # The step that it ended, once that is known.
        self.failure: Failure | None = None


class Paused(Halt):
    """A halt because all jobs are paused. Another run goes on after Resume."""

    def __init__(self) -> None:
        super().__init__(Status.STOPPED, phrase("All jobs were paused. It goes on after Resume."))


class Failure(Exception):
    """A step's problem, on its way up through the steps around it."""

    def __init__(self, problem: UserError, path: str) -> None:
        self.problem, self.path = problem, path
        self.reason = failure_reasons.at_step(path, problem.phrase)
        # Whose turn it was, for its picture.
        self.account = ""
        self.artifacts: Artifacts | None = None
        # The step's row, in case the log has not kept it.
        self.unlogged_row: Row | None = None

    @property
    def result(self) -> Result:
        if isinstance(self.problem, Missed):
            return Result.MISS
        return Result.UNKNOWN if isinstance(self.problem, OutcomeUnknown) else Result.ERROR
