"""Take one identity through one block: claim, commit, verify. This is where "each account acts once" is kept."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import TYPE_CHECKING, NoReturn

from core import clock
from core.db import executor
from core.phrases import Phrase, UserError, phrase
from core.worker import timeouts
from dedup import identities
from dedup.claims import APP_CATCH_UP, Claim
from devices.driver import NotSent
from devices.driver.errors import TurnedDown
from jobs.models.run import Status
from jobs.runner import claiming, labels
from jobs.runner.app_state import AppState, Shown
from jobs.runner.block_identity import BlockIdentity
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.steplog import fit_to_store
from jobs.steps.base import Leave, Missed, Skipped, StepFailed
from jobs.steps.blocks import Block

if TYPE_CHECKING:
    from jobs.runner.context import Context

# How long `verify` gets straight after the commit, when the block has further steps that may bring it up.
EARLY_VERIFY_SECONDS = 3.0
# However short the timeout, `not_done` must last this long before an action is sent again.
NOT_DONE_SECONDS = 1.5
# After waiting this long for the database, the commit step finds its element again.
OLD_AIM_SECONDS = 10.0
MAX_AIMS = 4


class Stage(Enum):
    CLAIMED = auto()
    EXAMINING = auto()
    UNIDENTIFIED = auto()
    ACTING = auto()
    CLOSED = auto()


class _NoAction(Leave):
    """At the commit step, it turned out that this run must not act."""


class _AimAgain(Exception):
    """The commit step was about to be sent and has not been: `verify` shows, or the screen may have changed."""


class _HeldBack(Exception):
    """The run was halted at the driver's last check, so it is certain that the commit step was not sent."""

    def __init__(self, halt: Halt) -> None:
        self.halt = halt


