"""Recognise a new job that is an existing one under another key, as a renamed file is."""

import json
from difflib import SequenceMatcher

from accounts.models import AccountList
from core.phrases import UserError, phrase
from dedup.models import MAY_HAVE_ACTED
from jobs.models import Job
from jobs.publishing.edit_safety import may_share_an_app
from jobs.publishing.identity_sources import IdentitySource
from jobs.publishing.ledger_names import same_action
from jobs.sheets import job_accounts
from jobs.spec.job import JobSpec


class LooksLikeCopy(UserError):
    """The refusal of a job that copies another. A new key has an empty ledger, so every account would act again."""

    def __init__(self, original: Job) -> None:
        self.original = original
        super().__init__(
            phrase(
                "This is a copy of the job “%(job)s” under a new key, so accounts that are done there would act "
                "again. To rename that job, put “key: %(key)s” in the file. For a second job, confirm the copy.",
                job=original,
                key=original.key,
            )
        )


def refuse_copy(spec: JobSpec) -> None:
    """Raise `LooksLikeCopy` if a new job would perform another job's action for the same accounts."""
    if not spec.blocks:
        return
    steps = spec.to_data()["steps"]
    others = [other for other in Job.objects.select_related("revision") if not _rosters_are_apart(spec, other)]
    same = (other for other in others if json.loads(other.published.source)["steps"] == steps)
    if spec.key:  # It was put there on purpose, so it takes more: the same action, in a job that is at work.
        edited = (other for other in others if _share_a_block(spec, other.spec) and _is_active(other))
    else:
        edited = (other for other in others if is_edited_copy(spec, other.spec))
    if original := next(same, None) or next(edited, None):
        raise LooksLikeCopy(original)


def is_edited_copy(one: JobSpec, other: JobSpec) -> bool:
    """Tell whether two jobs share a block's action or its sign of done, or differ in a single step."""
    if not (one.blocks and other.blocks and may_share_an_app(one, other)):
        return False
    for ours in one.blocks:
        for theirs in other.blocks:
            if same_action(ours.commit_step, theirs.commit_step) or (ours.verify and ours.verify == theirs.verify):
                return True
    ours_listed, theirs_listed = _listed(one), _listed(other)
    shared = sum(match.size for match in SequenceMatcher(None, ours_listed, theirs_listed).get_matching_blocks())
    return shared >= max(len(ours_listed) - 1, len(theirs_listed) - 1, 2)


def _share_a_block(one: JobSpec, other: JobSpec) -> bool:
    return may_share_an_app(one, other) and any(
        same_action(ours.commit_step, theirs.commit_step)
        and one.work_lists_by_block[ours.name] == other.work_lists_by_block[theirs.name]
        and IdentitySource.for_block(one, ours).may_read_alike(IdentitySource.for_block(other, theirs))
        for ours in one.blocks
        for theirs in other.blocks
    )


def _listed(spec: JobSpec) -> list[str]:
    labels = {id(block): f"{block.name} {block.verify}" for block in spec.blocks}
    return [f"{p.step.type_name} {p.step.subject()} {labels.get(id(p.step), '')}" for p in spec.nodes]


def _is_active(job: Job) -> bool:
    starts_by_itself = bool(job.next_slot_at or (job.enabled and job.spec.schedule.after))
    return starts_by_itself or job.current_entries().filter(state__in=MAY_HAVE_ACTED).exists()


def _rosters_are_apart(spec: JobSpec, other: Job) -> bool:
    if not all(map(spec.names_account, spec.blocks)) or not (ours := _accounts_named(spec)):
        return False
    theirs = job_accounts.list_of(other.pk)
    return theirs is not None and ours.isdisjoint(theirs.current_rows().values_list("identity", flat=True))


def _accounts_named(spec: JobSpec) -> set[str]:
    if spec.accounts:
        return {*AccountList.objects.get_by_name(spec.accounts).current_rows().values_list("identity", flat=True)}
    rows = spec.roster if isinstance(spec.roster, list) else []
    return {row if isinstance(row, str) else row["identity"] for row in rows}
