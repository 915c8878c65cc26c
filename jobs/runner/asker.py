"""Hand a run's phone to a person, wait for their answer, and trust nothing from before once they have handled it."""

import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from core.db import executor
from core.phrases import Phrase, phrase
from dedup.identities import canonical
from devices.driver import PhoneError
from devices.screen.elements import SYSTEM_UI
from jobs.runner import questions
from jobs.runner.app_state import can_be_read
from jobs.steps.ask import Ask, Unanswered
from jobs.steps.base import Skipped, StepFailed
from notify.models import InboxItem

if TYPE_CHECKING:
    from jobs.runner.block_identity import BlockIdentity
    from jobs.runner.block_runner import BlockRunner
    from jobs.runner.context import Context

POLL_SECONDS = 0.25


class Asker:
    """One run's questions, and what it may no longer take for granted after them."""

    def __init__(self, context: "Context") -> None:
        self._context = context
        # A person has handled the phone since the last commit step, so the app may not have caught up.
        self.is_just_back = False
        # From the last time that they did: the variables, the open block, and the texts on the screen that they left.
        self._variables: dict[str, str] | None = None
        self._block: BlockRunner | None = None
        self._left_showing: list[str] = []

    def ask(self, step: Ask, text: str) -> tuple[str, Phrase]:
        """Return what the person typed, and the detail for the log. Raises if they give up, or nobody comes."""
        context = self._context
        if context.open_block and context.open_block.has_committed:
            raise StepFailed(phrase("A phone is not handed over between a commit step and the end of its block."))
        while (item := self._hand_over(step, text)) is None:
            context.wait_while_paused()
        if not item.choice:
            raise Unanswered(phrase("Nobody answered in time: %(text)s", text=text))
        if item.choice == questions.GIVE_UP:
            raise StepFailed(phrase("%(person)s gave up: %(text)s", person=item.settled_by, text=text))
        if answer := item.answer.reveal():
            context.treat_as_secret(answer)
        return answer, phrase("%(person)s answered: %(text)s", person=item.settled_by, text=text)

    def confirm_account(self, runner: "BlockRunner", identity: "BlockIdentity") -> None:
        """Fail if a block's account is known only from before a hand-over. A visit checks its own."""
        context, account = self._context, runner.account
        if self._variables is None or context.visit or not account:
            return
        first = (runner.block.identity_parts or [])[0]
        is_old = all(self._variables.get(name) == context.variables.get(name) for name in first.variables_of_value())
        if runner is not self._block and not (first.value and is_old):
            return
        context.reader.note_identities()
        spelled = re.compile(rf"(?<![0-9A-Za-z]){re.escape(account)}(?![0-9A-Za-z])")
        if not (identity.check_still_shows() or any(map(spelled.search, self._left_showing + self._texts()))):
            raise account_unconfirmed(account)

    def _hand_over(self, step: Ask, text: str) -> InboxItem | None:
        """Lend the phone until the item is closed or its time is up, and return it. None if a pause came first."""
        context, run, picture = self._context, self._context.run, ""
        with suppress(PhoneError, Skipped):
            picture = context.pictures.keep_screenshot()
        before, seconds = self._texts(), step.deadline_seconds
        may_doubt = bool(context.account) or not all(can_be_read(block) for block in context.spec.blocks)
        options = {"takes_answer": bool(step.variable), "may_doubt": may_doubt}
        context.disconnect()
        item_id = executor.call(questions.open_item, run, context.account, text, seconds, picture, **options)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not context.paused.is_set() and executor.call(questions.is_open, item_id):
            context.stand_by(POLL_SECONDS)
        is_late = time.monotonic() >= deadline
        while not executor.call(questions.take_phone_back, run):
            context.stand_by(POLL_SECONDS)
        # A pause waits for this look, which is what notices a phone that was handled in person.
        with context.ignoring_pause():
            context.connect()
            after = self._texts()
        item = executor.call(questions.read_item, item_id, screen_changed=_outline(after) != _outline(before))
        context.reader.forget()
        if item.data.get("handled") and item.choice != questions.UNCHANGED:
            self.is_just_back = True
            self._variables, self._block, self._left_showing = dict(context.variables), context.open_block, after
            if context.visit:
                context.visit.note_hand_over()
        return item if item.choice or is_late else None

    def _texts(self) -> list[str]:
        elements = self._context.phone.screen().elements
        return [canonical(each.label) for each in elements if each.package != SYSTEM_UI]


def account_unconfirmed(account: str) -> StepFailed:
    reason = phrase(
        "A person had the phone, and the screen has not shown since that %(account)s is still signed in, so nothing "
        "was sent.",
        account=account,
    )
    return StepFailed(reason)


def _outline(texts: list[str]) -> list[str]:
    """Drop short numbers from a screen's texts: a clock or a countdown changes with nobody at the phone."""
    return [re.sub(r"(?<!\d)\d{1,3}(?!\d)", "", text) for text in texts]