class BlockRunner:
    _stage: Stage

    def __init__(self, context: "Context", block: Block) -> None:
        self._context, self._block, self._app = context, block, AppState(context, block)
        self.commit_step = block.commit_step
        self.account: str | None = None
        # While this is set, Stop waits.
        self.outlasts_stop = False

    @property
    def is_acting(self) -> bool:
        return self._stage is Stage.ACTING

    def perform(self, first: int) -> Phrase:
        """Run the block's steps, numbered from `first`. Raises `Skipped` if the identity is not due."""
        self._enter()
        self._context.open_block = self
        try:
            try:
                self._context.perform(self._block.guarded, first)
            except _NoAction as outcome:
                return outcome.phrase
            except Leave:
                self._leave()
                raise
            return self._leave()
        except Halt as halt:
            if halt.status == Status.STOPPED:
                self._verify_despite_stop()
            self._abandon(halt.reason)
            raise
        except Failure as failure:
            self._abandon(failure.reason, failure)
            raise
        except UserError as problem:
            self._abandon(problem.phrase, Failure(problem, ""))
            raise
        finally:
            self._context.open_block = None
            if self._stage is not Stage.CLOSED and self.account:
                self._context.left_undone = self.account

    def perform_commit(self) -> Phrase | None:
        if self._stage is Stage.EXAMINING:
            self._examine()
        # Before the step aims: in an app that is done, its element may be gone or disabled.
        elif self._follows_undone_account() or (self._app.is_readable and not self._app.not_done_shows()):
            self._read_before_commit()
        for _aim in range(MAX_AIMS):
            try:
                detail = self.commit_step.perform(self._context)
                break
            except _AimAgain:
                self._read_before_commit()
        else:
            raise StepFailed(phrase("The screen kept changing, so nothing was sent."))
        if self.is_acting and self._block.verify and self.commit_step is not self._block.guarded[-1]:
            self._finish_if_verified(EARLY_VERIFY_SECONDS)
        return detail

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Around the sending of the commit step, once its element has been found."""
        if self._stage is Stage.UNIDENTIFIED:
            executor.call(self._claim.open_doubt, self._unread)
            yield
            return
        self._account.check_still_shows()
        if self._stage is not Stage.CLAIMED:
            raise StepFailed(phrase("The commit step was reached a second time, and was not sent again."))
        if self._app.can_confirm and self._app.verify_shows():
            raise _AimAgain
        self._waited = time.monotonic() - timeouts.now()
        self._begin_acting()
        self._stage, self._sent_at = Stage.ACTING, timeouts.now()
        phone = self._context.phone
        checkpoint, phone.checkpoint = phone.checkpoint, self._last_check
        try:
            yield
        except NotSent as error:
            self._release(error.phrase)
            raise
        except TurnedDown:
            # A tap is also turned down when it closes its own window. Only `verify` can tell.
            if not self._app.can_confirm:
                raise
        except _AimAgain:
            self._claim_again(self._claim, Phrase())
            raise
        except _HeldBack as held:
            self._release(held.halt.reason)
            raise held.halt from None
        finally:
            phone.checkpoint = checkpoint

    def mark_done(self) -> None:
        if self.is_acting and not self._finish_if_verified(self._block.wait_seconds):
            raise Missed(phrase("The action was sent, but %(selector)s did not show.", selector=self._block.verify))
        if self._stage is not Stage.CLOSED:
            raise Skipped(phrase("Nothing was marked: no identity has acted."))

    def _enter(self) -> None:
        context, run = self._context, self._context.run
        try:
            self._identity = self._read_identity()
        except (Missed, identities.Unreadable) as error:
            self._enter_unidentified(error.phrase)
            return
        self._who = identities.describe(self._identity, str(run.device))
        context.note_identity(self._block, self._account)
        admitted = executor.call(claiming.claim_identity, run, self._block, self._identity)
        self.account = claiming.account_in(run, self._block, self._identity)
        self._claim, self._doubt = admitted.claim, admitted.doubt
        self._stage = Stage.EXAMINING if self._doubt else Stage.CLAIMED
        is_due_account = not self._doubt and self.account == self._identity
        if is_due_account and (earlier := labels.earlier_label(run, self._claim, self._account.all_present())):
            raise Skipped(self._doubt_as_label_of(earlier))
        if (doubt := self._doubt) and doubt.quiet_from and doubt.acted_at and self._block.not_done:
            # Before the block's steps open the page: one that was loaded earlier may not show a late action.
            timeout = timedelta(seconds=self._block.wait_seconds)
            wait = max(doubt.quiet_from, doubt.acted_at + timeout) - admitted.now
            context.sleep(min(wait, max(timeout, APP_CATCH_UP)).total_seconds())

    def _read_identity(self) -> str:
        self._account = BlockIdentity(self._context, self._block)
        return self._account.identity

    def _enter_unidentified(self, why: Phrase) -> None:
        run = self._context.run
        self._unread = phrase("The identity could not be read. %(why)s", why=fit_to_store(why))
        # With a roster, an account that can't be read is not known to be allowed.
        if self._block.needs_identity or executor.call(claiming.has_roster, run):
            raise Missed(self._unread)
        self._claim = executor.call(claiming.prepare, run, self._block, identities.unreadable_on(run.device_id)).claim
        if executor.call(claiming.must_wait_for_a_person, run, self._block):
            raise Skipped(phrase("The identity could not be read, and this phone has already acted without one."))
        self._stage = Stage.UNIDENTIFIED

    def _follows_undone_account(self) -> bool:
        """An account that was left undone looks just like this one, so nothing shows that the app has switched."""
        return bool(self._block.verify and self.account and self._context.left_undone not in (None, self.account))

    def _read_before_commit(self) -> None:
        """Wait for a steady state. Raises `_NoAction` if the app shows that nothing must be sent."""
        if self._stage is not Stage.CLAIMED:
            return
        do_again = executor.call(self._claim.is_to_be_done_again)
        confirmed = executor.call(self._claim.confirmed_on_this_phone)
        is_final = self._app.is_readable and not do_again
        follows = self._follows_undone_account()
        shown = self._app.before_commit(done_matters=is_final or bool(confirmed), may_not_have_switched=follows)
        if follows:
            self._context.left_undone = None
        if shown is not Shown.DONE or do_again:
            return
        if is_final:
            self._finish_unsent()
        alike = [identity for identity in confirmed if labels.look_alike(identity, self._identity)]
        if alike and self._account.is_read_from_screen and self.account == self._identity:
            raise _NoAction(self._doubt_as_label_of(alike[0]))

    def _doubt_as_label_of(self, earlier: str) -> Phrase:
        executor.call(self._claim.open_doubt, reason := labels.may_be(earlier))
        self._stage = Stage.CLOSED
        return reason

    def _finish_unsent(self) -> NoReturn:
        self._check_screen_is_current(self._claim.scope.period.end)
        if not executor.call(self._claim.finish_unsent):
            raise self._taken_away()
        self._stage = Stage.CLOSED
        self._question_first_actions()
        raise _NoAction(phrase("The app already shows that %(identity)s is done.", identity=self._who))

    def _question_first_actions(self, since: datetime | None = None) -> None:
        """An app that switches late gives a tap to the account before. That may be why this one shows as done."""
        if self.account == self._identity and self._context.loops:
            why = phrase("Its action may have gone to %(other)s, as the app may have switched late.", other=self._who)
            suspects = executor.call(self._claim.question_first_actions, why, since)
            self._context.to_revisit |= {(self._block.name, identity) for identity in suspects}

    def _examine(self) -> None:
        """Settle a doubt by what the app shows. Absence is no evidence."""
        doubt, signs = self._doubt, self._app
        assert doubt
        shown = signs.for_doubt(NOT_DONE_SECONDS)
        self._check_screen_is_current(doubt.period_end)
        self._context.to_revisit.discard((self._block.name, self._identity))
        if shown is Shown.DONE and (evidence := signs.evidence_for(doubt)):
            executor.call(self._claim.settle_as_done, doubt, evidence)
            self._stage = Stage.CLOSED
            if not self._claim.is_questioning(doubt):
                self._question_first_actions(since=doubt.acted_at)
            raise _NoAction(phrase("%(identity)s was in doubt, and the app shows that it is done.", identity=self._who))
        if self._claim.is_questioning(doubt):
            self._stage = Stage.ACTING
            raise StepFailed(phrase("The app no longer shows that %(identity)s is done.", identity=self._who))
        # Another phone can't rule out a tap that is still on its way to the one that was sent it.
        may_act = bool(doubt.quiet_from and doubt.device_id == self._context.run.device_id)
        if not (shown is Shown.NOT_DONE and may_act and executor.call(self._claim.take_over, doubt)):
            raise _NoAction(phrase("%(identity)s stays in doubt.", identity=self._who))
        self._stage = Stage.CLAIMED

    def _check_screen_is_current(self, period_end: datetime | None) -> None:
        """Fail unless what the app shows is about the claim's account and period."""
        self._context.reader.note_identities()
        self._account.check_still_shows()
        if period_end and period_end <= executor.call(clock.now):
            raise StepFailed(phrase("The period ended before it could act."))

    def _begin_acting(self) -> None:
        """Have the ledger say "acting", if need be after waiting for the next period and claiming again."""
        context, absent_sign = self._context, self._app.absent_sign
        while True:
            current, begun = executor.call(claiming.begin_acting, context.run, self._block, self._claim, absent_sign)
            if begun:
                self._send_by = time.time() + current.seconds_left - claiming.PERIOD_MARGIN_SECONDS / 2
                return
            if current.seconds_left < claiming.PERIOD_MARGIN_SECONDS:
                context.sleep(current.seconds_left + 0.01)
            elif current.claim.scope.key != self._claim.scope.key:
                self._claim_again(current.claim, phrase("The period ended before it could act."))
            else:
                raise self._taken_away()

    def _claim_again(self, claim: Claim, why: Phrase) -> None:
        self._release(why)
        if obstacle := executor.call(claim.take):
            raise _NoAction(claiming.explain(obstacle))
        self._claim, self._stage = claim, Stage.CLAIMED

    def _taken_away(self) -> StepFailed:
        return StepFailed(phrase("The claim on %(identity)s was taken away, so nothing was sent.", identity=self._who))

    def _last_check(self) -> None:
        """Between the ledger's word and the send, a worker can be paused, or the on-phone server need a restart."""
        try:
            self._context.checkpoint()
        except Halt as halt:
            raise _HeldBack(halt) from None
        if time.time() > self._send_by:
            raise NotSent(phrase("The period ended before it could act."))
        if time.monotonic() - timeouts.now() - self._waited > OLD_AIM_SECONDS:
            raise _AimAgain

    def _finish_if_verified(self, timeout: float) -> bool:
        if evidence := self._app.after_commit(timeout):
            executor.call(self._claim.finish, evidence)
            self._stage = Stage.CLOSED
            self._doubt_changed_label()
        return bool(evidence)

    def _doubt_changed_label(self) -> None:
        """Put the account's new label in doubt, if acting changed it: it would pass for an account that is due."""
        with suppress(UserError):  # The action stands, whatever becomes of the phone.
            if self.account and (label := self._account.relabelled()):
                reason = labels.may_be(self._identity)
                executor.call(claiming.doubt_if_due, self._context.run, self._block, label, reason)

    def _verify_despite_stop(self) -> None:
        """Give a commit that has been sent the rest of its timeout, rather than leave a doubt."""
        if self.is_acting and self._block.verify:
            self.outlasts_stop = True
            with suppress(Halt, UserError):
                self._finish_if_verified(max(0, self._sent_at + self._block.wait_seconds - timeouts.now()))

    def _leave(self) -> Phrase:
        if self._stage is Stage.UNIDENTIFIED:
            return self._unread
        if self._stage in (Stage.CLAIMED, Stage.EXAMINING):
            return self._leave_without_commit()
        self.mark_done()
        return phrase("%(identity)s is done.", identity=self._who)

    def _leave_without_commit(self) -> Phrase:
        """The job may have skipped the commit step because the app is done. It may also be on the wrong account."""
        if self._app.is_readable and self._app.verify_shows():
            self._context.reader.note_identities()
            try:
                if self._account.check_still_shows() or not self._block.identity_parts:
                    self._examine() if self._stage is Stage.EXAMINING else self._read_before_commit()
            except _NoAction as outcome:
                return outcome.phrase
        if self._stage is Stage.EXAMINING:
            return phrase("%(identity)s stays in doubt.", identity=self._who)
        self._release(reason := phrase("The block ended without reaching its commit step."))
        return reason

    def _release(self, reason: Phrase) -> None:
        executor.call(self._claim.release, fit_to_store(reason))
        self._stage = Stage.CLOSED

    def _abandon(self, reason: Phrase, failure: Failure | None = None) -> None:
        if self._stage in {Stage.CLAIMED, Stage.ACTING}:
            picture = self._context.artifacts_of(failure).screenshot if failure and self.is_acting else ""
            executor.call(self._claim.abandon, fit_to_store(reason), picture)
