"""A restore never causes a repeat: today's ledger is carried into the backup's jobs and phones, and nothing resumes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from django.db.models import Max

from backup import hooks
from core import clock
from core.phrases import Phrase, phrase
from dedup import claims
from dedup import restoring as ledger
from dedup.models import LedgerEntry
from dedup.periods import Period
from devices.restoring import Phones
from jobs.models import Exemption, Job, Revision, Run, Sighting
from jobs.models.run import Status

if TYPE_CHECKING:
    from jobs.steps.blocks import Block

hooks.is_log("jobs.StepRecord")
hooks.is_log("jobs.StepTally")
hooks.leave_out("jobs.Trial", "jobs.EditorMove", because=phrase("It is live state."))


@dataclass(frozen=True)
class Earlier:
    """A job as it was just before the restore."""

    job: Job
    period: Period
    revisions: list[Revision]


# Declared first, so that its second half also sees the jobs that the next hook keeps.
@hooks.around_restore
def keep_exemptions(restoring: hooks.Restoring) -> Iterator[None]:
    """An account is often excused because somebody did its work by hand."""
    today = list(Exemption.objects.in_force(clock.now()).select_related("job"))
    yield
    jobs = Job.objects.in_bulk(field_name="key")
    restored = set(Exemption.objects.values_list("job__key", "identity", "until"))
    for exemption in today:
        if (key := exemption.job.key) in jobs and (key, exemption.identity, exemption.until) not in restored:
            exemption.pk, exemption.job = None, jobs[key]
            exemption.save(force_insert=True)


@hooks.around_restore
def carry_the_ledger_over(restoring: hooks.Restoring) -> Iterator[None]:
    phones, today, report = Phones(), ledger.TodaysLedger(), restoring.findings
    earlier = {
        job.key: Earlier(job, job.period(), list(job.revisions.order_by("number")))
        for job in Job.objects.select_related("revision")
    }
    yield
    restored = list(Job.objects.select_related("revision"))
    _end_runs()
    report += _gaps(restoring, restored)
    report += phones.match(today.phone_ids, max(ledger.phones_named(), default=0))

    heirs: defaultdict[tuple[str, str], list[tuple[str, str, datetime]]] = defaultdict(list)
    changed_period = []
    for job, before in _pairs(restored, earlier):
        since = min(before.period.start, job.period().start)
        for old, new in _block_pairs(before.job, job):
            if (before.job.key, old) != (job.key, new):
                heirs[before.job.key, old].append((job.key, new, since))
        if before.period != job.period():
            changed_period.append((job.key, before.period))

    def translate(entries: list[LedgerEntry]) -> Iterator[LedgerEntry]:
        runs = Run.objects.only("device_id").in_bulk({entry.run_id or 0 for entry in entries})
        for entry in entries:
            entry = ledger.with_phone(entry, phones.ids)
            run = runs.get(entry.run_id)
            if not (restoring.same_deployment and run and run.device_id == entry.device_id):
                entry.run_id = None
            yield entry
            for key, block, since in heirs[entry.job_key, entry.block]:
                if entry.counts_at >= since:
                    yield ledger.moved(entry, job_key=key, block=block)

    if kept := today.merge(translate):
        report.append(phrase("Ledger entries of today's that were kept over the backup's: %(count)s.", count=kept))
    if doubts := today.doubt_what_was_live():
        report.append(phrase("Identities in doubt, which wait in the inbox: %(count)s.", count=doubts))
    for key, period in changed_period:
        claims.carry_over(key, period)
    for key in sorted(earlier.keys() - {job.key for job in restored}):
        report.append(_archive(earlier[key]) if key in today.job_keys else _gone(earlier[key].job))


@hooks.on_resume
def start_schedules_from_now() -> None:
    """The backup's idea of what is due is old: those slots may have fired since."""
    Run.objects.cancel_queued(phrase("It was queued while jobs were paused after a restore."))
    for job in Job.objects.in_use().select_related("revision"):
        job.next_slot_at = job.spec.schedule.next_after(clock.now(), clock.zone())
        job.save(update_fields=["next_slot_at"])
    Job.objects.update(next_chase_at=None, deadline_at=None)


