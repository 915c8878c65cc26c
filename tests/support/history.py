"""A job with a past, written straight to the database, for tests of pages."""

from datetime import timedelta

from core import clock
from core.phrases import phrase
from dedup.claims import Claim, Holder, Scope
from dedup.models import LedgerEntry
from devices.models import Device
from jobs.models import Run, StepRecord
from tests.support.fleet import check_in_job, load


class History:
    def __init__(self, **settings):
        self.job = load(check_in_job(**settings), allow_copy=True)
        self.phone = Device.objects.get_or_create(name="Pixel", serial="pixel")[0]
        self.block = next(iter(self.job.published.ledger_names.values()))
        self.board = self.job.get_absolute_url()

    def run(self, status="success", days_ago=0, **fields):
        at = clock.now() - timedelta(days=days_ago)
        times = dict.fromkeys(["queued_at", "not_before", "started_at", "finished_at"], at)
        unfinished = status in ("queued", "running") or None
        own = {"job": self.job, "revision": self.job.revision, "device": self.phone, "trigger": "manual"}
        own["finished_pass"] = status == "success"
        return Run.objects.create(**own | times | fields, status=status, unfinished=unfinished)

    def meet(self, *identities):
        met = {"block": self.block, "device": self.phone, "first_seen_at": clock.now() - timedelta(days=30)}
        model = self.job.seen_identities.model
        model.objects.bulk_create(
            [model(job=self.job, identity=name, **met) for name in identities], ignore_conflicts=True
        )

    def act(self, identity, days_ago=0, in_doubt=False):
        self.meet(identity)
        at = clock.now() - timedelta(days=days_ago)
        scope = Scope(self.job.key, self.block, identity, self.job.period(at))
        claim = Claim(scope, Holder(self.run(days_ago=days_ago).pk, self.job.name, self.phone.pk, str(self.phone)))
        claim.take()
        claim.begin_acting()
        claim.open_doubt(phrase("The reply was lost.")) if in_doubt else claim.finish()
        entries = LedgerEntry.objects.filter(scope_key=scope.key)
        entries.update(claimed_at=at, acted_at=at, counts_at=at)
        return entries.get()

    def log(self, run, *paths, result="ok", **fields):
        names = {"job_id": run.job_id, "job_name": run.job.name, "device_id": run.device_id, "device_name": "Pixel"}
        usual = {"type": "click_el", "duration_ms": 100, "started_at": run.queued_at, **names}
        StepRecord.objects.bulk_create(
            StepRecord(**usual | fields, run_id=run.pk, position=position, path=path, result=result)
            for position, path in enumerate(paths)
        )
