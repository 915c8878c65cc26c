"""Keep a new revision from repeating an action: carry finished accounts over, or hold them in doubt and ask."""

from collections.abc import Iterator

from django.db.models import Q

from core import clock
from core.db import bulk
from core.phrases import Phrase, UserError, joined, phrase
from dedup import corrections, identities
from dedup.models import MAY_HAVE_ACTED, State
from jobs.models import BlanketDoubt, BlanketIdentity, Job, Revision, SeenIdentity
from jobs.models.run import Status
from jobs.progress import blanket_doubts
from jobs.progress.blanket_doubts import Kind
from jobs.publishing import questions
from jobs.publishing.identity_sources import IdentitySource
from jobs.publishing.ledger_names import LedgerNames, blocks_in_use, same_action
from jobs.publishing.questions import Question
from jobs.spec.errors import SpecError
from jobs.spec.job import JobSpec
from jobs.steps.base import ActingStep, Step
from jobs.steps.blocks import Block, as_block

IDENTITY_CHANGED = phrase("An identity was edited, so an account that is done may now read as a new one.")


def protect(job: Job, previous: Revision, names: LedgerNames) -> list[SpecError]:
    """Keep a new revision from repeating anybody, and return warnings.

    Call it with the job locked, once the revision is published.
    """
    warnings = []
    for block in job.spec.blocks:
        name = names.by_block[block.name]
        if earlier := names.earlier.get(name):
            warnings.append(_follow_identity(job, name, earlier.block, block, earlier.spec))
        if reason := _done_elsewhere(job, previous, names, block):
            blanket_doubts.add(job, name, Kind.UNRECORDED, reason)
    warnings += _ask_about_unguarded(job, previous, names)
    return [SpecError(reason) for reason in warnings if reason]


def ask_about_new_blanket_doubts(job: Job, before: list[BlanketDoubt]) -> list[SpecError]:
    """Ask about those that this edit added, or brought back by making the period longer. Returns warnings."""
    asked: dict[str, Question] = {}
    for blanket in blanket_doubts.unresolved(job):
        if blanket not in before:
            consequence = (
                phrase("Accounts that the ledger can't vouch for wait in doubt for this period.")
                if blanket.kind == Kind.UNRECORDED
                else phrase("For this period, an account that reads differently from before waits in doubt.")
            )
            text = phrase("%(job)s: %(reason)s", job=job, reason=joined([blanket.reason, consequence]))
            stops_scripts = blanket.kind != Kind.SELECTOR
            if stops_scripts or str(text) not in asked:
                asked[str(text)] = Question(text, stops_scripts, blanket.revision_number == job.published.number)
    for question in asked.values():
        questions.ask(question)
    return [SpecError(question.text) for question in asked.values()]


def refuse_unsafe_try(job: Job, spec: JobSpec, names: LedgerNames) -> None:
    """Refuse a trial of a commit step under an identity that is not published: no blanket doubt holds a trial."""
    for block in spec.blocks:
        if not (earlier := names.in_use.get(name := names.by_block[block.name])):
            continue
        old, new = IdentitySource.for_block(earlier.spec, earlier.block), IdentitySource.for_block(spec, block)
        if not _keeps_spelling(job, name, old, new):
            advice = phrase("Save %(job)s first, or try only the steps before the commit step.", job=job)
            raise UserError(joined([IDENTITY_CHANGED, advice]))


def may_share_an_app(one: JobSpec, other: JobSpec) -> bool:
    return not (one.apps and other.apps) or not one.apps.isdisjoint(other.apps)


