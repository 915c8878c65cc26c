"""Validate and store a conversation's draft of a new job. It runs nowhere until a person saves it in the editor."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django.db import transaction

from assistant.authoring import explorations
from assistant.models import Conversation, Recipe, Role
from assistant.safety import approvals, policy
from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from editor.recording import recorded_commits, recorded_steps
from jobs.models import Job
from jobs.publishing import privileges, saving
from jobs.publishing.resolving import site_resolver
from jobs.spec import document, parsing, variables
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec
from jobs.steps.blocks import Block
from jobs.steps.gestures import Touch

# How many unpublished drafts a new job is compared with, the latest first.
DRAFTS_COMPARED = 200
_IMPLIES_ONCE = re.compile(
    r"\b(once|check(s|ing)?[ -]?in|claim|(each|every|per) account)\b|一次|签到|打卡|领取|每个账号", re.I
)
_IMPLIES_ACCOUNTS = re.compile(
    r"\b(each|every|per|all)( \w+){0,3} (account|user|login)s?\b|\bper-account\b"
    r"|(每|各|所有|全部|多)\w{0,4}([账帐][号户]|用户)|[每各]一?个号",
    re.I,
)


def submit(
    conversation: Conversation, data: dict[str, Any], *, aliases: list[str], repeatable: bool
) -> list[SpecError]:
    """Validate and store a draft, and enter the exploration's commits in its ledger. Returns the warnings."""
    audit.current_actor().require("jobs.add_job")
    if conversation.row.exclude(job=None).exists():
        raise UserError(phrase("This conversation's job is published. Start a new conversation for another."))
    checked = saving.check(document.from_data({"name": None} | data | {"key": conversation.job_key}))
    spec = checked.spec
    # Or whoever publishes it would lend it their own permissions.
    privileges.require(spec, None)
    saving.refuse_clashes(Job(key=conversation.job_key), spec, allow_copy=False)
    done = explorations.commits_of(conversation, spec)
    errors = [*_unguarded(conversation, spec, repeatable), *_without_identity(conversation, spec, aliases)]
    errors += recorded_commits.unidentified(done)
    if errors:
        raise InvalidJob(*errors)
    called = checked.resolver.actions
    subject = {"draft": spec.to_data()} | ({"actions": dict(called)} if called else {})
    approvals.require(conversation, policy.concerns(spec), subject)
    with transaction.atomic():
        conversation.draft, conversation.aliases = json.dumps(spec.to_data(), ensure_ascii=False), aliases
        conversation.save(update_fields=["draft", "aliases"])
        recorded_commits.enter(done, spec, conversation.job_key)
        audit.record(phrase("Saved a draft"), conversation, after=spec.to_data())
    return checked.warnings


def scope_warnings(conversation: Conversation) -> list[Phrase]:
    """Warn if the request is for each account, and the stored draft has no loop that switches accounts."""
    spec = _spec_of(conversation)
    if spec and _IMPLIES_ACCOUNTS.search(conversation.request) and not any(node.step.repeats for node in spec.nodes):
        return [phrase("It acts only for whoever is signed in. If a phone has several accounts, give “visit”.")]
    return []


def enter_later_commits(conversation: Conversation) -> None:
    """Enter the commits that an exploration made after its draft was stored or published."""
    conversation.refresh_from_db(fields=["job"])
    if job := conversation.job:
        recorded_commits.enter_for_job(explorations.commits_of(conversation, job.spec), job)
    elif spec := _spec_of(conversation):
        recorded_commits.enter(explorations.commits_of(conversation, spec), spec, conversation.job_key)


def on_job_published(job: Job, previous: JobSpec | None) -> list[SpecError]:
    """Enter explorations' commits for a revision that is being published. A draft's ledger follows it under any key."""
    if previous:
        done = _commits_of_new_blocks(job, previous)
    else:
        origin = _origin_of(job)
        done = (_take_over(origin, job) if origin else []) + explorations.commits_of_others(job.spec, origin)
    return recorded_commits.enter_for_job(done, job)


def _commits_of_new_blocks(job: Job, previous: JobSpec) -> list[recorded_commits.RecordedCommit]:
    """Find the commits of new blocks only. The others were entered, and a person may have made them due again since."""
    known = [(block.commit_step, block.identity_parts) for block in previous.blocks]
    new = [block for block in job.spec.blocks if (block.commit_step, block.identity_parts) not in known]
    if not new:
        return []
    origin = Conversation.objects.filter(job=job).only("job_key").first()
    done = (explorations.commits_of(origin, job.spec) if origin else []) + explorations.commits_of_others(
        job.spec, origin
    )
    return [commit for commit in done if commit.block in new and commit.at >= job.period().start]


