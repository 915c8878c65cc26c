"""Trace where a block's identity gets its text, so that two revisions can be compared."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from core import placeholders
from dedup import identities
from devices.screen.selectors import Selector
from jobs.spec.job import JobSpec
from jobs.steps.base import Step, StepNode, walk
from jobs.steps.blocks import Block, IdentityPart
from jobs.steps.call import Call
from jobs.steps.elements import ReadEl, WaitEl
from jobs.steps.flow import ForEach
from jobs.steps.lists import ForEachItem
from jobs.steps.texts import extract
from jobs.steps.values import SetVar
from jobs.steps.visits import ForEachAccount

_SELECTOR_FIELDS = set(Selector.model_fields) - {"timeout"}
_ELEMENT_TEXT = "<element>"


@dataclass(frozen=True)
class PartSource:
    # The part's text, with a description of its origin in place of each variable. Variables' names don't show in it.
    template: str
    patterns: list[str | None]
    selectors: list[dict[str, Any]]


@dataclass(frozen=True)
class ScreenCheck:
    """A `wait_el` before the commit step, whose element must show the account between two fixed texts."""

    selector: dict[str, Any]
    before: str
    after: str


@dataclass(frozen=True)
class IdentitySource:
    parts: list[PartSource]
    checks: list[ScreenCheck] = field(default_factory=list, compare=False)

    @classmethod
    def for_block(cls, spec: JobSpec, block: Block) -> "IdentitySource":
        node = next(node for node in spec.nodes if node.step is block)
        return cls([_Tracer(spec, node).trace(part) for part in block.identity_parts or []], [*_checks(block)])

    def spells_the_same(self, known: Iterable[str], earlier: "IdentitySource") -> bool:
        """Tell whether each identity that `earlier` gave is sure to be read as the same text now."""
        if not (check := self._check_of(earlier)):
            return False
        accounts = map(identities.first_part, known) if len(self.parts) > 1 else known
        pattern = self.parts[0].patterns[0]
        return all(extract(check.before + account + check.after, pattern) == account for account in accounts)

    def _check_of(self, earlier: "IdentitySource") -> ScreenCheck | None:
        if not (self.parts and self.parts[0].template == _ELEMENT_TEXT and self.parts[1:] == earlier.parts[1:]):
            return None
        if placeholders.names(self.parts[0].patterns[0] or ""):
            return None
        return next((check for check in earlier.checks if [check.selector] == self.parts[0].selectors), None)

    def differs_only_in_selectors(self, other: "IdentitySource") -> bool:
        return [(p.template, p.patterns) for p in self.parts] == [(p.template, p.patterns) for p in other.parts]

    def may_read_alike(self, other: "IdentitySource") -> bool:
        """Tell whether two sources probably give the same texts, though they find them in different ways."""
        return bool(self.differs_only_in_selectors(other) or self._check_of(other) or other._check_of(self))

    def only_adds_patterns(self, earlier: "IdentitySource") -> bool:
        """Tell whether `convert` can work out the new text of an identity that `earlier` gave."""
        return len(self.parts) == len(earlier.parts) and all(
            new == old
            or (
                (new.template, old.template, old.patterns) == (_ELEMENT_TEXT, _ELEMENT_TEXT, [None])
                and new.selectors == old.selectors
                and not placeholders.names(new.patterns[0] or "")
            )
            for new, old in zip(self.parts, earlier.parts, strict=True)
        )

    def convert(self, identity: str, earlier: "IdentitySource") -> str | None:
        """Apply the added patterns to an identity, or to its account alone. None if one does not match."""
        texts = identities.parts_of(identity) if len(self.parts) > 1 else [identity]
        converted = [
            text if new == old else extract(text, new.patterns[0]) or ""
            for text, new, old in zip(texts, self.parts, earlier.parts, strict=False)
        ]
        try:
            return identities.normalise(*converted)
        except identities.Unreadable:
            return None


def _checks(block: Block) -> Iterator[ScreenCheck]:
    if not (block.identity_parts and (account := block.identity_parts[0].value)):
        return
    for step in block.guarded:
        if any(node.step is block.commit_step for node in walk({"steps": [step]})):
            return
        is_certain = step.enabled and step.probability == 1 and not (step.optional or step.when)
        if isinstance(step, WaitEl) and is_certain:
            selector = _dump(step)
            before, found, after = selector.pop("text", "").partition(account)
            if found and not placeholders.names(before + after):
                yield ScreenCheck(selector, before, after)


def _dump(selector: Selector) -> dict[str, Any]:
    return selector.model_dump(include=_SELECTOR_FIELDS, exclude_defaults=True)


class _Tracer:
    def __init__(self, spec: JobSpec, block: StepNode) -> None:
        self._spec, self._block = spec, block
        self._patterns: list[str | None] = []
        self._selectors: list[dict[str, Any]] = []
        self._traced: set[str] = set()

    def trace(self, part: IdentityPart) -> PartSource:
        template = self._element(part, part.pattern) if part.value is None else self._text(part.value)
        return PartSource(template, self._patterns, self._selectors)

    def _text(self, text: str) -> str:
        return placeholders.fill(text.strip(), self._variable)

    def _variable(self, name: str) -> str:
        if name in self._traced:  # Variables may be set from each other in a circle.
            return "<again>"
        self._traced.add(name)
        enclosing = [node.step for node in self._block.ancestors() if name in node.step.defines()][:1]
        setters = [p.step for p in self._spec.nodes if name in p.step.defines() and not p.step.branches()]
        # A parameter's value, like a list's rows, is data: another value is another account.
        return "/".join(self._origin(step, name) for step in (*enclosing, *setters) if step.enabled) or f"<{name}>"

    def _origin(self, step: Step, name: str) -> str:
        match step:
            case ReadEl():
                return self._element(step, step.pattern) + ("<number>" if step.number else "")
            case ForEach(el=Selector() as row):
                return self._element(row, None)
            case ForEachAccount():
                return self._element(step.current, step.current.pattern)
            case ForEachItem():
                return f"<item{name.removeprefix(step.variable)}>"
            case SetVar(value=str() as value):
                return self._text(value)
            case Call() if name in step.arguments:
                return self._text(step.arguments[name])
        return f"<{step.type_name}>"

    def _element(self, selector: Selector, pattern: str | None) -> str:
        self._patterns.append(pattern)
        self._selectors.append(_dump(selector))
        return _ELEMENT_TEXT
