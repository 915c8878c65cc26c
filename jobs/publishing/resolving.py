"""Build a resolver from the custom actions and step defaults in the database."""

from typing import Any

from jobs.models import Action, StepDefault
from jobs.spec.resolver import Resolver, behaviour_of


def site_resolver() -> Resolver:
    return Resolver(defaults=_step_defaults(), load_action=lambda name: Action.objects.get_by_name(name).definition)


def lock_if_current(resolver: Resolver) -> bool:
    """Lock the resolver's actions until the transaction ends. Return False if anything that it read has changed."""
    locked = Action.objects.select_for_update().filter(name__in=resolver.actions).order_by("pk")
    same_actions = {action.name: behaviour_of(action.definition) for action in locked} == resolver.actions
    return same_actions and _step_defaults() == resolver.defaults


def _step_defaults() -> dict[str, dict[str, Any]]:
    return dict(StepDefault.objects.values_list("step_type", "values"))
