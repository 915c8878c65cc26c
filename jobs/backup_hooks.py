"""Keep a restore from causing a repeat: carry today's ledger into the backup's jobs and phones, and resume nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from django.db.models import Max

from backup import hooks
from core import clock
from core.phrases import Phrase, phrase
from dedup import identities
from dedup import merging as ledger
from dedup.models import LedgerEntry
from dedup.periods import Period
from devices.backup_hooks import DeviceMatcher
from jobs import notifications
from jobs.models import BlanketDoubt, Calendar, Exemption, Job, Revision, Run, SeenIdentity
from jobs.models.run import Status
from jobs.progress import blanket_doubts
from jobs.progress.blanket_doubts import Kind
from jobs.progress.board import Board, ProgressStatus
from jobs.publishing import period_changes, stalls
from jobs.scheduling import queueing, schedule_state, timetable

if TYPE_CHECKING:
    from jobs.steps.blocks import Block

hooks.mark_as_log("jobs.StepRecord")
hooks.mark_as_log("jobs.StepTally")
hooks.preview_edits(
    "jobs.Job",
    fields=["name", "revision", "enabled", "archived_at", "all_devices"],
    kept=lambda: Job.objects.filter(key__in=ledger.job_keys_that_acted()).values_list("pk", flat=True),
    kept_as=phrase("Not in the backup, but kept archived because the ledger knows them: %(kind)s (%(count)s)."),
)
hooks.preview_edits(
    "devices.Device",
    fields=["name", "enabled", "note", "values", "serial", "retired_at"],
    kept=ledger.device_ids_in_identities,
    kept_as=phrase("Not in the backup, but kept disabled because the ledger knows them: %(kind)s (%(count)s)."),
)
hooks.preview_edits("jobs.Action", fields=["name", "version"])
hooks.preview_edits("jobs.Calendar", fields=["name", "weekdays", "country", "dates"])
hooks.preview_edits("jobs.Draft", fields=["source"])
hooks.preview_edits("devices.Group", "jobs.Sheet", "jobs.SheetRow", "jobs.StepDefault", "jobs.Watcher")
hooks.preview_edits("jobs.ScreenLock")
hooks.preview_history("jobs.Run", "queued_at")


@dataclass(frozen=True)
class JobBeforeRestore:
    """A job as it was just before the restore."""

    job: Job
    # By ledger name.
    windows: dict[str, Period]
    revisions: list[Revision]
    blankets: list[BlanketDoubt]


# Declared first, so that its second half also sees the jobs that the next hook keeps.
@hooks.around_restore
def keep_exemptions(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Carry today's exemptions over. An account is often excused because somebody did its work by hand."""
    today = list(Exemption.objects.in_force(clock.now()).select_related("job"))
    yield
    jobs = Job.objects.in_bulk(field_name="key")
    restored = set(Exemption.objects.values_list("job__key", "identity", "until"))
    for exemption in today:
        if (key := exemption.job.key) in jobs and (key, exemption.identity, exemption.until) not in restored:
            exemption.pk, exemption.job = None, jobs[key]
            exemption.save(force_insert=True)