def _origin_of(job: Job) -> Conversation | None:
    """Find the one conversation whose draft this job is. Others with a similar draft keep theirs."""
    unpublished = Conversation.objects.filter(job=None).exclude(draft="").defer("hierarchy", "picture")
    if named := unpublished.filter(job_key=job.key).first():
        return named
    drafts = {each: draft for each in unpublished.order_by("-pk")[:DRAFTS_COMPARED] if (draft := _spec_of(each))}
    equal = (each for each, draft in drafts.items() if draft.steps == job.spec.steps)
    alike = (each for each, draft in drafts.items() if _taps_the_same(each, draft, job.spec))
    return next(equal, None) or next(alike, None)


def _take_over(conversation: Conversation, job: Job) -> list[recorded_commits.RecordedCommit]:
    draft, done = _spec_of(conversation), explorations.commits_of(conversation, job.spec)
    # The ledger also has what was tried in the editor, and what an edited block no longer shows on the screens.
    for old in draft.blocks if draft else []:
        if draft and (new := _successor(old, draft, job.spec)):
            known = any(commit.block is new and commit.identity for commit in done)
            if new.identity_parts == old.identity_parts or not known:
                # A commit that is in both would use up two turns of a counted chore.
                seen = {(commit.holder.trial_id, commit.identity) for commit in done if commit.block is new}
                entered = recorded_commits.entered(conversation.job_key, old.name, new)
                done += [commit for commit in entered if (commit.holder.trial_id, commit.identity) not in seen]
    conversation.row.update(job=job)
    recipe = {"request": conversation.request or job.name, "aliases": conversation.aliases, "created_at": clock.now()}
    Recipe.objects.get_or_create(job=job, defaults=recipe)
    return done


def _successor(old: Block, draft: JobSpec, spec: JobSpec) -> Block | None:
    if len(draft.blocks) == len(spec.blocks) == 1:
        return spec.blocks[0]
    alike = [block for block in spec.blocks if block.commit_step.subject() == old.commit_step.subject()]
    return next(iter(alike if len(alike) == 1 else [block for block in spec.blocks if block.name == old.name]), None)


def _taps_the_same(conversation: Conversation, draft: JobSpec, spec: JobSpec) -> bool:
    if not draft.apps & spec.apps:
        return False
    # One element in one app is one action. A key, as a commit step, says too little.
    drafted = {commit.recorded for commit in explorations.commits_of(conversation, draft)}
    tapped = (
        commit for commit in explorations.commits_of(conversation, spec) if isinstance(commit.block.commit_step, Touch)
    )
    return any(commit.recorded in drafted for commit in tapped)


def _spec_of(conversation: Conversation) -> JobSpec | None:
    if not conversation.draft:
        return None
    try:
        return parsing.parse(document.from_data(json.loads(conversation.draft)), site_resolver())[0]
    except InvalidJob:  # An action that it calls has changed since.
        return None


def _unguarded(conversation: Conversation, spec: JobSpec, repeatable: bool) -> Iterator[SpecError]:
    marked = list(conversation.steps.filter(commit=True).sent())
    for recorded in marked:
        if not any(recorded_steps.performed(recorded, block.commit_step) for block in spec.blocks):
            reason = phrase(
                "Move %(number)s must happen only once, but is no block's commit step.", number=recorded.number
            )
            yield SpecError(reason, ("steps",))
    if not (marked or spec.blocks or repeatable) and _IMPLIES_ONCE.search(conversation.request):
        reason = phrase(
            "The request is for something that happens once. Give “steps” with a “once” block around it, without "
            "performing it again. If repeating it does no harm, give “repeatable”."
        )
        yield SpecError(reason, ("steps",))


def _without_identity(conversation: Conversation, spec: JobSpec, aliases: list[str]) -> Iterator[SpecError]:
    """Refuse blocks that go by the phone, if accounts were asked for. Over MCP, only the draft's words say so."""
    said = conversation.turns.filter(role=Role.USER).values_list("text", flat=True)
    words = "\n".join([conversation.request, *said, spec.name, spec.description, *aliases])
    parts = [part for block in spec.blocks for part in block.identity_parts or []]
    names = (name for part in parts for name in part.variables_of_value() if name not in variables.BUILT_IN)
    if spec.blocks and _IMPLIES_ACCOUNTS.search(words) and not (any(names) or any(p.value is None for p in parts)):
        reason = phrase(
            "The request is for each account, but no block has an account as its identity, so it would act once on "
            "each phone. Do not perform it again. Look at a screen that names the account, and give “identity”."
        )
        yield SpecError(reason, ("steps",))
