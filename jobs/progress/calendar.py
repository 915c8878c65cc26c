"""Build the calendar: each account's status in each of a job's last periods."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Exists, Min

from core import clock
from dedup import identities
from dedup.models import State
from dedup.periods import Period
from jobs.models import Job
from jobs.progress.board import Board, Line, ProgressStatus

COLUMNS = 14
INSTANT = timedelta(microseconds=1)
_SETTLED = {State.IN_DOUBT.value: ProgressStatus.IN_DOUBT, State.DONE.value: ProgressStatus.DONE}


def periods_up_to(board: Board) -> list[Period]:
    periods = [board.period]
    while len(periods) < COLUMNS and periods[0].end:
        periods.insert(0, board.job.period(periods[0].start - INSTANT))
    return periods


def rows(board: Board, lines: Sequence[Line], periods: Sequence[Period]) -> list[list[ProgressStatus | None]]:
    """Return each line's status in each period: None where the job did not run, or had not met the account yet."""
    job, earlier = board.job, periods[:-1]
    if not earlier:
        return [[line.status] for line in lines]
    names = {line.identity for line in lines}
    settled = _from_ledger(job, names, earlier) if board.spec.blocks else _from_runs(job, names, earlier)
    met = dict(job.seen_identities.filter(identity__in=names).values_list("identity").annotate(Min("first_seen_at")))
    ran = _ran_in(job, earlier)
    exemptions = defaultdict(list)
    for exemption in job.exemptions.filter(identity__in=names | set(map(identities.first_part, names))):
        exemptions[exemption.identity].append(exemption)

    def status_in(line: Line, period: Period) -> ProgressStatus | None:
        block = board.revision.ledger_names.get(line.block, "")
        if found := settled.get((block, line.identity, period.label)):
            return found
        end = (period.end or clock.now()) - INSTANT
        if period.label not in ran or met.get(line.identity, end) > end:
            return None
        for exemption in exemptions[line.identity] + exemptions[identities.first_part(line.identity)]:
            if exemption.since <= end and (exemption.until is None or exemption.until > end):
                return ProgressStatus.EXCUSED if exemption.until else ProgressStatus.RETIRED
        return ProgressStatus.MISSING

    return [[*(status_in(line, period) for period in earlier), line.status] for line in lines]


def _from_ledger(job: Job, names: set[str], periods: Sequence[Period]) -> dict[tuple[str, str, str], ProgressStatus]:
    labels = {period.label for period in periods}
    entries = job.ledger.filter(identity__in=names, counts_at__range=(periods[0].start, clock.now()))
    return {
        # An entry made under another kind of period goes by its time.
        (block, identity, label if label in labels else job.period(at).label): _SETTLED[state]
        for block, identity, label, at, state in entries.values_list(
            "block", "identity", "period", "counts_at", "state"
        )
        if state in _SETTLED
    }


def _from_runs(job: Job, names: set[str], periods: Sequence[Period]) -> dict[tuple[str, str, str], ProgressStatus]:
    runs = job.runs.filter(
        device__in=[identities.parse_device_id(name) for name in names],
        status="success",
        queued_at__range=(periods[0].start, periods[-1].end),
    )
    return {
        ("", identities.for_phone(device_id), job.period(at).label): ProgressStatus.DONE
        for device_id, at in runs.values_list("device", "queued_at")
    }


def _ran_in(job: Job, periods: Sequence[Period]) -> set[str]:
    asked = [Exists(job.runs.filter(queued_at__gte=period.start, queued_at__lt=period.end)) for period in periods]
    answers = Job.objects.filter(pk=job.pk).values_list(*asked).get()
    return {period.label for period, ran in zip(periods, answers, strict=True) if ran}