@hooks.around_restore
def carry_the_ledger_over(restoring: hooks.RestoreContext) -> Iterator[None]:
    phones, today, report = DeviceMatcher(), ledger.LedgerMerger(), restoring.findings
    now = clock.now()
    earlier = {
        job.key: JobBeforeRestore(
            job,
            {name: job.window_of(name, now) for name in period_changes.ledger_names_of(job)},
            list(job.revisions.order_by("number")),
            blanket_doubts.in_force(job, now),
        )
        for job in Job.objects.select_related("revision")
    }
    yield
    restored = list(Job.objects.select_related("revision"))
    _end_runs()
    report += _gaps(restoring, restored)
    report += phones.match(today.phone_ids, max(ledger.device_ids_in_identities(), default=0))

    heirs: defaultdict[tuple[str, str], list[tuple[str, str, datetime]]] = defaultdict(list)
    old_windows = []
    for job, before in _pairs(restored, earlier):
        if job.key == before.job.key:
            old_windows.append((job, before.windows))
        for old, new in _block_pairs(before.job, job):
            if (before.job.key, old) != (job.key, new):
                since = min(before.windows[old].start, job.window_of(new, now).start)
                heirs[before.job.key, old].append((job.key, new, since))
                old_windows.append((job, {new: before.windows[old]}))

    def translate(entries: list[LedgerEntry]) -> Iterator[LedgerEntry]:
        runs = Run.objects.only("device_id").in_bulk({entry.run_id or 0 for entry in entries})
        for entry in entries:
            entry = ledger.with_device_ids(entry, phones.ids)
            run = runs.get(entry.run_id)
            if not (restoring.same_deployment and run and run.device_id == entry.device_id):
                entry.run_id = None
            yield entry
            for key, block, since in heirs[entry.job_key, entry.block]:
                if entry.counts_at >= since:
                    yield ledger.copy_with(entry, job_key=key, block=block)

    if kept := today.merge(translate):
        report.append(phrase("Ledger entries of today's that were kept over the backup's: %(count)s.", count=kept))
    if doubts := today.doubt_what_was_live():
        report.append(phrase("Identities in doubt, which wait in the inbox: %(count)s.", count=doubts))
    for job, windows in old_windows:
        period_changes.carry_over(job, windows, now)
    for key in sorted(earlier.keys() - {job.key for job in restored}):
        report.append(_archive(earlier[key]) if key in today.job_keys else _gone(earlier[key].job))

    notifications.MANY_IN_DOUBT.close_all_but([])  # Each doubt so far has an item of its own by now.
    archived = Job.objects.filter(key__in=earlier.keys() - {job.key for job in restored}).select_related("revision")
    for job, before in [*_pairs(restored, earlier), *((job, earlier[job.key]) for job in archived)]:
        report += _add_blanket_doubts(job, before)
        if job.key == before.job.key and stalls.follow_schedule(job, before.job.spec):
            report.append(phrase("%(job)s: %(reason)s", job=job, reason=stalls.NO_SCHEDULE))
    for job in restored:
        if not restoring.same_deployment:
            _open_doubts_for_everybody(job, restoring.backup_made_at)
        _keep_deadline(job, earlier[job.key].job.deadline_at if job.key in earlier else None)


