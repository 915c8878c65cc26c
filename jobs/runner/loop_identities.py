"""Derive the identities that a loop will visit. The board can then list those that a failed run never reached."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from core import placeholders
from dedup import identities
from jobs.steps.base import Step, StepNode, walk
from jobs.steps.blocks import Block, as_block, blocks_in
from jobs.steps.flow import Break, End

if TYPE_CHECKING:
    from jobs.runner.context import Context

# These always perform their steps.
_STRAIGHT = {"group", "retry", "call", "for_each", "for_each_item"}


def identities_of(
    context: "Context", loop: Step, variable: str, items: list[str]
) -> tuple[list[tuple[Block, list[str]]], bool]:
    """Derive each block's identities for these items, and tell whether all are known without performing any step."""
    set_inside = {name for node in walk(loop.branches()) for name in node.step.defines()}
    values = context.spec.parameters | context.variables | {variable: ""}
    known = {name: value for name, value in values.items() if name not in set_inside}
    by_block = []
    for block in sure_blocks(loop):
        parts = _known_parts(block, set(known))
        if found := list(_identities(block, parts, known, variable, items)) if parts else []:
            by_block.append((block, found))
    return by_block, sum(len(found) for _block, found in by_block) == len(items) * len(blocks_in(loop))


def sure_blocks(loop: Step) -> list[Block]:
    """List the blocks with an identity that every round reaches.

    An item that the job itself passes over, such as a row that says "Add account", would be missing for ever.
    """
    nodes = list(walk(loop.branches()))
    if any(isinstance(node.step, Break | End) for node in nodes):
        return []
    reached = (as_block(node.step) for node in nodes if _is_always_reached(node))
    return [block for block in reached if block and block.identity_parts]


def _is_always_reached(node: StepNode) -> bool:
    enclosing = [outer.step for outer in node.ancestors()]
    is_straight = all(step.type_name in _STRAIGHT and not step.optional for step in enclosing)
    return is_straight and all(map(_always_runs, [node.step, *enclosing]))


def _always_runs(step: Step) -> bool:
    return step.enabled and step.probability == 1 and not step.when


def _known_parts(block: Block, known: set[str]) -> list[str]:
    """Return the whole identity or, if an inner loop has yet to bring its item, the account."""
    parts = block.identity_parts or []
    values = [part.value or "" for part in takewhile(lambda p: p.value and p.variables_of_value() <= known, parts)]
    return values if len(values) == len(parts) else values[:1]


def _identities(block: Block, parts: list[str], known: dict[str, str], name: str, items: list[str]) -> Iterator[str]:
    is_whole = len(parts) == len(block.identity_parts or [])
    for item in items:
        with suppress(identities.Unreadable):  # The block will meet the same error, and report it.
            value_of = (known | {name: item}).__getitem__
            identity = identities.normalise(*(placeholders.fill(part, value_of) for part in parts))
            if is_whole or identities.first_part(identity) == identity:
                yield identity
