"""Perform a loop's rounds, and account for everyone that the loop does not get to."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from core.db import executor
from core.phrases import Phrase, joined, phrase
from devices.driver import OutcomeUnknown
from jobs.runner import claiming, loop_identities
from jobs.runner.outcomes import Failure
from jobs.runner.steplog import fit_to_store
from jobs.steps.accounts import AccountLeft
from jobs.steps.base import StepFailed
from jobs.steps.blocks import Block
from jobs.steps.flow import Container

if TYPE_CHECKING:
    from jobs.runner.block_identity import BlockIdentity
    from jobs.runner.context import Context


class LoopRunner:
    """One pass through a loop. `items` are all that it will have, where they are known at the start."""

    def __init__(self, context: "Context", loop: Container, variable: str, on_error: str, items: list[str]) -> None:
        self._context, self.loop, self._variable, self._on_error = context, loop, variable, on_error
        self._items = items
        self.begun = self.failed = 0
        # The item whose round is under way.
        self.turn = ""
        # The blocks that the current round has entered, each with its identity.
        self.met: list[tuple[Block, BlockIdentity]] = []
        # By block and identity, the item whose round met it.
        self._item_of: dict[tuple[str, str], str] = {}

    @property
    def items(self) -> list[str]:
        return self._items

    @contextmanager
    def running(self) -> Iterator["LoopRunner"]:
        context = self._context
        self.expect()
        context.loops.append(self)
        try:
            yield self
        finally:
            context.loops.pop()

    def expect(self) -> None:
        """Put the items' identities on the board."""
        for block, found in loop_identities.identities_of(self._context, self.loop, self._variable, self._items)[0]:
            executor.call(claiming.note_seen_identities, self._context.run, block, found)

    def perform(self, item: str) -> None:
        """Perform one round. A failure is raised unless both `on_error` and the phone let the loop go on."""
        context, self.met, self.turn = self._context, [], item
        self.begun += 1
        try:
            with context.binding(self._variable, item), suppress(AccountLeft):
                context.perform(self.loop.steps)
        except Failure as failure:
            is_own = lets_loop_go_on(failure)
            named = self.explain(item, failure.reason)
            if self._on_error == "stop" or not is_own:
                self._explain_the_rest(item, Phrase() if is_own else failure.problem.phrase)
                raise
            if not named:
                context.note_unseen(phrase("“%(item)s” failed before its account could be read.", item=item))
            self.failed += 1
            context.left_undone = context.left_undone or ""
            self.keep_failure(failure)
        finally:
            self._check_for_repeated_identity(item)

    def keep_failure(self, failure: Failure) -> None:
        """Keep the screen of a failure that the loop goes past. The run ends with the first of them."""
        context = self._context
        context.failures_passed += 1
        if context.first_failure is None or context.pictures.has_room_for_failures:
            context.artifacts_of(failure)
        context.first_failure = context.first_failure or failure

    def revisit(self) -> None:
        """Repeat the rounds of accounts whose action has come into question, so that their blocks look again."""
        begun = self.begun
        for item in dict.fromkeys(item for key, item in self._item_of.items() if key in self._context.to_revisit):
            self.perform(item)
        self.begun = begun

    def _check_for_repeated_identity(self, item: str) -> None:
        earlier = {self._item_of.setdefault((block.name, identity.text), item) for block, identity in self.met}
        if len(earlier) == 1 and item not in earlier and all(identity.is_read_from_screen for _, identity in self.met):
            self._context.note_unseen(both_led_to(earlier.pop(), item, self.met[0][1].text))

    def explain(self, item: str, reason: Phrase) -> bool:
        """Give the reason to each block that a failed round did not get to. False if its account is not known."""
        known, named_all = loop_identities.identities_of(self._context, self.loop, self._variable, [item])
        if self.met:
            last, identity = self.met[-1]
            blocks = loop_identities.sure_blocks(self.loop)
            known += [(block, [identity.text]) for block in blocks if block.identity_parts == last.identity_parts]
        entered = {(block.name, identity.text) for block, identity in self.met}
        for block, identities in known:
            untried = [each for each in identities if (block.name, each) not in entered]
            self._pass_over(block, untried, phrase("Not tried, as an earlier step failed for it. %(why)s", why=reason))
        return named_all or bool(self.met)

    def _explain_the_rest(self, item: str, cause: Phrase) -> None:
        reason = joined([phrase("Not tried: the loop ended at “%(item)s”, before its turn.", item=item), cause])
        self.pass_over_items(self._items[self.begun :], reason)

    def pass_over_items(self, items: list[str], reason: Phrase) -> None:
        for block, identities in loop_identities.identities_of(self._context, self.loop, self._variable, items)[0]:
            self._pass_over(block, identities, reason)

    def _pass_over(self, block: Block, identities: list[str], reason: Phrase) -> None:
        if identities:
            executor.call(claiming.pass_over, self._context.run, block, identities, fit_to_store(reason))


def lets_loop_go_on(failure: Failure) -> bool:
    """Tell whether a failure is the item's own, on a phone that is fine."""
    return isinstance(failure.problem, StepFailed | OutcomeUnknown)


def both_led_to(one: str, other: str, identity: str) -> Phrase:
    return phrase(
        "“%(one)s” and “%(other)s” both led to %(identity)s. Either the app did not switch, or two accounts read "
        "alike.",
        one=one,
        other=other,
        identity=identity,
    )
