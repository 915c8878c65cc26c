"""Read an app's list of accounts, and switch from one to another."""

from typing import TYPE_CHECKING, Any

from core.db import executor
from core.phrases import phrase
from core.worker import timeouts
from dedup.identities import canonical
from devices.screen.selectors import Selector
from jobs.runner import account_rows, navigation, visit_plan
from jobs.runner.loop_runner import both_led_to
from jobs.runner.navigation import Navigator
from jobs.steps import misses, scrolling
from jobs.steps.base import Missed, StepFailed
from jobs.steps.gestures import ClickEl
from jobs.steps.rows import RowList
from jobs.steps.texts import extract
from jobs.steps.visits import ForEachAccount

if TYPE_CHECKING:
    from jobs.runner.context import Context

# A sign-in screen may flash by during a switch.
SIGNED_OUT_SECONDS = 2.0


class SignedOut(StepFailed):
    """A failure because the app asks the account to sign in."""


class NotSwitched(Missed):
    """A switch after which the app shows the same account as before."""


class ListChanged(StepFailed):
    """A row that is no longer in the list under its label. The list has been read again."""


class AccountSwitcher:
    def __init__(self, context: "Context", step: ForEachAccount, navigator: Navigator) -> None:
        self._context, self._step, self._navigator = context, step, navigator
        self._rows = RowList(context, step, step.el)
        self._names = executor.call(visit_plan.known_accounts, context.run)
        # By account, the label of the row that last led to it, and those of them that this run has seen for itself.
        self._learned = executor.call(visit_plan.learned_labels, context.run)
        self._confirmed: dict[str, str] = {}
        self._is_open = self._is_fresh = self._lands_elsewhere = self._was_signed_out = False
        # Who the app last said is signed in.
        self.current: str | None = None
        # By label, the account that each row is taken to stand for.
        self.accounts: dict[str, str] = {}
        self.count = 0

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self._rows.texts))

    @property
    def knows_every_row(self) -> bool:
        """Whether the list was read to its end, and each row's account is known."""
        return self._rows.is_whole and bool(self.labels) and self.accounts.keys() >= set(self.labels)

    def label_of(self, account: str) -> str | None:
        return next((label for label, each in self.accounts.items() if each == account), None)

    def note_first_screen(self) -> None:
        """Note who is signed in, now that the app is on its first screen."""
        self._is_open = False
        self._was_signed_out = self._navigator.shows_signed_out()
        self.current = self._navigator.signed_in()
        if self.current:
            self._names.setdefault(self.current, "")

    def read_list(self) -> None:
        self._open_list()
        rows = RowList(self._context, self._step, self._step.el)
        rows.read()
        if not any(rows.texts):
            raise StepFailed(
                phrase(
                    "The rows of %(selector)s have no text. Choose the text in a row.", selector=self._step.subject()
                )
            )
        self._rows, self._is_fresh = rows, True
        self._match()
        if self.current and not self.label_of(self.current):
            marked = [row.label for row in rows.first_page if {"selected", "checked"} & set(row.states)]
            if len(marked) == 1 and marked[0] not in self.accounts:
                self._learn(marked[0], self.current)

    def has_grown(self) -> bool:
        """Open a short list, and tell whether it has more rows than when it was read."""
        if self._is_fresh or self._rows.scrolls:
            return False
        self._open_list()
        return len(self._context.find_all(self._step.el, self._step.wait_seconds)) > len(self._rows.texts)

    def close_list(self) -> None:
        if self._is_open and self._step.open:
            self._navigator.press_back()
            self._navigator.go_to_first_screen()
        self._is_open = False

    def switch(self, label: str) -> str:
        """Tap a row, and return the account that the app then shows. Raises unless that can be the row's."""
        self._open_list()
        try:
            self._tap(label, scrolling.LOADING_SECONDS)
        except Missed:
            self.read_list()
            if label not in self.labels:
                raise ListChanged(phrase("The row “%(label)s” is no longer in the list.", label=label)) from None
            self._tap(label, self._step.wait_seconds)
        self._is_open = self._is_fresh = False
        self.count += 1
        self.current = account = self._wait_for_switch(label)
        self._was_signed_out = False
        earlier, self._confirmed[account] = self._confirmed.get(account, label), label
        if earlier != label and earlier in self.labels:
            self._context.note_unseen(both_led_to(earlier, label, account))
        self._learn(label, account)
        return account

    def _open_list(self) -> None:
        if not self._is_open:
            self._context.perform(self._step.open)
            self._is_open = True

    def _tap(self, label: str, timeout: float) -> None:
        key = "text" if any(row.text for row in self._rows.first_page) else "desc"
        own: dict[str, Any] = {key: label.replace("${", "$${"), "index": None, "fallbacks": ()}
        first, *others = (
            Selector.model_construct(**{name: getattr(each, name) for name in Selector.model_fields} | own)
            for each in self._step.el.alternatives()
        )
        settings: dict[str, Any] = dict(first) | {"fallbacks": tuple(others), "timeout": timeout}
        row = ClickEl.model_construct(**settings)
        if self._rows.scrolls:
            self._rows.reach_row(label, [row], timeout)
        forecast, arrives_in = self._context.forecast, 0 if self._lands_elsewhere else self._step.wait_seconds
        with forecast.during(row, self._navigator.looks_for_first_screen(arrives_in)):
            forecast.begin(row)
            row.perform(self._context)

    def _wait_for_switch(self, label: str) -> str:
        navigator, timeout = self._navigator, self._step.wait_seconds
        shown: str | None = None
        signed_out_since: float | None = None

        def has_switched() -> bool:
            nonlocal shown, signed_out_since
            shown, now = navigator.signed_in(), timeouts.now()
            signed_out_since = (signed_out_since or now) if navigator.shows_signed_out() else None
            if signed_out_since is None:
                return self._can_lead_to(label, shown)
            # A sign that showed before the tap may be the last account's.
            return not self._was_signed_out and now - signed_out_since >= SIGNED_OUT_SECONDS

        switched = navigator.wait_until(
            has_switched, navigation.TRANSITION_SECONDS if self._lands_elsewhere else timeout
        )
        if not (switched or signed_out_since) and (shown is None or self._lands_elsewhere):
            navigator.go_to_first_screen()
            switched = self._lands_elsewhere = navigator.wait_until(has_switched, timeout)
        if signed_out_since:
            raise SignedOut(phrase("%(account)s is signed out.", account=self.accounts.get(label, label)))
        if not (switched and shown):
            raise self._failed_switch(label, shown)
        return shown

    def _can_lead_to(self, label: str, shown: str | None) -> bool:
        expected = self.accounts.get(label)
        if shown is None or shown == expected:
            return shown is not None
        if expected and (self._step.el.pattern or account_rows.spells_out(label, expected)):
            return False
        return shown != self.current and not any(
            account_rows.spells_out(other, shown) for other in self.labels if other != label
        )

    def _failed_switch(self, label: str, shown: str | None) -> Missed:
        if shown is None:
            return misses.not_found(self._context, self._step.current, self._step.wait_seconds)
        reason = phrase("“%(label)s” was tapped, but the app shows %(shown)s as signed in.", label=label, shown=shown)
        return NotSwitched(reason) if shown == self.current else Missed(reason)

    def _learn(self, label: str, account: str) -> None:
        if not (self._step.el.pattern or account_rows.spells_out(label, account)):
            executor.call(visit_plan.learn_label, self._context.run, account, label)
        if self.accounts.get(label) != account:
            self._learned = {other: own for other, own in self._learned.items() if own != label} | {account: label}
            self._match()

    def _match(self) -> None:
        if pattern := self._step.el.pattern:
            found = {label: canonical(extract(label, self._context.fill(pattern)) or "") for label in self.labels}
            self.accounts = {label: account for label, account in found.items() if account}
        else:
            self.accounts = account_rows.match_rows(self.labels, self._names, self._learned)
