"""Read what the routes share from a request: the records that its path names, a file, and the `answer` to an edit."""

from contextlib import AbstractContextManager
from typing import Any, Literal

from django.http import HttpRequest

from core.phrases import NotFound, phrase
from jobs.models import Job, Run
from jobs.publishing import questions
from jobs.spec import document

AnswerIn = Literal["yes", "same_identity"] | None


def find_job(job_id: int) -> Job:
    if job := Job.objects.select_related("revision").filter(pk=job_id).first():
        return job
    raise NotFound(phrase("There is no job %(id)s.", id=job_id))


def find_run(run_id: int) -> Run:
    if run := Run.objects.select_related("job", "device").filter(pk=run_id).first():
        return run
    raise NotFound(phrase("There is no run %(id)s.", id=run_id))


def asking(answer: AnswerIn) -> AbstractContextManager[None]:
    """Refuse an edit that needs an answer, unless the request brings one."""
    return questions.asking(questions.Answer.of_script(yes=answer == "yes", same_identity=answer == "same_identity"))


def read_file(request: HttpRequest) -> document.Document:
    """Give the body to the reader of job files, so that a file means the same however it arrives."""
    return document.read(document.decode(request.body))


def file_body(description: str) -> dict[str, Any]:
    """Describe a body that `read_file` reads, for OpenAPI."""
    content = {"schema": {"type": "object"}, "example": {"name": "Pause", "steps": [{"wait": 2}]}}
    return {"requestBody": {"required": True, "description": description, "content": {"application/json": content}}}
