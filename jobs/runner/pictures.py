"""Keep a run's screens, for its page: failures, `screenshot` steps and proofs. No other step takes one."""

import logging
from typing import TYPE_CHECKING

from core import clock
from core.db import executor
from core.phrases import Phrase, UserError, phrase, verbatim
from core.secrets.vault import scrub
from devices.driver import Unauthorized, Unreachable, WrongPhone
from jobs.models import RunPicture
from jobs.models.picture import Kind
from jobs.progress import proofs
from jobs.runner import artifacts
from jobs.runner.artifacts import Artifacts
from jobs.runner.outcomes import Failure
from jobs.runner.steplog import fit_to_store
from jobs.steps.base import Skipped

if TYPE_CHECKING:
    from jobs.runner.context import Context

MAX_SCREENSHOTS = 200
# Of the failures that loops go past. A doubt, and the failure that ends the run, have theirs in any case.
MAX_FAILURES = 50

logger = logging.getLogger(__name__)


class PictureKeeper:
    def __init__(self, context: "Context") -> None:
        self._context = context
        self._screenshots = 0
        # A problem may be wrapped in several failures on its way up, and has one picture.
        self._failures: dict[UserError, Artifacts] = {}

    @property
    def has_room_for_failures(self) -> bool:
        return len(self._failures) < MAX_FAILURES

    def keep_failure(self, failure: Failure) -> Artifacts:
        context, problem = self._context, failure.problem
        if isinstance(problem, Unreachable | Unauthorized | WrongPhone):
            return Artifacts()
        if problem not in self._failures:
            # A run that is out of time, or stopped, still has this much to do.
            with context.driver_checkpoint(lambda: None):
                kept = self._failures[problem] = artifacts.capture(context.phone, context.run)
            if kept.screenshot or kept.hierarchy:
                where = {"account": failure.account or context.whose_turn, "path": failure.path or context.path}
                self._add(Kind.FAILURE, failure.reason, image=kept.screenshot, hierarchy=kept.hierarchy, **where)
        return self._failures[problem]

    def keep_screenshot(self, label: str = "") -> str:
        self._screenshots += 1
        if self._screenshots > MAX_SCREENSHOTS:
            raise Skipped(phrase("A run keeps at most %(limit)s screenshots.", limit=MAX_SCREENSHOTS))
        name = artifacts.keep_screenshot(self._context.phone, self._context.run, self._screenshots)
        self._add(Kind.SCREENSHOT, verbatim(self._context.filled_for_log(label)), image=name)
        return name

    def keep_proof(self, block_name: str, scope_key: str) -> Phrase:
        """Keep the screen as the proof of an entry that is done. Return why that failed, which changes nothing else."""
        context = self._context
        if context.run.trial_id:
            return Phrase()
        try:
            with context.driver_checkpoint(lambda: None):
                name, size = artifacts.keep_proof(context.phone, context.run)
            self._add(Kind.PROOF, verbatim(block_name), image=name, size=size, scope_key=scope_key)
            proofs.delete_files(executor.call(proofs.drop_oldest))
        except Exception as error:  # The action stands, whatever is wrong with the phone, the picture or the disk.
            logger.warning("Run %s: could not keep a proof: %r", context.run.pk, error)
            why = error.phrase if isinstance(error, UserError) else verbatim(error)
            return phrase("No proof was kept. %(why)s", why=why)
        return Phrase()

    def _add(
        self, kind: Kind, caption: Phrase, account: str | None = None, path: str | None = None, **fields: object
    ) -> None:
        context = self._context
        if context.run.trial_id:
            return
        picture = RunPicture(
            run_id=context.run.pk,
            kind=kind,
            account=scrub(context.whose_turn if account is None else account)[:200],
            path=context.path if path is None else path,
            caption=fit_to_store(caption),
            **fields,
        )
        executor.call(_save, picture)


def _save(picture: RunPicture) -> None:
    picture.pk, picture.taken_at = None, clock.now()
    picture.save()
