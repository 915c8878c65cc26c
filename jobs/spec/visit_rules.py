"""Check what may stand inside and around `for_each_account`. `review` reports these errors with its own."""

from collections.abc import Iterator

from core.phrases import Phrase, phrase
from jobs.spec.job import JobSpec
from jobs.steps.base import StepNode
from jobs.steps.blocks import as_block
from jobs.steps.visits import THE_ACCOUNT, ForEachAccount


def enclosing_visit(node: StepNode) -> StepNode | None:
    return next((outer for outer in node.ancestors() if isinstance(outer.step, ForEachAccount)), None)


def errors(spec: JobSpec) -> Iterator[tuple[StepNode, Phrase]]:
    for node in spec.nodes:
        visit = enclosing_visit(node)
        if isinstance(node.step, ForEachAccount):
            reason = _misplaced(node, node.step, visit)
        elif visit and node.location[len(visit.location) + 1] == "open":
            reason = _wrong_in_open(node)
        else:
            reason = _wrong_in_steps(node) if visit else None
        if reason:
            yield node, reason


def _misplaced(node: StepNode, step: ForEachAccount, visit: StepNode | None) -> Phrase | None:
    if outer := visit or next((outer for outer in node.ancestors() if as_block(outer.step)), None):
        return phrase(
            "“for_each_account” can't be inside “%(type)s” (step %(path)s).", type=outer.step.type_name, path=outer.path
        )
    if node.location[0] != "steps":
        return phrase("“on_failure” and “finally” can't hold “for_each_account”.")
    if step.variable in step.el.variables() | step.current.variables():
        return phrase("“el” and “current” can't use ${account}: they are how the account is found out.")
    return None


def _wrong_in_open(node: StepNode) -> Phrase | None:
    if as_block(node.step) or ForEachAccount.variable in {name.partition(".")[0] for name in node.step.uses()}:
        return phrase("“open” only leads to the list of accounts. Put what an account does under “steps”.")
    return None


def _wrong_in_steps(node: StepNode) -> Phrase | None:
    if ForEachAccount.variable in node.step.defines():
        return phrase("Inside “for_each_account”, ${account} is who is signed in. Give this variable another name.")
    block = as_block(node.step)
    if block and [part.value for part in block.identity_parts or []][:1] != [THE_ACCOUNT.value]:
        return phrase(
            "Inside “for_each_account”, a block is done for the account. Use “once” with no “identity”, or begin the "
            "identity with ${account}."
        )
    return None
