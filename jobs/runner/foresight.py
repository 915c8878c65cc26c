"""Whom a loop's items stand for, so that the board has those that a run never gets to."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from core import database, placeholders
from dedup import identities
from jobs.runner import admission
from jobs.steps.base import Place, Step, walk
from jobs.steps.blocks import Block, as_block
from jobs.steps.flow import Break, End

if TYPE_CHECKING:
    from jobs.runner.context import Context

# These always perform their steps.
_STRAIGHT = {"group", "retry", "call", "for_each", "for_each_item"}


def expect(context: "Context", loop: Step, variable: str, items: list[str]) -> bool:
    """Put the items' identities on the board. False if some can't be known without going through the loop's steps."""
    places = list(walk(loop.branches()))
    set_inside = {name for place in places for name in place.step.defines()}
    values = context.spec.parameters | context.variables | {variable: ""}
    known = {name: value for name, value in values.items() if name not in set_inside}
    may_leave = any(isinstance(place.step, Break | End) for place in places)
    named_all = True
    for place in places:
        if not ((block := as_block(place.step)) and block.identity_parts):
            continue
        # An item that the job itself passes over, such as a row that says "Add account", would be missing for ever.
        parts = [] if may_leave or not _is_always_reached(place) else _known_parts(block, set(known))
        found = list(_identities(block, parts, known, variable, items)) if parts else []
        named_all &= len(found) == len(items)
        if found:
            database.call(admission.note_sightings, context.run, block, found)
    return named_all


def _is_always_reached(place: Place) -> bool:
    around = [outer.step for outer in place.ancestors()]
    is_straight = all(step.type_name in _STRAIGHT and not step.optional for step in around)
    return is_straight and all(map(_always_runs, [place.step, *around]))


def _always_runs(step: Step) -> bool:
    return step.enabled and step.probability == 1 and not step.when


def _known_parts(block: Block, known: set[str]) -> list[str]:
    """The whole identity or, if an inner loop has yet to bring its item, the account."""
    parts = block.identity_parts or []
    values = [part.value or "" for part in takewhile(lambda p: p.value and p.variables_of_value() <= known, parts)]
    return values if len(values) == len(parts) else values[:1]


def _identities(block: Block, parts: list[str], known: dict[str, str], name: str, items: list[str]) -> Iterator[str]:
    is_whole = len(parts) == len(block.identity_parts or [])
    for item in items:
        with suppress(identities.Unreadable):  # The block will meet the same fault, and report it.
            value_of = (known | {name: item}).__getitem__
            identity = identities.normalise(*(placeholders.fill(part, value_of) for part in parts))
            if is_whole or identities.first_part(identity) == identity:
                yield identity
