"""Plays a worker's part with no phone: runs are taken, admitted and finished by the product's own verbs."""

from contextlib import suppress

from core import clock
from core.models import Worker
from core.phrases import Phrase, verbatim
from dedup.models import Evidence
from devices.models import Device
from jobs.models import Run
from jobs.progress.board import Board
from jobs.runner import claiming, finishing, starting
from jobs.runner.outcomes import Failure
from jobs.scheduling import queueing
from jobs.steps.base import Missed, Skipped
from notify.models import Notice
from tests.support.fleet import check_in_job, load

CONFIRMED = Evidence.CONFIRMED


def claim_runs(worker):
    """One poll of the dispatcher."""
    return starting.start(chosen, worker) if (chosen := starting.choose(worker)) else []


class Bench:
    """The example job, with `settings` in place of its own, on phones of these names."""

    def __init__(self, *phones, **settings):
        self.phones = {name: Device.objects.create(name=name, serial=f"serial-{name}") for name in phones}
        self.settings = {}
        self.reload(**settings)
        now = clock.now()
        self.worker = Worker.objects.create(host="a", pid=1, process_created=0, started_at=now, heartbeat_at=now)

    def reload(self, **settings):
        self.job = load(check_in_job(**self.settings | settings))
        self.settings |= settings
        return self.job

    def take(self, phone):
        """Start the phone's queued run, pressing Run if it has none."""
        device = self.phones[phone]
        if not self.job.runs.unfinished().filter(device=device).exists():
            queueing.run_now(self.job, device_ids=[device.pk])
        run = self.job.runs.unfinished().get(device=device)
        self.job.refresh_from_db()
        (run,) = starting.start([starting.Candidate(run.pk, run.job_id, run.device_id)], self.worker)
        return run

    def work(self, phone, *, done=(), doubted=(), met=(), miss="", offline=False, block=0, evidence=CONFIRMED):
        """A whole run. With `miss`, the step of that path ends it."""
        run = self.take(phone)
        for identity in (*done, *doubted, *met):
            with suppress(Skipped):
                claim = claiming.claim_identity(run, run.revision.spec.blocks[block], identity).claim
                if identity not in met and claim.begin_acting() and identity in done:
                    claim.finish(evidence)
        return self.end(run, miss=miss, offline=offline)

    def end(self, run, *, miss="", offline=False, unseen=""):
        failure = Failure(Missed(verbatim("Not there.")), miss) if miss else None
        reason = failure.reason if failure else verbatim("Offline.") if offline else Phrase()
        status = Run.Status.FAILED if reason else Run.Status.SUCCESS
        outcome = finishing.Outcome(
            status,
            reason,
            reached_phone=not offline,
            finished_pass=not (reason or unseen),
            unseen=verbatim(unseen),
            failure=failure,
        )
        finishing.finish(run, outcome)
        self.job.refresh_from_db()
        return Run.objects.get(pk=run.pk)

    @property
    def board(self):
        self.job.refresh_from_db()
        return Board(self.job)

    @property
    def statuses(self):
        return {name: identities for name, identities in self.board.summary().items() if identities}

    @property
    def queued(self):
        return sorted(self.job.runs.filter(status="queued").values_list("device__name", flat=True))


def alerts(event):
    return [str(notice.text) for notice in Notice.objects.filter(event=event).order_by("pk")]
