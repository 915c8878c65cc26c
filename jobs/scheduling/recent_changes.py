"""Find the jobs that something other than a run's end has changed, so that the review can take those out of turn.

What people do is in the audit log, and the rest in the change feed. Both are read by id from where the last review
stopped. A row that commits after one with a higher id is passed over, and its job then waits for its turn.
"""

from collections import defaultdict
from typing import NamedTuple, Self

from django.db.models import Max, Q

from accounts.models import Account
from core.db import bulk
from core.models import AuditEntry, Change
from dedup.models import LedgerEntry
from devices.models import Device
from jobs.models import AccountListUse, Job, Run, ScheduleState
from jobs.models.run import UNFINISHED


class Position(NamedTuple):
    """The highest ids of the audit log and of the change feed."""

    audit: int
    feed: int

    @classmethod
    def now(cls) -> Self:
        return cls(*(model.objects.aggregate(last=Max("pk"))["last"] or 0 for model in (AuditEntry, Change)))


def jobs_to_review(since: Position) -> set[int]:
    """Return the ids of the jobs that have been changed, and of those that start after them."""
    changed = _changed_by_people(since.audit) | _changed_with_no_run(since.feed)
    return changed | set(ScheduleState.objects.filter(after__in=changed).values_list("job", flat=True))


def _changed_by_people(since: int) -> set[int]:
    entries = AuditEntry.objects.filter(pk__gt=since).values_list("target_type", "target_id", "before")
    rows = list(entries[: bulk.BATCH])
    ids: dict[str, set[int]] = defaultdict(set)
    for kind, pk, _before in rows:
        if pk.isdecimal():
            ids[kind].add(int(pk))
    has_regrouped = any(
        kind == "devices.group" or (kind == "devices.device" and "groups" in (before or ()))
        for kind, _pk, before in rows
    )
    jobs = Job.objects.values_list("pk", flat=True)
    # Any job may have been waiting for a phone that is no longer its target.
    if len(rows) == bulk.BATCH or has_regrouped or Device.objects.filter(pk__in=ids["devices.device"], enabled=False):
        return set(jobs)
    lists = {*Account.objects.filter(pk__in=ids["accounts.account"]).values_list("account_list", flat=True)}
    uses = AccountListUse.objects.current().filter(account_list__in=lists | ids["accounts.accountlist"])
    keys = set(LedgerEntry.objects.filter(pk__in=ids["dedup.ledgerentry"]).values_list("job_key", flat=True))
    others = jobs.filter(Q(key__in=keys) | Q(work_lists__in=ids["jobs.sheet"]))
    return {*ids["jobs.job"], *uses.values_list("job", flat=True), *others}


def _changed_with_no_run(since: int) -> set[int]:
    """Find the jobs whose latest run ended without starting, or whose latest action was a trial's."""
    changes = Change.objects.filter(pk__gt=since).order_by("pk")
    # The database leaves out the queued ones, of which a hundred jobs that start together make 20,000.
    ended = changes.filter(kind="run").exclude(data__status__in=[str(status) for status in UNFINISHED])
    last_runs = {data["job_id"]: pk for pk, data in ended.values_list("object_id", "data")}
    last_entries = {data["job_key"]: pk for pk, data in changes.filter(kind="ledger").values_list("object_id", "data")}
    never_started = Run.objects.filter(pk__in=last_runs.values(), started_at=None)
    tried = LedgerEntry.objects.filter(pk__in=last_entries.values()).exclude(trial_id=None)
    tried_jobs = Job.objects.filter(key__in=set(tried.values_list("job_key", flat=True)))
    return {*never_started.values_list("job", flat=True), *tried_jobs.values_list("pk", flat=True)}
