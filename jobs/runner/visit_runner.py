"""Visit each account of a phone that has something due, and keep one chore's failure from holding up the rest."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from core.db import executor
from core.phrases import Phrase, UserError, phrase
from jobs.models.steplog import Result
from jobs.runner import navigation, visit_plan
from jobs.runner.account_switcher import AccountSwitcher, ListChanged, NotSwitched, SignedOut
from jobs.runner.asker import account_unconfirmed
from jobs.runner.block_identity import shows_another
from jobs.runner.loop_runner import LoopRunner, lets_loop_go_on
from jobs.runner.navigation import Navigator
from jobs.runner.outcomes import Failure
from jobs.runner.steplog import AccountHeading
from jobs.steps.accounts import AccountLeft, Record
from jobs.steps.base import Leave, Missed, StepFailed, StepNode
from jobs.steps.blocks import Block, blocks_in
from jobs.steps.flow import LoopLeft
from jobs.steps.visits import ForEachAccount

if TYPE_CHECKING:
    from jobs.runner.context import Context


class VisitRunner(LoopRunner):
    """One pass of `for_each_account`. Its items are accounts, as the app shows them once they are signed in."""

    def __init__(self, context: "Context", step: ForEachAccount) -> None:
        super().__init__(context, step, step.variable, "continue", [])
        self._step, self._path, self.current = step, context.path, step.current
        own = [node for node in context.spec.nodes if node.parent and node.parent.step is step]
        self._nodes = own[len(step.open) :]
        self._navigator = Navigator(context, step)
        self._switcher = AccountSwitcher(context, step, self._navigator)
        # The account whose steps are being performed.
        self.account: str | None = None
        # The accounts and the rows that have had their turn, and the rows that get a second try.
        self._had_turn: set[str] = set()
        self._tapped: set[str] = set()
        self._put_off: list[str] = []
        self._failure: Failure | None = None
        self._needs_restart = self._returns_to_first_screen = False
        # A person has had the phone, and the screen has not shown the account since.
        self._is_unconfirmed = False

    def perform_all(self) -> Phrase:
        context = self._context
        context.visit = self
        try:
            with self.running(), suppress(LoopLeft):
                self._visit_everyone()
        finally:
            context.visit = None
        context.accounts.saw_list(set(self._items), whole=self._switcher.knows_every_row)
        return phrase(
            "Accounts visited: %(count)s. Switches: %(switches)s. Failed: %(failed)s.",
            count=self.begun,
            switches=self._switcher.count,
            failed=self.failed,
        )

    def check_account(self) -> None:
        """Fail if the screen says that another account is signed in. A commit's own screen may not say who is."""
        self._refuse_other(shown := self._navigator.signed_in())
        if self._is_unconfirmed and not shown:
            raise account_unconfirmed(self.account or "")

    def note_hand_over(self) -> None:
        """Stop taking the account for granted, since a person has had the phone."""
        if self.account:
            shown = self._navigator.signed_in()
            self._is_unconfirmed = shown != self.account
            if self._context.open_block:
                self._refuse_other(shown)

    def before_turn(self, block: Block) -> None:
        """Go back to the first screen for a counted chore's next turn, if that is where it begins."""
        if self._returns_to_first_screen and any(node.step is block for node in self._nodes):
            self._navigator.return_from(self._context.path)

    # From account to account

    def _visit_everyone(self) -> None:
        switcher = self._switcher
        self._arrive()
        if first := switcher.current:
            self._put_on_board([first])
            plan = self._plan([first], needs_switch=False)
            if first in plan.due:
                self._take_turn(None, first)
            elif first in plan.barred:
                self._context.left_undone = first
        self._read_list()
        while labels := self._rows_to_visit():
            if len(labels) == 1 and self._has_grown():
                self._read_list()
            else:
                self._take_turn(labels[0], switcher.accounts.get(labels[0]))
        for account in sorted({account for _block, account in self._context.to_revisit}):
            if not switcher.label_of(account):  # The list may have left it out, as the one that was signed in.
                self._read_list()
            if label := switcher.label_of(account):
                self._take_turn(label, account)
        self._log_the_rest()
        if not self._needs_restart:
            with suppress(Missed):
                switcher.close_list()

    def _arrive(self) -> None:
        """Find the first screen, wherever the app was left. With nobody signed in, `open` may still work."""
        try:
            if not self._navigator.wait_for_app():
                self._navigator.go_to_first_screen()
        except Missed:
            self._navigator.restart()
        self._switcher.note_first_screen()

    def _read_list(self) -> None:
        try:
            self._recover()
            self._switcher.read_list()
        except (Failure, Missed) as error:
            if isinstance(error, Failure) and not lets_loop_go_on(error):
                raise
            if isinstance(error, Missed) and self._is_only_account():
                return
            self._needs_restart = True
            self._recover()
            self._switcher.read_list()

    def _is_only_account(self) -> bool:
        """Tell whether a list with no rows can be right: some leave out the account that is signed in."""
        current = self._switcher.current
        return bool(current and executor.call(visit_plan.has_no_other_account, self._context.run, current))

    def _has_grown(self) -> bool:
        # A failure here comes again in the switch that follows, where it has an account to belong to.
        with suppress(Failure, Missed):
            self._recover()
            return self._switcher.has_grown()
        self._needs_restart = True
        return False

    def _rows_to_visit(self) -> list[str]:
        """List the rows that are due, or whose account only a switch can tell."""
        accounts = self._switcher.accounts
        self._put_on_board(list(accounts.values()))
        labels = [label for label in self._switcher.labels if label not in self._tapped]
        waiting = [accounts[label] for label in labels if label in accounts and accounts[label] not in self._had_turn]
        due = self._plan(waiting).due if waiting else set()
        labels = [label for label in labels if label not in accounts or accounts[label] in due]
        return sorted(labels, key=lambda label: label in self._put_off)

    def _plan(self, accounts: list[str], *, needs_switch: bool = True) -> visit_plan.Plan:
        return executor.call(visit_plan.plan, self._context.run, self._step, accounts, needs_switch=needs_switch)

    def _put_on_board(self, accounts: list[str]) -> None:
        if new := [account for account in accounts if account not in self._items]:
            self._items += new
            self.expect()

    def _log_the_rest(self) -> None:
        log, rest = self._context.log, [account for account in self._items if account not in self._had_turn]
        barred = self._plan(rest).barred if rest else {}
        for account in rest:
            self._log_turn(log.begin(), account, Result.SKIP, barred.get(account, visit_plan.NOTHING_DUE))

    # One account

    def _take_turn(self, label: str | None, account: str | None) -> None:
        """Switch to a row, unless `label` is None, and perform the account's steps."""
        begun, self.met, self._failure = self._context.log.begin(), [], None
        result, detail, self.turn = Result.ERROR, Phrase(), account or label or ""
        try:
            with self._going_on_after_failure():
                if label is not None:
                    account, detail = self._switch(label, account)
                if account and not detail:
                    self._perform_steps(account)
            result = Result.SKIP if detail else Result.OK
        except Leave:
            result = Result.OK
            raise
        finally:
            if failure := self._failure:
                result, detail = failure.result, failure.reason
                self._account_for_failure(label, account, failure)
            self._log_turn(begun, account or label or "", result, detail)
            self.turn = ""

    def _switch(self, label: str, expected: str | None) -> tuple[str | None, Phrase]:
        """Switch to a row. Return its account, and the reason if its steps are not to be performed."""
        switcher = self._switcher
        self._tapped.add(label)
        self._recover()
        try:
            account = switcher.switch(label)
        except ListChanged as change:
            if expected and not switcher.label_of(expected):
                raise
            return None, change.phrase
        except NotSwitched as miss:
            # It may be the row of whoever is signed in. From another account, a second try tells.
            if expected or not switcher.current or switcher.label_of(switcher.current):
                raise
            if label not in self._put_off:
                self._put_off.append(label)
                self._tapped.remove(label)
            elif len(switcher.labels) > 1:
                raise
            return None, miss.phrase
        if account == expected:
            return account, Phrase()
        self._put_on_board([account])
        plan = self._plan([account], needs_switch=False)
        if account in plan.due and account not in self._had_turn:
            return account, Phrase()
        self._had_turn.add(account)
        if account in plan.barred:
            self._context.left_undone = account
        return account, plan.barred.get(account, visit_plan.NOTHING_DUE)

    def _perform_steps(self, account: str) -> None:
        self._had_turn.add(account)
        self.begun += 1
        self.account = self.turn = account
        self._context.accounts.signed_in(account)
        # The steps that have led away from the first screen. After a restart they lead there again.
        way: list[StepNode] = []
        try:
            with self._context.binding(self._variable, account), suppress(AccountLeft):
                for node in self._nodes:
                    self._needs_restart = self._needs_restart or self._has_lost_account(node)
                    if self._needs_restart:
                        self._resume(account, way)
                        self._is_unconfirmed = False
                    self._perform_step(node, way)
            self._return_to_first_screen(self._path)
        finally:
            self._needs_restart |= self._is_unconfirmed
            self.account, self._returns_to_first_screen, self._is_unconfirmed = None, False, False

    def _has_lost_account(self, node: StepNode) -> bool:
        """Tell whether, after a hand-over, the account must be found again before this step."""
        if not self._is_unconfirmed:
            return False
        shown = self._navigator.signed_in()
        self._is_unconfirmed = shown != self.account
        return self._is_unconfirmed and bool(shown or blocks_in(node.step) or node.step.type_name == "record")

    def _perform_step(self, node: StepNode, way: list[StepNode]) -> None:
        context, navigator = self._context, self._navigator
        if is_on_first_screen := navigator.is_on_first_screen():
            self._refuse_other(navigator.last_shown)
            way.clear()
        # Any other step may be what the next one relies on, so its failure ends the account's turn.
        if not (blocks_in(node.step) or isinstance(node.step, Record)):
            context.perform_node(node)
            way += [node] if navigation.only_navigates(node.step) else []
            return
        self._returns_to_first_screen = is_on_first_screen
        with self._going_on_after_failure():
            context.perform_node(node, navigator.looks_for_first_screen(after=node.path))
        if self._needs_restart and navigator.shows_signed_out():
            raise SignedOut(phrase("%(account)s is signed out.", account=self.account))
        if is_on_first_screen:
            self._return_to_first_screen(node.path)

    def _refuse_other(self, shown: str | None) -> None:
        if shown not in (None, self.account):
            raise shows_another(self.account or "", shown or "")

    def _resume(self, account: str, way: list[StepNode]) -> None:
        """Restart the app after a failure, and get back to where the account's next step begins."""
        switcher = self._switcher
        self._recover()
        if switcher.current != account:
            if not switcher.labels:
                switcher.read_list()
            if not ((label := switcher.label_of(account)) and switcher.switch(label) == account):
                raise StepFailed(phrase("After a restart, %(account)s was no longer signed in.", account=account))
        self._navigator.perform_again(way)

    def _return_to_first_screen(self, after: str) -> None:
        try:
            if not self._needs_restart:
                self._navigator.return_from(after)
        except Missed:
            self._needs_restart = True

    def _recover(self) -> None:
        if self._needs_restart:
            self._navigator.restart()
            self._switcher.note_first_screen()
            self._needs_restart = False

    # Failures

    @contextmanager
    def _going_on_after_failure(self) -> Iterator[None]:
        """Note a failure and go on, unless it is the phone's. The app is restarted before it is next used."""
        try:
            yield
        except Leave:
            raise
        except (Failure, UserError) as error:
            failure = error if isinstance(error, Failure) else Failure(error, self._path)
            self._failure, self._needs_restart = failure, True
            if not lets_loop_go_on(failure):
                self._explain_the_due(failure)
                raise failure from None
            self.keep_failure(failure)

    def _account_for_failure(self, label: str | None, account: str | None, failure: Failure) -> None:
        self.failed += 1
        if account is None:
            self._context.note_unseen(phrase("“%(item)s” failed before its account could be read.", item=label))
            return
        if isinstance(failure.problem, SignedOut):
            self._context.accounts.signed_out(account)
        self._had_turn.add(account)
        self.explain(account, failure.reason)

    def _explain_the_due(self, failure: Failure) -> None:
        rest = [account for account in self._items if account not in self._had_turn]
        reason = phrase("Not tried: the visit ended before its turn. %(why)s", why=failure.problem.phrase)
        self.pass_over_items(sorted(self._plan(rest).due), reason)

    def _log_turn(self, begun: tuple[int, float], account: str, result: Result, detail: Phrase) -> None:
        self._context.log.write(begun, AccountHeading(account), self._path, result, detail)
