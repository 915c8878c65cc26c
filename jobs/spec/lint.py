"""Find what is valid in a job file, yet can't do what its author meant. `review` reports these with its own."""

from collections.abc import Iterator
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

from core import placeholders
from core.phrases import phrase
from dedup.periods import ORIGIN
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import Step, nested_models
from jobs.steps.blocks import as_block

# Enough to go round a week of daily starts, or a year of monthly ones.
_STARTS_COMPARED = 30


def malformed_variables(spec: JobSpec) -> Iterator[SpecError]:
    """Refuse a `${…}` that would be typed as it stands."""
    for node in spec.nodes:
        for found in dict.fromkeys(each for text in _texts(node.step) for each in placeholders.malformed(text)):
            if "${" in found[2:]:
                reason = phrase("“%(text)s” has one variable inside another, which can't be filled in.", text=found)
            else:
                reason = phrase(
                    "“%(text)s” is not a variable. Write ${name} with only letters, digits, “_” and “.”, or $${ for "
                    "the two characters themselves.",
                    text=found,
                )
            yield SpecError(reason, (*node.location, node.step.type_name), node.path)


def warnings(spec: JobSpec) -> Iterator[SpecError]:
    for name, value in spec.parameters.items():
        for inner in sorted(placeholders.names(value)):
            reason = phrase("“${%(name)s}” is not filled in inside a parameter. Put it in the step.", name=inner)
            yield SpecError(reason, ("parameters", name))
    yield from _idle_starts(spec)
    yield from _doubtful_rules(spec)


def _texts(step: Step) -> Iterator[str]:
    values = [
        getattr(model, name) for model in nested_models(step) for name in model.model_fields_set if name != "label"
    ]
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | tuple | dict):
            values += value.values() if isinstance(value, dict) else value


def _doubtful_rules(spec: JobSpec) -> Iterator[SpecError]:
    """Warn of a cooldown that was probably meant in hours, and of a sign that may hold back a block's later times."""
    for node in spec.nodes:
        if not (block := as_block(node.step)):
            continue
        rule, location = spec.rule_of(block), (*node.location, block.type_name)
        if rule.cooldown and rule.cooldown < timedelta(minutes=1):
            reason = phrase(
                "A cooldown of %(seconds)s seconds lets an account act on nearly every run. For hours, write "
                "“%(seconds)sh”.",
                seconds=f"{rule.cooldown.total_seconds():g}",
            )
            yield SpecError(reason, location, node.path)
        if (rule.times or 1) > 1 and block.not_done:
            reason = phrase(
                "With “not_done”, the next of the “times” is sent only once the app shows that again. If it won't, "
                "leave it out."
            )
            yield SpecError(reason, location, node.path)


def _idle_starts(spec: JobSpec) -> Iterator[SpecError]:
    """Warn of a schedule that starts twice in one period, in which each account acts only once."""
    if not spec.blocks or any(spec.work_lists_by_block.values()):  # A later start takes a work list's new items.
        return
    # Any zone will do, since schedules and periods both follow the wall clock.
    zone, rules = ZoneInfo("UTC"), [spec.rule_of(block) for block in spec.blocks]
    start = spec.schedule.next_after(ORIGIN.replace(tzinfo=UTC), zone)
    for _ in range(_STARTS_COMPARED):
        if not (start and (following := spec.schedule.next_after(start, zone))):
            return
        if all(not rule.cooldown and rule.period(start, zone).holds(following) for rule in rules):
            reason = phrase(
                "The schedule starts more than once in a period (%(period)s), and the second start does nothing for "
                "whoever is done. To act at each start, shorten “dedup”, or make a job for each. To retry the "
                "missing, use “until_done”.",
                period=f"reset: {spec.dedup.reset}",
            )
            yield SpecError(reason, ("schedule",))
            return
        start = following
