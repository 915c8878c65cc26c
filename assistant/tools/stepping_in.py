"""Define the tools with which an operator steps in: pause, resume, run next, answer a question, and rehearse."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from assistant.agent import conversations
from assistant.models import Conversation
from assistant.tools.base import Result, Tool
from assistant.tools.fleet import MOST_ROWS, require_approval
from core.db.ids import Id
from core.phrases import phrase
from devices.models import Device
from editor.trials import rehearsing, trying
from jobs import notifications
from jobs.models import Job
from jobs.publishing import saving
from jobs.scheduling import queueing, site_pause
from notify import inbox

REHEARSAL_WAIT_SECONDS = 45


class PauseJobs(Tool):
    """Pause every job, or resume them all. With no `paused`, only tell whether they are paused."""

    tool_name, permissions = "pause_jobs", (site_pause.PERMISSION,)
    title = _("Pause or resume all jobs")

    paused: bool | None = None
    note: str = ""

    def run(self, conversation: Conversation) -> Result:
        if self.paused is not None:
            require_approval(conversation, {"pause all jobs": self.paused, "note": self.note})
            site_pause.pause(self.note) if self.paused else site_pause.resume()
        return Result.from_data(site_pause.describe())


class RunJobNext(Tool):
    """Start a published job before the other queued ones, or with other values for its declared parameters."""

    tool_name, permissions = "run_job_with", ("jobs.run_job",)
    title = _("Start a job next, or with parameters")
    hides_arguments = True

    job: str = Field(max_length=120)
    first: bool = False
    values: dict[str, str] = {}

    def run(self, conversation: Conversation) -> Result:
        job = Job.objects.get_by_name(self.job)
        subject = {"run the job": job.name, "first": self.first, "parameters": self.values, "file": saving.dump(job)}
        require_approval(conversation, subject)
        conversations.release_phone(conversation)
        if self.first and not self.values:
            runs = queueing.run_next(job)
        else:
            runs = queueing.run_now(job, parameters=self.values, first=self.first)
        return Result.from_data({"runs": [run.pk for run in runs], "warnings": job.spec.run_warnings})


class AnswerQuestion(Tool):
    """Pass on a person's answer to a run that waits in `ask`. With no `item_id`, list the questions."""

    tool_name, permissions = "answer_question", ("jobs.run_job",)
    title = _("Answer a run's question")
    hides_arguments = True

    item_id: Id | None = None
    text: str = ""
    give_up: bool = False

    def run(self, conversation: Conversation) -> Result:
        questions = inbox.visible().filter(kind=notifications.ASK.name)
        if self.item_id is None:
            return Result.from_data([inbox.describe(item) for item in questions.open()[:MOST_ROWS]])
        item = inbox.find(self.item_id)
        subject = {"give up" if self.give_up else "answer": str(item.text), "id": item.pk, "text": self.text}
        require_approval(conversation, subject, phrase("The run asked for a person."))
        return Result.from_data(
            inbox.describe(inbox.settle(item, "give_up") if self.give_up else inbox.answer(item, self.text))
        )


class RehearseJob(Tool):
    """Take a saved job up to each commit step on a phone, sending none. Until finished, call again with its id."""

    tool_name, permissions = "rehearse_job", ("jobs.change_job", "jobs.run_job")
    title = _("Rehearse a job")

    job: str = Field("", max_length=120)
    phone: str = Field("", max_length=200)
    draft: bool = False
    id: Id | None = None

    def run(self, conversation: Conversation) -> Result:
        if self.id:
            trial = rehearsing.find(self.id)
        else:
            job, device = Job.objects.get_by_name(self.job), Device.objects.get_by_name(self.phone)
            require_approval(conversation, {"rehearse": job.name, "phone": str(device), "draft": self.draft})
            trial = rehearsing.start(job, device, draft=self.draft)
        data = rehearsing.describe(trying.wait(trial, REHEARSAL_WAIT_SECONDS))
        return Result.from_data({key: value for key, value in data.items() if key != "steps"})
