"""The records that a path names."""

from core.phrases import NotFound, phrase
from jobs.models import Job, Run


def find_job(job_id: int) -> Job:
    if job := Job.objects.select_related("revision").filter(pk=job_id).first():
        return job
    raise NotFound(phrase("There is no job %(id)s.", id=job_id))


def find_run(run_id: int) -> Run:
    if run := Run.objects.select_related("job", "device").filter(pk=run_id).first():
        return run
    raise NotFound(phrase("There is no run %(id)s.", id=run_id))
