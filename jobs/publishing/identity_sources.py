"""Trace where a block's identity gets its text, so that two revisions can be compared."""

from dataclasses import dataclass
from typing import Any

from core import placeholders
from dedup import identities
from devices.screen.selectors import Selector
from jobs.spec.job import JobSpec
from jobs.steps.base import Step, StepNode
from jobs.steps.blocks import Block, IdentityPart
from jobs.steps.call import Call
from jobs.steps.elements import ReadEl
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
class IdentitySource:
    parts: list[PartSource]

    @classmethod
    def for_block(cls, spec: JobSpec, block: Block) -> "IdentitySource":
        node = next(node for node in spec.nodes if node.step is block)
        return cls([_Tracer(spec, node).trace(part) for part in block.identity_parts or []])

    def differs_only_in_selectors(self, other: "IdentitySource") -> bool:
        return [(p.template, p.patterns) for p in self.parts] == [(p.template, p.patterns) for p in other.parts]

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
        self._selectors.append(selector.model_dump(include=_SELECTOR_FIELDS, exclude_defaults=True))
        return _ELEMENT_TEXT