def _end_runs() -> None:
    """Directly, since finishing a run in the usual way would queue its recovery and its handovers."""
    Run.objects.unfinished().end(Status.STOPPED, phrase("It was unfinished in the backup that was restored."))
    Sighting.objects.filter(waiting=True).update(waiting=False)
    last_run = Run.objects.aggregate(last=Max("pk"))["last"] or 0
    LedgerEntry.objects.filter(run_id__gt=last_run).update(run_id=None)  # A new run would take these for its own.


def _gaps(restoring: hooks.Restoring, jobs: list[Job]) -> Iterator[Phrase]:
    if restoring.same_deployment:
        yield phrase("This database made the backup, so its ledger also covers the time since then.")
    for job in jobs:
        if job.archived_at:
            continue
        if not job.spec.blocks:
            yield phrase("%(job)s does not use the ledger. If you run it now, it may do its work again.", job=job)
        elif not restoring.same_deployment:
            first, last = job.period(restoring.backup_made_at).label, job.period().label
            yield phrase(
                "%(job)s: the ledger can't vouch for %(periods)s. Whoever acted elsewhere after %(when)s shows as "
                "missing, and would act again.",
                job=job,
                periods=first if first == last else f"{first} – {last}",
                when=f"{restoring.backup_made_at.astimezone(clock.zone()):%Y-%m-%d %H:%M}",
            )


def _pairs(restored: list[Job], earlier: dict[str, Earlier]) -> Iterator[tuple[Job, Earlier]]:
    """Each restored job with today's of its key, and with any that took its name or its steps under a new key."""
    keys = {job.key for job in restored}
    for job in restored:
        for key, before in earlier.items():
            if key == job.key or (key not in keys and _alike(job, before.job)):
                yield job, before


def _alike(one: Job, other: Job) -> bool:
    return one.name == other.name or one.spec.steps == other.spec.steps


def _block_pairs(today: Job, restored: Job) -> Iterator[tuple[str, str]]:
    """Ledger names: today's, and the restored one that means the same. Where that is unclear, each that might."""
    old, new = _blocks(today), _blocks(restored)
    pairs = {(a, b) for a in old for b in new if a == b or old[a].name == new[b].name}

    def unpaired() -> list[tuple[str, str]]:
        return [(a, b) for a in old.keys() - {a for a, _ in pairs} for b in new.keys() - {b for _, b in pairs}]

    pairs |= {(a, b) for a, b in unpaired() if old[a].commit_step == new[b].commit_step}
    yield from pairs.union(unpaired())
    # A block that only today has is known by its name alone if today's file is loaded again.
    yield from ((a, old[a].name) for a in old.keys() - {a for a, _ in pairs} if old[a].name not in new)


def _blocks(job: Job) -> dict[str, "Block"]:
    return {job.published.ledger_names[block.name]: block for block in job.spec.blocks}


def _archive(before: Earlier) -> Phrase:
    """Keep a job with its revisions: they are how its file, loaded again, finds who is done."""
    old = before.job
    name = f"{old.name[:100]} ({clock.now():%Y%m%d%H%M%S})" if Job.objects.filter(name=old.name).exists() else old.name
    job = Job.objects.create(
        key=old.key,
        name=name,
        enabled=False,
        archived_at=clock.now(),
        reset=old.reset,
        hours=old.hours,
        all_devices=old.all_devices,
    )
    for revision in before.revisions:
        published = revision.pk == old.revision_id
        revision.pk, revision.job = None, job
        revision.save(force_insert=True)
        if published:
            Job.objects.filter(pk=job.pk).update(revision=revision)
    return phrase("The job %(job)s is not in the backup. The ledger knows it, so it stays, archived.", job=job)


def _gone(job: Job) -> Phrase:
    return phrase("The job %(job)s is not in the backup, and is gone.", job=job)
