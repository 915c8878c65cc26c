"""Choose the steps of a job that a trial performs."""

from django.utils.functional import cached_property

from core.phrases import NotFound, phrase
from jobs.spec import variables
from jobs.spec.job import JobSpec
from jobs.steps.base import ActingStep, StepNode


class StepRange:
    """The steps from `start` to the end, or `only` that one. The steps around it are entered, not performed."""

    def __init__(self, spec: JobSpec, start: str, only: bool) -> None:
        first = next((node for node in spec.nodes if node.path == start), None)
        if first is None:
            raise NotFound(phrase("There is no step %(path)s.", path=start))
        self.spec = spec
        self.entered = {node.path: node for node in first.ancestors()}
        # By the list that each is in: its position there.
        onward = {} if only else {node.location[:-1]: int(node.location[-1]) for node in (first, *first.ancestors())}
        heads = {
            node.path
            for node in spec.nodes
            if node is first or int(node.location[-1]) > onward.get(node.location[:-1], len(spec.nodes))
        }
        self.performed = {
            node.path: node for node in spec.nodes if any(p.path in heads for p in (node, *node.ancestors()))
        }

    @cached_property
    def commits(self) -> list[StepNode]:
        guarded = {id(node.step) for block in self.spec.blocks for node in block.commit_candidates()}
        return [
            node
            for node in self.performed.values()
            if id(node.step) in guarded or (isinstance(node.step, ActingStep) and node.step.commit)
        ]

    def commits_inside(self, path: str) -> bool:
        return any(node.path.startswith(f"{path}.") for node in self.commits)

    @cached_property
    def needs(self) -> list[str]:
        """List the variables that the steps which are left out would have set."""
        known, needed = {*variables.BUILT_IN, *self.spec.parameters}, set()
        blocks = {id(block) for block in self.spec.blocks}
        claiming = [p for p in self.entered.values() if id(p.step) in blocks and self.commits_inside(p.path)]
        for node in (*claiming, *self.performed.values()):
            needed |= node.step.uses() - known
            known |= node.step.defines()
        return sorted(name for name in needed if not variables.is_stored(name))
