from datetime import timedelta

from accounts.models import AccountList
from core import clock
from dedup.claims import Claim, Holder, Scope
from devices.models import Candidate, Device, Group, Host
from jobs.models import (
    AccountLabel,
    Action,
    Calendar,
    DailySummary,
    Draft,
    RunPicture,
    ScheduleState,
    ScreenLock,
    SecretParameter,
    StepDefault,
    StepRecord,
    StepTally,
    Watcher,
)
from jobs.publishing import actions
from jobs.scheduling import queueing
from jobs.sheets import sheet_editing
from jobs.spec import document
from notify.models import Channel
from tests.support.fleet import check_in_job, load


def make():
    device = Device.objects.create(name="sample", serial="sample")
    device.groups.add(Group.objects.create(name="sample"))
    job = load(check_in_job())
    (run,) = queueing.run_now(job)
    Claim(Scope(job.key, "", "10001", job.period()), Holder(run.pk, job.name, device.pk, "sample")).take()
    step = {"position": 1, "path": "1", "type": "wait", "result": "ok", "duration_ms": 1, "started_at": clock.now()}
    StepRecord.objects.create(run_id=run.pk, job_id=job.pk, device_id=device.pk, **step)
    picture = RunPicture.objects.create(run_id=run.pk, kind="failure", taken_at=clock.now())
    Calendar.objects.create(key="sample", name="sample")
    SecretParameter.objects.create(value="sample-parameter", used_at=clock.now())
    Watcher.objects.create(name="sample", button="Later")
    ScreenLock.objects.create(device=device)
    channel = Channel.objects.create(name="summaries", service="webhook", url="http://127.0.0.1:1/", enabled=False)
    DailySummary.objects.create(channel=channel, time="21:00")
    job.groups.set(Group.objects.all())
    job.devices.add(device)
    ScheduleState.objects.create(job=job, recorded_until=clock.now().date())
    job.slots.create(due_at=clock.now(), fired=True)
    job.seen_identities.create(identity="10001", device=device, first_seen_at=clock.now())
    AccountLabel.objects.create(job=job, device=device, identity="10001", label="Ann", seen_at=clock.now())
    job.exemptions.create(identity="10002", since=clock.now(), by="sample")
    long_ago = clock.now() - timedelta(days=400)
    job.blanket_doubts.create(kind="identity", since=long_ago, counts_at=long_ago).identities.create(identity="10001")
    _beside_the_phone(device)
    _beside_the_job(job)
    return {"job_id": job.pk, "run_id": run.pk, "device_id": device.pk, "picture_id": picture.pk}


def _beside_the_phone(device):
    now = clock.now()
    device.state_changes.create(state="online", at=now)
    host = Host.objects.create(name="another host")
    Candidate.objects.create(host=host.name, serial="found", source="usb", first_seen_at=now, last_seen_at=now)


def _beside_the_job(job):
    for name in ("Caller", "Called"):
        actions.save(document.from_data({"name": name, "steps": [{"press_key": "back"}]}))
    called = Action.objects.get_by_name("Called")
    called.callers.add(Action.objects.get_by_name("Caller"))
    called.jobs.add(job)
    StepDefault.objects.create(step_type="wait_el", values={"timeout": 5})
    StepTally.objects.create(day=clock.now().date(), job_id=job.pk, path="1", last_record_id=0)
    Draft.objects.create(job=job, source=job.published.source, based_on=1, saved_at=clock.now())
    work_list = sheet_editing.list_called("Sample list")
    work_list.save()
    work_list.rows.create(key="007", added_at=clock.now())
    work_list.used_by.add(job)
    job.account_list_uses.create(account_list=AccountList.objects.first(), started_at=clock.now(), ended_at=clock.now())
