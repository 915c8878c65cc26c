"""Take one identity through one block: claim, commit, verify. This is where "each account acts once" is kept."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NoReturn

from core.db import executor
from core.phrases import Phrase, UserError, joined, phrase
from core.worker import timeouts
from dedup import identities
from dedup.claims import APP_CATCH_UP
from dedup.models import LedgerEntry
from devices.driver import NotSent
from devices.driver.errors import TurnedDown
from jobs.models.run import Status
from jobs.runner import claiming, labels, questions
from jobs.runner.app_state import AppState, Shown, can_be_read
from jobs.runner.block_claim import BlockClaim, NoAction, Stage, check_period
from jobs.runner.block_identity import BlockIdentity
from jobs.runner.last_check import AimAgain, HaltedBeforeSend, LastCheck
from jobs.runner.outcomes import Failure, Halt
from jobs.runner.steplog import fit_to_store
from jobs.steps import misses
from jobs.steps.base import Leave, Missed, Skipped, StepFailed
from jobs.steps.blocks import Block

if TYPE_CHECKING:
    from jobs.runner.context import Context

# How long `verify` gets straight after the commit, when the block has further steps that may bring it up.
EARLY_VERIFY_SECONDS = 3.0
# However short the timeout, `not_done` must last this long before an action is sent again.
NOT_DONE_SECONDS = 1.5
MAX_AIMS = 4
SIGN_IS_LEFT_OVER = phrase(
    "The app still shows the time before as done, so nothing more was sent. To act while it does, leave “not_done” out."
)
MAY_BE_DONE_BY_HAND = phrase("A person had the phone, and the app does not show whether they did this by hand.")


class BlockRunner:
    """One visit to a block. It reads the app's state, and tells its `BlockClaim` what to record."""

    _claim: BlockClaim
    _result: claiming.ClaimResult

    def __init__(self, context: "Context", block: Block) -> None:
        self._context, self.block, self._app = context, block, AppState(context, block)
        self.commit_step = block.commit_step
        # None if the identity is a phone or a work list's item, or could not be read.
        self.account: str | None = None
        # While this is set, Stop waits.
        self.outlasts_stop = False
        self._sent_at: float | None = None
        # The commit step may have been sent, so the rest of the block is not interrupted by a pause or a question.
        self.has_committed = False
        # Why the proof could not be kept.
        self._no_proof = Phrase()

    @property
    def is_acting(self) -> bool:
        return self._claim.stage is Stage.ACTING

    def perform(self, first: int) -> Phrase:
        """Run the block's steps, numbered from `first`. Raises `Skipped` if the identity is not due."""
        self._enter()
        detail = self._perform_turn(first)
        while self._claim.is_done and self._result.tally and self._result.tally.due > 1:
            if (was_sent := self._sent_at is not None) and self._context.visit:
                self._context.visit.before_turn(self.block)
            try:
                self._take_claim(self._claim.identity)
            except Skipped as skipped:
                return joined([skipped.phrase, self._no_proof])
            if self._result.doubt:
                break
            if was_sent:
                detail = self._perform_turn(first)
            else:  # The app showed the block as done before anything was sent, which goes for every turn.
                self._claim.finish_unsent()
        return joined([detail, self._no_proof])

    def _perform_turn(self, first: int) -> Phrase:
        self._context.open_block, self.has_committed = self, False
        try:
            return self._perform_steps(first)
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
            if self._claim.stage is not Stage.CLOSED and self.account:
                self._context.left_undone = self.account

    def perform_commit(self) -> Phrase | None:
        """Perform the commit step, unless the app shows that it must not be sent."""
        if self._context.spec.asks and self._claim.stage is not Stage.UNIDENTIFIED:
            self._check_after_hand_over()
        if self._claim.stage is Stage.CLAIMED and (doubt := self._result.doubt_before):
            self._confirm_turn_before(doubt)
        if self._claim.stage is Stage.EXAMINING:
            self._examine_doubt()
        # Before the step aims: in an app that is done, its element may be gone or disabled.
        elif self._follows_undone_account() or (self._app.is_readable and not self._app.not_done_shows()):
            self._read_before_commit()
        for _aim in range(MAX_AIMS):
            try:
                detail = self.commit_step.perform(self._context)
                break
            except AimAgain:
                self._read_before_commit()
        else:
            raise StepFailed(phrase("The screen kept changing, so nothing was sent."))
        if self.is_acting and self.block.verify and self.commit_step is not self.block.guarded[-1]:
            self._finish_if_verified(EARLY_VERIFY_SECONDS)
        return detail

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Wrap the sending of the commit step, once its element has been found. The ledger is written first."""
        claim = self._claim
        if claim.stage is Stage.UNIDENTIFIED:
            self.has_committed = True
            executor.call(claim.ledger.open_doubt, self._why_unidentified)
            yield
            return
        self._identity.check_still_shows()
        if claim.stage is not Stage.CLAIMED:
            raise StepFailed(phrase("The commit step was reached a second time, and was not sent again."))
        if self._app.can_confirm and self._app.verify_shows():
            raise AimAgain
        last_check = LastCheck(self._context)
        send_by = claim.begin_acting(self._app.absent_sign)
        self._sent_at, self.has_committed = timeouts.now(), True
        try:
            with self._context.driver_checkpoint(lambda: last_check.check(send_by)):
                yield
        except NotSent as error:
            claim.release(error.phrase)
            raise
        except TurnedDown:
            # A tap is also turned down when it closes its own window. Only `verify` can tell.
            if not self._app.can_confirm:
                raise
        except AimAgain:
            claim.take_again(claim.ledger, Phrase())
            raise
        except HaltedBeforeSend as halted:
            claim.release(halted.halt.reason)
            raise halted.halt from None

    def mark_done(self) -> None:
        if self.is_acting and not self._finish_if_verified(self.block.wait_seconds):
            reason = phrase("The action was sent, but %(selector)s did not show.", selector=self.block.verify)
            raise misses.with_words(self._context, reason)
        if self._claim.stage is not Stage.CLOSED:
            raise Skipped(phrase("Nothing was marked: no identity has acted."))

    def _perform_steps(self, first: int) -> Phrase:
        try:
            self._context.perform(self.block.guarded, first)
        except NoAction as outcome:
            return outcome.phrase
        except Leave:
            self._leave()
            raise
        return self._leave()

    # Entering the block

    def _enter(self) -> None:
        context, run = self._context, self._context.run
        try:
            identity = self._read_identity()
        except (Missed, identities.Unreadable) as error:
            self._enter_unidentified(error.phrase)
            return
        context.note_identity(self.block, self._identity)
        self._take_claim(identity)
        self.account = claiming.account_in(run, self.block, identity)
        result, doubt = self._result, self._result.doubt
        is_due_account = not doubt and self._identity_is_account
        if is_due_account and (earlier := labels.earlier_label(run, result.claim, self._identity.all_present())):
            self._claim.open_doubt(reason := labels.doubt_reason(earlier))
            raise Skipped(reason)
        if doubt and doubt.quiet_from and doubt.acted_at and self.block.not_done:
            # Before the block's steps open the page: one that was loaded earlier may not show a late action.
            timeout = timedelta(seconds=self.block.wait_seconds)
            wait = max(doubt.quiet_from, doubt.acted_at + timeout) - result.now
            context.sleep(min(wait, max(timeout, APP_CATCH_UP)).total_seconds())

    def _take_claim(self, identity: str) -> None:
        context = self._context
        self._result = result = executor.call(claiming.claim_identity, context.run, self.block, identity)
        self._claim = BlockClaim(context, self.block, result.claim, Stage.EXAMINING if result.doubt else Stage.CLAIMED)
        self._app, self._sent_at = AppState(context, self.block), None

    def _read_identity(self) -> str:
        self._identity = BlockIdentity(self._context, self.block)
        return self._identity.text

    def _enter_unidentified(self, why: Phrase) -> None:
        run = self._context.run
        self._why_unidentified = phrase("The identity could not be read. %(why)s", why=fit_to_store(why))
        # With a roster, an account that can't be read is not known to be allowed.
        if self.block.needs_identity or executor.call(claiming.has_roster, run):
            raise Missed(self._why_unidentified)
        claim = executor.call(claiming.build_claim, run, self.block, identities.unreadable_on(run.device_id)).claim
        if executor.call(claiming.must_wait_for_a_person, run, self.block):
            raise Skipped(phrase("The identity could not be read, and this phone has already acted without one."))
        self._claim = BlockClaim(self._context, self.block, claim, Stage.UNIDENTIFIED)

    @property
    def _identity_is_account(self) -> bool:
        """Whether the identity is an account alone, with no item."""
        return self.account == self._claim.identity

    # Before the commit step

    def _check_after_hand_over(self) -> None:
        """Check the account again after a person had the phone, and open a doubt for what they may have done."""
        context, claim, app = self._context, self._claim, self._app
        context.asker.confirm_account(self, self._identity)
        if claim.stage is not Stage.CLAIMED or not executor.call(questions.was_handled, context.run, self.block.name):
            return
        if executor.call(claim.ledger.is_to_be_done_again):
            return
        if can_be_read(self.block):
            shown = app.before_commit(done_matters=True, may_not_have_switched=context.asker.is_just_back)
            context.asker.is_just_back = False
            if shown in ((Shown.NOT_DONE, Shown.DONE) if app.is_readable else (Shown.NEITHER,)):
                return
        self._check_screen_is_current(claim.ledger.scope.period.end)
        claim.open_doubt(MAY_BE_DONE_BY_HAND)
        raise NoAction(MAY_BE_DONE_BY_HAND)

    def _follows_undone_account(self) -> bool:
        """Tell whether another account was left undone. It looks just like this one, so no switch would show."""
        return bool(self.block.verify and self.account and self._context.left_undone not in (None, self.account))

    def _read_before_commit(self) -> None:
        """Wait for a steady state. Raises `NoAction` if the app shows that nothing must be sent."""
        claim = self._claim
        if claim.stage is not Stage.CLAIMED:
            return
        do_again = executor.call(claim.ledger.is_to_be_done_again)
        is_repeat = self._result.follows_own_action
        confirmed = [] if is_repeat else executor.call(claim.ledger.confirmed_on_this_phone)
        is_final = self._app.is_readable and not do_again
        follows = self._follows_undone_account()
        shown = self._app.before_commit(done_matters=is_final or bool(confirmed), may_not_have_switched=follows)
        if follows:
            self._context.left_undone = None
        if shown is not Shown.DONE or do_again:
            return
        if is_final and is_repeat:
            claim.release(SIGN_IS_LEFT_OVER)
            raise NoAction(SIGN_IS_LEFT_OVER)
        if is_final:
            self._finish_unsent()
        alike = [identity for identity in confirmed if labels.look_alike(identity, claim.identity)]
        if alike and self._identity.is_read_from_screen and self._identity_is_account:
            claim.open_doubt(reason := labels.doubt_reason(alike[0]))
            raise NoAction(reason)

    def _finish_unsent(self) -> NoReturn:
        claim = self._claim
        self._check_screen_is_current(claim.ledger.scope.period.end)
        claim.finish_unsent()
        self._keep_proof(claim.ledger.scope.key)
        self._question_first_actions()
        raise NoAction(phrase("The app already shows that %(identity)s is done.", identity=claim.display_name))

    def _examine_doubt(self) -> None:
        """Settle a doubt by what the app shows. Absence is no evidence."""
        claim, doubt, name = self._claim, self._result.doubt, self._claim.display_name
        assert doubt
        shown = self._app.for_doubt(NOT_DONE_SECONDS)
        self._check_screen_is_current(doubt.period_end)
        self._context.to_revisit.discard((self.block.name, claim.identity))
        if shown is Shown.DONE and (evidence := self._app.evidence_for(doubt)):
            claim.settle_doubt_as_done(doubt, evidence)
            self._keep_proof(doubt.scope_key)
            if not claim.ledger.is_questioning(doubt):
                self._question_first_actions(since=doubt.acted_at)
            raise NoAction(phrase("%(identity)s was in doubt, and the app shows that it is done.", identity=name))
        if claim.ledger.is_questioning(doubt):
            claim.stage = Stage.ACTING  # So that the failure leaves a doubt.
            raise StepFailed(phrase("The app no longer shows that %(identity)s is done.", identity=name))
        if not (shown is Shown.NOT_DONE and claim.take_over_doubt(doubt)):
            raise NoAction(phrase("%(identity)s stays in doubt.", identity=name))

    def _confirm_turn_before(self, doubt: LedgerEntry) -> None:
        """Settle the doubt of the turn before, if its sign has appeared since. The claimed turn goes on either way."""
        if self._app.verify_shows() and self._app.for_doubt(0) is Shown.DONE:
            self._check_screen_is_current(doubt.period_end)
            if evidence := self._app.evidence_for(doubt):
                executor.call(self._claim.ledger.settle_as_done, doubt, evidence)

    def _question_first_actions(self, since: datetime | None = None) -> None:
        """Have the loop look again at earlier accounts, whose tap may be why this one shows as done.

        An app that switches late gives a tap to the account before.
        """
        if self._identity_is_account and self._context.loops:
            name = self._claim.display_name
            why = phrase("Its action may have gone to %(other)s, as the app may have switched late.", other=name)
            suspects = executor.call(self._claim.ledger.question_first_actions, why, since)
            self._context.to_revisit |= {(self.block.name, identity) for identity in suspects}

    def _check_screen_is_current(self, period_end: datetime | None) -> None:
        """Fail unless what the app shows is about the claim's account and period."""
        self._context.reader.note_identities()
        self._identity.check_still_shows()
        check_period(period_end)

    # After the commit step

    def _finish_if_verified(self, timeout: float) -> bool:
        if evidence := self._app.after_commit(timeout):
            self._claim.finish(evidence)
            self._open_doubt_for_changed_label()
            self._keep_proof(self._claim.ledger.scope.key)
        return bool(evidence)

    def _keep_proof(self, scope_key: str) -> None:
        if self.block.proof:
            self._no_proof = self._context.pictures.keep_proof(self.block.name, scope_key)

    def _open_doubt_for_changed_label(self) -> None:
        """Put the account's new label in doubt, if acting changed it: it would pass for an account that is due."""
        with suppress(UserError):  # The action stands, whatever becomes of the phone.
            if self.account and (label := self._identity.relabelled()):
                reason = labels.doubt_reason(self._claim.identity)
                executor.call(claiming.open_doubt_if_due, self._context.run, self.block, label, reason)

    def _verify_despite_stop(self) -> None:
        """Give a commit that has been sent the rest of its timeout, rather than leave a doubt."""
        if self.is_acting and self.block.verify and self._sent_at is not None:
            self.outlasts_stop = True
            with suppress(Halt, UserError):
                self._finish_if_verified(max(0, self._sent_at + self.block.wait_seconds - timeouts.now()))

    # Leaving the block

    def _leave(self) -> Phrase:
        if self._claim.stage is Stage.UNIDENTIFIED:
            return self._why_unidentified
        if self._claim.stage in (Stage.CLAIMED, Stage.EXAMINING):
            return self._leave_without_commit()
        self.mark_done()
        return phrase("%(identity)s is done.", identity=self._claim.display_name)

    def _leave_without_commit(self) -> Phrase:
        """Record "done" if the app shows it for this account, and otherwise release the claim.

        The job may have skipped the commit step because the app is done. It may also be on the wrong account.
        """
        claim = self._claim
        if self._app.is_readable and self._app.verify_shows():
            self._context.reader.note_identities()
            try:
                if self._identity.check_still_shows() or not self.block.identity_parts:
                    self._examine_doubt() if claim.stage is Stage.EXAMINING else self._read_before_commit()
            except NoAction as outcome:
                return outcome.phrase
        if claim.stage is Stage.EXAMINING:
            return phrase("%(identity)s stays in doubt.", identity=claim.display_name)
        claim.release(reason := phrase("The block ended without reaching its commit step."))
        return reason

    def _abandon(self, reason: Phrase, failure: Failure | None = None) -> None:
        picture = self._context.artifacts_of(failure).screenshot if failure and self.is_acting else ""
        self._claim.release_or_open_doubt(reason, picture)