def _follow_identity(job: Job, name: str, earlier: Block, block: Block, earlier_spec: JobSpec) -> Phrase:
    old, new = IdentitySource.for_block(earlier_spec, earlier), IdentitySource.for_block(job.spec, block)
    if _keeps_spelling(job, name, old, new) or questions.identity_is_the_same():
        return Phrase()
    if not (job.runs.exists() or job.ledger.exists()):
        return Phrase()
    _restart_runs(job, name)
    is_mend = new.differs_only_in_selectors(old) or old.spells_the_same(_known(job, name), new)
    kind = Kind.SELECTOR if is_mend else Kind.IDENTITY
    last = job.blanket_doubts.filter(block=name).exclude(kind=Kind.UNRECORDED).order_by("pk").last()
    # Entries from before an earlier edit may be in yet another spelling, to which the pattern does not apply.
    converts = new.only_adds_patterns(old) and not (last and last.counts_at >= job.window_of(name).start)
    blanket = blanket_doubts.add(job, name, kind, IDENTITY_CHANGED, revision_number=job.published.number)
    if converts:
        return _convert(job, blanket, old, new)
    _remember_known_identities(job, blanket, last)
    if kind == Kind.IDENTITY or earlier.identity_parts != block.identity_parts:
        job.seen_identities.filter(block=name).delete()
    return Phrase()


def _keeps_spelling(job: Job, name: str, old: IdentitySource, new: IdentitySource) -> bool:
    """Tell whether every account keeps its text, as when a loop becomes a visit that reads what it checked."""
    return old == new or new.spells_the_same(_known(job, name), old)


def _known(job: Job, name: str) -> Iterator[str]:
    """List the accounts that a block has met, and those that are let off."""
    yield from job.seen_identities.filter(block=name).values_list("identity", flat=True)
    yield from job.current_entries().filter(block=name).values_list("identity", flat=True)
    exempt = job.exemptions.in_force(clock.now()).values_list("identity", flat=True)
    yield from (identity for identity in exempt if identities.parse_device_id(identity) is None)


def _restart_runs(job: Job, name: str) -> None:
    """Stop running runs and have them run again.

    A run keeps its revision, and would go on writing identities in the old spelling.
    """
    job.runs.filter(status=Status.RUNNING, stop_requested=False).update(stop_requested=True, run_again=True)
    job.ledger.filter(block=name, state=State.CLAIMED).update(state=State.OPEN, note=phrase("The job was edited."))


def _remember_known_identities(job: Job, blanket: BlanketDoubt, last: BlanketDoubt | None) -> None:
    """Note the texts that the job read before the edit. One that it reads again is the same account."""
    if last and not last.identities.filter(read_since=True).exists():
        # Nothing was read between the two edits, as when the first attempt at a mend was wrong. They count as one.
        last.identities.update(blanket=blanket)
        if last.kind == Kind.IDENTITY:
            BlanketDoubt.objects.filter(pk=blanket.pk).update(kind=Kind.IDENTITY)
        if last.counts_at >= job.window_of(blanket.block).start:
            last.delete()
            return
    seen = job.seen_identities.filter(block=blanket.block)
    if last:  # The rest were read before that edit, perhaps in another spelling.
        read = last.identities.filter(read_since=True).values("identity")
        seen = seen.filter(Q(first_seen_at__gte=last.since) | Q(identity__in=read))
    rows = [(blanket.pk, *row, True, False) for row in seen.values_list("identity", "device")]
    bulk.insert(BlanketIdentity, ("blanket", "identity", "device_id", "trusted", "read_since"), rows)


