"""Require a permission for writing steps that reach the phone's shell or the server's network."""

import json
from collections import Counter
from collections.abc import Iterator

from core.access.actors import Forbidden, current_actor
from core.phrases import phrase
from jobs.spec.job import JobSpec
from jobs.steps.base import StepNode


def require(spec: JobSpec, earlier: JobSpec | None) -> None:
    """Refuse such a step if it, or whatever feeds it, is not as it was, unless the actor may write it."""
    actor = current_actor()
    lacking = {name for name in {node.step.permission for node in spec.nodes} if name and not actor.has_perm(name)}
    approved = Counter(fingerprint for _node, fingerprint in (_fingerprints(earlier, lacking) if earlier else []))
    for node, fingerprint in _fingerprints(spec, lacking):
        approved[fingerprint] -= 1
        if approved[fingerprint] < 0:
            raise Forbidden(
                phrase(
                    "Step %(path)s: adding or changing a “%(type)s” step, or what sets its variables, needs the "
                    "permission %(permission)s.",
                    path=node.path,
                    type=node.step.type_name,
                    permission=node.step.permission,
                )
            )


def _fingerprints(spec: JobSpec, permissions: set[str]) -> Iterator[tuple[StepNode, str]]:
    for node in (node for node in spec.nodes if node.step.permission in permissions):
        names = spec.sources_of(node.step.uses())
        feeding = [other for other in spec.nodes if other.step.defines() & names]
        parameters = {name: spec.parameters.get(name) for name in names}
        yield node, json.dumps([*map(_settings, [node, *feeding]), parameters], sort_keys=True)


def _settings(node: StepNode) -> list[object]:
    step = node.step
    settings = {key: value for key, value in step.to_data().items() if key not in {"label", *step.branch_keys}}
    return [step.type_name, settings, all(outer.step.enabled for outer in node.ancestors())]
