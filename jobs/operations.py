"""Register the bulk action that runs a job on chosen phones, and the unlocking of phones by their PINs."""

from collections.abc import Sequence

from django import forms
from django.utils.translation import gettext_lazy as _

from core.phrases import Phrase, UserError, phrase
from devices import unlocking
from devices.models import Device
from devices.tasks import bulk
from jobs.models import Job
from jobs.runner.unlocking import unlock
from jobs.scheduling import queueing


class JobForm(forms.Form):
    job = forms.ModelChoiceField(Job.objects.in_use(), to_field_name="name", label=_("Job"))


def _run(devices: Sequence[Device], job: Job) -> bulk.Results:
    targets = set(job.targets()) & set(devices)
    runs = queueing.run_now(job, device_ids=[device.pk for device in targets]) if targets else []
    queued = {run.device_id: run.pk for run in runs}

    def result(device: Device) -> Phrase | UserError:
        if device not in targets:
            return UserError(phrase("It is disabled, or not a target of %(job)s.", job=job))
        if device.pk in queued:
            said = phrase(
                "Run %(run)s is queued. %(reservation)s", run=queued[device.pk], reservation=device.reservation
            )
            for warning in job.spec.run_warnings:
                said = phrase("%(result)s %(warning)s", result=said, warning=warning)
            return said
        return phrase("Nothing is left to do.")

    return {device: result(device) for device in devices}


bulk.Action("run_job", _("Run a job"), "jobs.run_job", _run, JobForm)
unlocking.unlockers.append(unlock)
