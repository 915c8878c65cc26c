"""Check the steps that are about one account, and tell what a job can notice of its accounts."""

from collections.abc import Iterator

from core import placeholders
from core.phrases import Phrase, phrase
from jobs.spec.job import JobSpec
from jobs.spec.variables import is_secret
from jobs.spec.visit_rules import enclosing_visit
from jobs.steps.accounts import AccountStep, MarkSignedOut, Record
from jobs.steps.base import StepNode
from jobs.steps.blocks import as_block
from jobs.steps.visits import ForEachAccount


def has_mark(spec: JobSpec) -> bool:
    return any(isinstance(node.step, MarkSignedOut) and node.step.enabled for node in spec.nodes)


def notices_sign_out(spec: JobSpec) -> bool:
    return has_mark(spec) or any(isinstance(node.step, ForEachAccount) and node.step.signed_out for node in spec.nodes)


def errors(spec: JobSpec) -> Iterator[tuple[StepNode, Phrase]]:
    for node in spec.nodes:
        if not isinstance(step := node.step, AccountStep):
            continue
        if step.account is None and not _has_current_account(spec, node):
            reason = phrase(
                "Which account is this for? Put the step inside “for_each_account”, or inside a block whose identity "
                "is an account, or give it “account”."
            )
            yield node, reason
        if any(map(is_secret, placeholders.names(step.account or ""))):
            yield node, phrase("A secret can't be an identity: the ledger and the board show identities.")
        if isinstance(step, Record) and not (spec.accounts or spec.roster):
            yield node, phrase("Values are kept in an account list. Name one at the top of the job, with “accounts”.")


def _has_current_account(spec: JobSpec, node: StepNode) -> bool:
    blocks = filter(None, (as_block(outer.step) for outer in node.ancestors()))
    return bool(enclosing_visit(node)) or any(map(spec.names_account, blocks))
