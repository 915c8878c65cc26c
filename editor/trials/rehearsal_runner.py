"""Perform a rehearsal: every step up to each commit, which finds its element and is not sent. It takes no claim."""

from functools import partial
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import placeholders
from core.db import executor
from core.phrases import Phrase, phrase
from core.secrets.vault import scrub
from dedup import identities
from devices.screen.selectors import Selector
from devices.tasks.device_tasks import Operation
from editor.models import RehearsalResult as Result
from editor.trials import performing
from editor.trials.performing import TrialBlockRunner, TrialRunner
from jobs.runner import claiming, visit_plan
from jobs.runner.block_claim import NoAction
from jobs.runner.block_runner import BlockRunner
from jobs.runner.outcomes import Failure
from jobs.runner.steplog import fit_to_store
from jobs.runner.visit_runner import VisitRunner
from jobs.steps.base import Missed, RunFailed, Skipped, Step
from jobs.steps.blocks import Block
from jobs.steps.http import Http
from jobs.steps.visits import ForEachAccount

LONGEST_REHEARSAL_SECONDS = 3600
MOST_RESULTS = 2000


class _WouldSend(Exception):
    """The commit step has found its element, and would be sent now."""


class _RehearsedBlock(TrialBlockRunner):
    """A block that takes no claim, and ends at its commit step."""

    _context: "RehearsalRunner"

    @property
    def is_acting(self) -> bool:
        return False

    def perform(self, first: int) -> Phrase:
        context, self._name = self._context, ""
        self._result_seen = Result.NOT_REACHED
        try:
            self._enter()
            context.open_block = self
            context.perform(self.block.guarded, first)
            detail = phrase("The block ended without reaching its commit step.")
        except NoAction as outcome:
            detail = outcome.phrase
        except Skipped as skipped:
            context.note(self._name, self.block, Result.SKIPPED, skipped.phrase)
            raise
        except Failure as failure:
            context.note(self._name, self.block, Result.FAILED, failure.reason)
            raise
        except Missed as miss:
            context.note(self._name, self.block, Result.FAILED, miss.phrase)
            raise
        finally:
            context.open_block = None
        context.note(self._name, self.block, self._result_seen, detail)
        return detail

    def perform_commit(self) -> Phrase | None:
        context, step = self._context, self.commit_step
        # For an account that is done, the app may have taken the button away.
        if self._app.is_readable and self._app.verify_shows() and not self._app.not_done_shows():
            self._result_seen = Result.ALREADY_DONE
            raise NoAction(phrase("The app already shows that %(identity)s is done.", identity=self._name))
        try:
            return step.perform(context)
        except _WouldSend:
            element = context.try_find(step, 0) if isinstance(step, Selector) and not step.is_empty else None
        subject = placeholders.fill(step.subject(), context.scrubbed_value_of)
        self._result_seen = Result.WOULD_SEND
        what = context.describe_element(element) if element else subject
        raise NoAction(phrase("Not sent. %(step)s: %(what)s", step=Phrase(step.title), what=what))

    def committing(self) -> Any:
        self._identity.check_still_shows()
        raise _WouldSend

    def mark_done(self) -> None:
        raise Skipped(phrase("Nothing was marked: no identity has acted."))

    def _enter(self) -> None:
        context = self._context
        try:
            identity = self._read_identity()
        except identities.Unreadable as error:
            raise Missed(error.phrase) from error
        context.note_identity(self.block, self._identity)
        self._name = str(identities.describe(identity, str(context.run.device)))
        self.account = claiming.account_in(context.run, self.block, identity)
        if self.account and (refusal := executor.call(visit_plan.barred_accounts, context.run, [self.account])):
            raise Skipped(refusal[self.account])


class _RehearsedVisit(VisitRunner):
    """A visit to every account that may act, whether or not it has anything due."""

    _context: "RehearsalRunner"

    def _plan(self, accounts: list[str], *, needs_switch: bool = True) -> visit_plan.Plan:
        barred = executor.call(visit_plan.barred_accounts, self._context.run, accounts)
        return visit_plan.Plan(set(accounts) - barred.keys(), barred)

    def _log_turn(self, begun: tuple[int, float], account: str, result: Any, detail: Phrase) -> None:
        super()._log_turn(begun, account, result, detail)
        if detail and not any(row["account"] == account for row in self._context.results):
            self._context.note(account, None, Result.SKIPPED if result == result.SKIP else Result.FAILED, detail)


class RehearsalRunner(TrialRunner):
    longest_seconds = LONGEST_REHEARSAL_SECONDS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.results: list[dict[str, Any]] = []

    def block_runner(self, block: Block) -> BlockRunner:
        return _RehearsedBlock(self, block)

    def visit_runner(self, step: ForEachAccount) -> VisitRunner:
        return _RehearsedVisit(self, step)

    def progress(self) -> dict[str, Any]:
        return super().progress() | {"rehearsed": self.results}

    def note(self, account: str, block: Block | None, result: Result, detail: Phrase) -> None:
        if len(self.results) >= MOST_RESULTS:
            raise RunFailed(phrase("A rehearsal ends after %(limit)s blocks.", limit=MOST_RESULTS))
        chore = (block.name or block.label) if block else ""
        row = {"account": scrub(account), "chore": chore, "path": self.path, "result": result.value}
        self.results = [*self.results, row | {"detail": fit_to_store(detail).to_data()}]

    def _attempt(self, step: Step) -> Phrase | None:
        if isinstance(step, Http) and not self.is_commit(step) and not step.only_reads:
            raise Skipped(phrase("A rehearsal sends no request but GET and HEAD."))
        return super()._attempt(step)


REHEARSE = Operation(
    "rehearse",
    _("Rehearse a job"),
    "jobs.run_job",
    partial(performing.perform, runner=RehearsalRunner),
    seconds=LONGEST_REHEARSAL_SECONDS,
)
