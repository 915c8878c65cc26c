"""Which steps of a job a try performs."""

from functools import cached_property

from core.phrases import NotFound, phrase
from jobs.spec import variables
from jobs.spec.job import JobSpec
from jobs.steps.base import ActingStep, StepNode


class StepRange:
    """From the step at `start` to the end, or `only` that one. The steps around it are entered, not performed."""

    def __init__(self, spec: JobSpec, start: str, only: bool) -> None:
        first = next((place for place in spec.nodes if place.path == start), None)
        if first is None:
            raise NotFound(phrase("There is no step %(path)s.", path=start))
        self.spec = spec
        self.entered = {place.path: place for place in first.ancestors()}
        # By the list that each is in: its position there.
        onward = {} if only else {place.location[:-1]: int(place.location[-1]) for place in (first, *first.ancestors())}
        heads = {
            place.path
            for place in spec.nodes
            if place is first or int(place.location[-1]) > onward.get(place.location[:-1], len(spec.nodes))
        }
        self.performed = {
            place.path: place for place in spec.nodes if any(p.path in heads for p in (place, *place.ancestors()))
        }

    @cached_property
    def commits(self) -> list[StepNode]:
        guarded = {id(place.step) for block in self.spec.blocks for place in block.commit_candidates()}
        return [
            place
            for place in self.performed.values()
            if id(place.step) in guarded or (isinstance(place.step, ActingStep) and place.step.commit)
        ]

    def commits_inside(self, path: str) -> bool:
        return any(place.path.startswith(f"{path}.") for place in self.commits)

    @cached_property
    def needs(self) -> list[str]:
        """The variables that the steps which are left out would have set."""
        known, needed = {*variables.BUILT_IN, *self.spec.parameters}, set()
        blocks = {id(block) for block in self.spec.blocks}
        claiming = [p for p in self.entered.values() if id(p.step) in blocks and self.commits_inside(p.path)]
        for place in (*claiming, *self.performed.values()):
            needed |= place.step.uses() - known
            known |= place.step.defines()
        return sorted(name for name in needed if not variables.is_stored(name))
