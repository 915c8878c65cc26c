"""Check, store and read the parameters that one start of a job gives in place of the job's own."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from django.views.decorators.debug import sensitive_variables

from core import clock, placeholders
from core.access.actors import Actor, Forbidden, acting_as
from core.models import Route
from core.phrases import UserError, phrase
from core.secrets.vault import scrub
from jobs.models import Run, SecretParameter

if TYPE_CHECKING:
    from jobs.spec.job import JobSpec

MAX_LENGTH = 8000
# A parameter's name maps to its text, or to the id of its `SecretParameter`.
Stored = dict[str, str | int]

_NAMES_A_SECRET = re.compile(
    r"passw|pwd|secret|token|api_?key|(?<![a-z])(pin|otp)(?![a-z])|密码|密钥|口令|验证码", re.I
)
_NOBODY = Actor("", Route.SYSTEM, has_perm=lambda permission: False)


def is_secret(spec: "JobSpec", name: str) -> bool:
    """Tell whether a parameter is named like a secret, or is typed by a `sensitive` step."""
    sensitive = (node.step for node in spec.nodes if getattr(node.step, "sensitive", False))
    return bool(_NAMES_A_SECRET.search(name)) or any(name in spec.sources_of(step.uses()) for step in sensitive)


@sensitive_variables()
def checked(spec: "JobSpec", given: Mapping[str, str]) -> dict[str, str]:
    """Return those of the values that differ from the job's own. Refuse what the current actor may not give."""
    from jobs.publishing import privileges  # It builds the step classes, which would slow every command.

    for name, value in given.items():
        if name not in spec.parameters:
            known = ", ".join(spec.parameters) or "—"
            raise UserError(
                phrase("The job has no parameter “%(name)s”. It has: %(known)s.", name=name[:60], known=known)
            )
        if len(value) > MAX_LENGTH or "\0" in value:
            raise UserError(
                phrase("“%(name)s” must be text of at most %(limit)s characters.", name=name, limit=MAX_LENGTH)
            )
    changed = {name: value for name, value in given.items() if value != spec.parameters[name]}
    if changed:
        _refuse_new_identities(spec, changed)
        privileges.require(_with(spec, changed), spec)
    return changed


@sensitive_variables()
def store(spec: "JobSpec", values: Mapping[str, str]) -> Stored:
    return {
        name: SecretParameter.objects.create(value=value, used_at=clock.now()).pk
        if is_secret(spec, name) or scrub(value) != value
        else value
        for name, value in values.items()
    }


@sensitive_variables()
def reveal(run: Run) -> dict[str, str]:
    """Return a run's own parameters, with the secret ones in clear."""
    secrets = SecretParameter.objects.in_bulk([value for value in run.parameters.values() if isinstance(value, int)])
    values = {}
    for name, value in run.parameters.items():
        if isinstance(value, int) and value not in secrets:
            raise UserError(phrase("The value of “%(name)s” is no longer kept. Start the job again.", name=name))
        values[name] = secrets[value].value.reveal() if isinstance(value, int) else value
    return values


def check_against_edit(run: Run, spec: "JobSpec") -> None:
    """Refuse a queued run's parameters if an edit has given them a reach that nobody was checked for."""
    from jobs.publishing import privileges

    values = reveal(run)
    with acting_as(_NOBODY):
        with suppress(Forbidden):
            checked(spec, values)
            return
        privileges.require(_with(spec, values), _with(run.revision.spec, values))


def _with(spec: "JobSpec", values: Mapping[str, str]) -> "JobSpec":
    return spec.model_copy(update={"parameters": spec.parameters | dict(values)})


def _refuse_new_identities(spec: "JobSpec", changed: Mapping[str, str]) -> None:
    if names := changed.keys() & spec.sources_of(set(_fixed_variables(spec))):
        reason = phrase(
            "“%(name)s” decides who counts as done, so another value could make an account act twice. Change it in "
            "the job instead.",
            name=min(names),
        )
        raise UserError(reason)
    named = {name for block in spec.blocks for part in block.identity_parts or [] for name in part.variables_of_value()}
    for name in changed.keys() & spec.sources_of(named):
        if is_secret(spec, name) or scrub(changed[name]) != changed[name]:
            raise UserError(phrase("A secret can't be an identity: the ledger and the board show identities."))


def _fixed_variables(spec: "JobSpec") -> Iterator[str]:
    """Yield the variables whose change would give the same action a new ledger key, or misread a doubt.

    A part of an identity may change only if it is one variable that the steps really go by: an item that they use, or
    an account that they find on the screen.
    """
    from jobs.spec.review import identity_is_checked
    from jobs.steps.blocks import MarkDone, as_block
    from jobs.steps.visits import ForEachAccount

    for reading in spec.identity_readings:
        yield from reading.variables() | placeholders.names(reading.pattern or "")
    steps = (node.step for node in spec.nodes if node.step.touches_phone and node.step.enabled)
    used = {name for step in steps if not (as_block(step) or isinstance(step, MarkDone)) for name in step.uses()}
    for node in spec.nodes:
        if isinstance(node.step, ForEachAccount):
            yield from node.step.uses()
        if block := as_block(node.step):
            yield from block.not_done.variables() if block.not_done else ()
            for position, part in enumerate(block.identity_parts or []):
                is_account = position == 0 and spec.names_account(block)
                is_followed = placeholders.sole_name(part.value or "") in used
                if not is_followed or (is_account and not identity_is_checked(spec, node, block)):
                    yield from part.variables_of_value()