@hooks.around_restore
def keep_a_calendar(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Bring the ready-made calendar back if the backup has none."""
    yield
    Calendar.objects.ensure_one()


@hooks.on_resume
def start_schedules_from_now() -> None:
    """Restart schedules from now. The slots that are due in the backup may have fired since."""
    Run.objects.cancel_queued(phrase("It was queued while jobs were paused after a restore."))
    for job in Job.objects.in_use().select_related("revision"):
        job.next_slot_at = timetable.next_start(job)
        schedule_state.follow_from(job, clock.now())
        job.deadline_at = job.deadline_at or _deadline_of_passed_slot(job)
        job.save(update_fields=["next_slot_at", "deadline_at"])
    Job.objects.update(next_rerun_at=None)


def _keep_deadline(job: Job, todays: datetime | None) -> None:
    """Keep a deadline that is still to come, whether the backup knew of it or only today's job did."""
    coming = any(deadline and deadline > clock.now() for deadline in (job.deadline_at, todays))
    job.deadline_at = queueing.deadline_after(job, clock.now()) if coming and job.enabled else None
    job.save(update_fields=["deadline_at"])


def _deadline_of_passed_slot(job: Job) -> datetime | None:
    """Return a deadline if a start fell earlier in this period.

    It is not made up for, so somebody must hear who is missing.
    """
    slot = timetable.Timetable.of(job).first_start_in(job.period())
    return queueing.deadline_after(job, clock.now()) if slot and slot <= clock.now() else None


def _add_blanket_doubts(job: Job, before: JobBeforeRestore) -> Iterator[Phrase]:
    """Treat a restore as an edit: today's entries may be in a spelling that the restored job does not read."""
    from jobs.publishing.edit_safety import (
        IDENTITY_CHANGED,  # These build the step classes, which would slow every command.
    )
    from jobs.publishing.identity_sources import IdentitySource

    ours, theirs = _blocks(job), _blocks(before.job)
    for old, new in _block_pairs(before.job, job):
        if new not in ours:
            continue
        for blanket in before.blankets:
            is_restored = job.blanket_doubts.filter(block=new, since=blanket.since).exists()
            if blanket.block == old and not (blanket.lifted or is_restored):
                blanket_doubts.add(job, new, Kind(blanket.kind), blanket.reason)
        if IdentitySource.for_block(before.job.spec, theirs[old]) != IdentitySource.for_block(job.spec, ours[new]):
            blanket_doubts.add(job, new, Kind.IDENTITY, IDENTITY_CHANGED)
            yield phrase(
                "%(job)s reads an identity differently in the backup. If somebody is done, an account that reads "
                "differently waits in doubt for this period.",
                job=job,
            )


def _open_doubts_for_everybody(job: Job, backup_made_at: datetime) -> None:
    """Hold whoever is not done in the backup: another database knows whether they acted after it."""
    reason = phrase(
        "A backup of %(when)s was restored, and whoever acted after it is not in the ledger.",
        when=_local(backup_made_at),
    )
    missing = [line for line in Board(job).lines if line.status == ProgressStatus.MISSING] if job.enabled else []
    for name, block in _blocks(job).items():
        # An account that stands for its items has no entry of its own. They are doubted as they are met.
        lines = (line for line in missing if line.block == block.name)
        met = [
            (line.identity, min(line.seen_on, default=None), line.phone)
            for line in lines
            if not block.has_items or identities.SEPARATOR in line.identity
        ]
        blanket_doubts.open_doubts(job, blanket_doubts.add(job, name, Kind.UNRECORDED, reason), met)


def _local(moment: datetime) -> str:
    return f"{moment.astimezone(clock.zone()):%Y-%m-%d %H:%M}"


def _end_runs() -> None:
    """End the backup's unfinished runs directly.

    Finishing one in the usual way would queue its recovery and handovers.
    """
    Run.objects.unfinished().end(Status.STOPPED, phrase("It was unfinished in the backup that was restored."))
    notifications.ASK.close_all_but([])
    SeenIdentity.objects.filter(waiting=True).update(waiting=False)
    last_run = Run.objects.aggregate(last=Max("pk"))["last"] or 0
    LedgerEntry.objects.filter(run_id__gt=last_run).update(run_id=None)  # A new run would take these for its own.


def _gaps(restoring: hooks.RestoreContext, jobs: list[Job]) -> Iterator[Phrase]:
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
                "%(job)s: the ledger can't vouch for %(periods)s. Whoever was not done by %(when)s is in doubt for "
                "this period. Settle them together on the job's board.",
                job=job,
                periods=first if first == last else f"{first} – {last}",
                when=_local(restoring.backup_made_at),
            )


def _pairs(restored: list[Job], earlier: dict[str, JobBeforeRestore]) -> Iterator[tuple[Job, JobBeforeRestore]]:
    """Pair each restored job with today's of its key, and with any that took its name or its steps under a new key."""
    keys = {job.key for job in restored}
    for job in restored:
        for key, before in earlier.items():
            if key == job.key or (key not in keys and _alike(job, before.job)):
                yield job, before


def _alike(one: Job, other: Job) -> bool:
    from jobs.publishing.copies import is_edited_copy  # It builds the step classes, which would slow every command.

    return one.name == other.name or one.spec.steps == other.spec.steps or is_edited_copy(one.spec, other.spec)


def _block_pairs(today: Job, restored: Job) -> Iterator[tuple[str, str]]:
    """Pair today's ledger names with the restored ones that mean the same.

    Where that is unclear, pair each that might.
    """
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


def _archive(before: JobBeforeRestore) -> Phrase:
    """Keep a job with its revisions: they are how its file, loaded again, finds who is done."""
    old = before.job
    name = f"{old.name[:100]} ({clock.now():%Y%m%d%H%M%S})" if Job.objects.filter(name=old.name).exists() else old.name
    job = Job.objects.create(
        key=old.key,
        name=name,
        enabled=False,
        archived_at=clock.now(),
        all_devices=old.all_devices,
        **{name: getattr(old, name) for name in Job.RULE_FIELDS},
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
