from core import clock
from dedup.claims import Claim, Holder, Scope
from devices.models import Device, Group
from jobs import queueing
from jobs.models import ScreenLock, StepRecord, Watcher
from tests.support.fleet import check_in_job, load


def make():
    device = Device.objects.create(name="sample", serial="sample")
    device.groups.add(Group.objects.create(name="sample"))
    job = load(check_in_job())
    (run,) = queueing.run_now(job)
    Claim(Scope(job.key, "", "10001", job.period()), Holder(run.pk, job.name, device.pk, "sample")).take()
    step = {"position": 1, "path": "1", "type": "wait", "result": "ok", "duration_ms": 1, "started_at": clock.now()}
    StepRecord.objects.create(run_id=run.pk, job_id=job.pk, device_id=device.pk, **step)
    Watcher.objects.create(name="sample", button_text="Later")
    ScreenLock.objects.create(device=device)
    job.groups.set(Group.objects.all())
    job.devices.add(device)
    job.slots.create(due_at=clock.now(), fired=True)
    job.sightings.create(identity="10001", device=device, first_seen_at=clock.now())
    job.exemptions.create(identity="10002", since=clock.now(), by="sample")
    return {"job_id": job.pk, "run_id": run.pk, "device_id": device.pk}