def _convert(job: Job, blanket: BlanketDoubt, old: IdentitySource, new: IdentitySource) -> Phrase:
    """Put entries, seen identities and exemptions in the new spelling.

    Those that the pattern misses stay unaccounted for.
    """
    entries = job.current_entries().filter(block=blanket.block, state__in=MAY_HAVE_ACTED)
    acted = {identity: new.convert(identity, old) for identity in entries.values_list("identity", flat=True)}
    carried = {before: after for before, after in acted.items() if after}
    accounted_for = {*carried.values(), *corrections.rename(entries, carried)}

    for exemption in job.exemptions.in_force(clock.now()):
        if after := new.convert(exemption.identity, old):
            accounted_for |= {exemption.identity, after}
            if after != exemption.identity:  # A copy, since another block may still read it the old way.
                exemption.pk, exemption.identity = None, after
                exemption.save(force_insert=True)
    rows = [(blanket.pk, identity, False, True) for identity in accounted_for]
    bulk.insert(BlanketIdentity, ("blanket", "identity", "trusted", "read_since"), rows)

    seen_identities = job.seen_identities.filter(block=blanket.block)
    seen = [
        (job.pk, blanket.block, after, device_id, blanket.since, False)
        for identity, device_id in seen_identities.values_list("identity", "device")
        if (after := new.convert(identity, old))
    ]
    seen_identities.delete()
    bulk.insert(
        SeenIdentity, ("job", "block", "identity", "device", "first_seen_at", "waiting"), seen, skip_existing=True
    )
    if not (example := next(((a, b) for a, b in carried.items() if a != b), None)):
        return Phrase()
    return phrase(
        "Whoever is done stays done under the new pattern: “%(old)s” is now “%(new)s”.", old=example[0], new=example[1]
    )


def _done_elsewhere(job: Job, previous: Revision, names: LedgerNames, block: Block) -> Phrase:
    """Say where the action that a block has taken on was performed in this period, out of its ledger's sight."""
    name, action = names.by_block[block.name], block.commit_step
    had_it = {previous.ledger_names[old.name] for old in previous.spec.blocks if same_action(old.commit_step, action)}
    kept = {job.published.ledger_names[new.name] for new in job.spec.blocks if same_action(new.commit_step, action)}
    # Two blocks that both had this action, and both keep it, were meant to perform it twice.
    for other, earlier in names.in_use.items():
        is_news = name not in had_it or other in had_it - kept
        if other != name and is_news and same_action(earlier.block.commit_step, action):
            return phrase("Accounts have performed “%(step)s” in another block.", step=_describe(action))
    if name in had_it:
        return Phrase()
    ran = job.runs.filter(queued_at__gte=job.window_of(name).start).attempts().values("revision")
    for revision in job.revisions.filter(pk__in=ran):
        was_guarded = any(same_action(old.commit_step, action) for old in revision.spec.blocks)
        if not was_guarded and any(same_action(step, action) for step in _unguarded(revision.spec)):
            return phrase("“%(step)s” has run with no block to record who acted.", step=_describe(action))
    if name in previous.ledger_names.values():
        return Phrase()
    for other_job in Job.objects.exclude(pk=job.pk).select_related("revision"):
        for earlier in blocks_in_use(other_job).values():
            if same_action(earlier.block.commit_step, action) and may_share_an_app(job.spec, earlier.spec):
                return phrase("Accounts have performed “%(step)s” in %(job)s.", step=_describe(action), job=other_job)
    return Phrase()


def _ask_about_unguarded(job: Job, previous: Revision, names: LedgerNames) -> Iterator[Phrase]:
    """Ask about a commit step that is now outside any block. The ledger can't protect it."""
    for earlier in names.in_use.values():
        action = earlier.block.commit_step
        now, before = (sum(same_action(step, action) for step in _unguarded(s)) for s in (job.spec, previous.spec))
        if now > before and not any(same_action(block.commit_step, action) for block in job.spec.blocks):
            text = phrase(
                "%(job)s: “%(step)s” is no longer inside a block, so accounts that are done will act again.",
                job=job,
                step=_describe(action),
            )
            questions.ask(Question(text, stops_scripts=True))
            yield text


def _unguarded(spec: JobSpec) -> list[Step]:
    acting = (node for node in spec.nodes if isinstance(node.step, ActingStep))
    return [node.step for node in acting if not any(as_block(outer.step) for outer in node.ancestors())]


def _describe(step: Step) -> str:
    return f"{step.type_name} {step.subject()}"
