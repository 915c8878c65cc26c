"""Define the tools that read the fleet's records, and start or stop a published job."""

import base64
from itertools import islice

from django.utils.translation import gettext_noop as _
from pydantic import Field

from assistant.agent import conversations, screen_listing
from assistant.models import Conversation
from assistant.safety import approvals
from assistant.tools.base import Result, Tool
from core import clock
from core.db.ids import Id
from core.phrases import NotFound, Phrase, phrase
from devices import serializers as phones
from devices.models import Device
from editor.inspector import snapshots
from jobs import serializers
from jobs.models import Job, Run, StepRecord
from jobs.progress import hand_marks
from jobs.progress.board import Board
from jobs.progress.filters import BoardFilter
from jobs.publishing import saving
from jobs.scheduling import queueing

MOST_ROWS = 100
MOST_DETAILED = 10
_REACHES_OTHERS = phrase("It reaches other phones.")


def get_run(run_id: int) -> Run:
    if run := Run.objects.filter(pk=run_id).first():
        return run
    raise NotFound(phrase("There is no run %(run)s.", run=run_id))


class ListPhones(Tool):
    """List the phones and their state."""

    tool_name, permissions, only_reads = "list_phones", ("devices.view_device",), True
    title = _("List the phones")

    search: str = Field("", max_length=200, description="Part of a name.")

    def run(self, conversation: Conversation) -> Result:
        listed = Device.objects.in_pool().with_status().prefetch_related("groups")
        found = [device for device in listed if self.search.casefold() in str(device).casefold()]
        # Not a phone's values or its note, where people keep passwords.
        keys = ("model", "state", "enabled", "groups", "reserved_by")
        rows = [(device, phones.device_data(device)) for device in found[:MOST_ROWS]]
        shown = [{"phone": str(device)} | {key: row[key] for key in keys} for device, row in rows]
        return Result.from_data({"count": len(found), "phones": shown})


class ListJobs(Tool):
    """List the published jobs."""

    tool_name, permissions, only_reads = "list_jobs", ("jobs.view_job",), True
    title = _("List the jobs")

    search: str = Field("", max_length=200, description="Part of a name.")

    def run(self, conversation: Conversation) -> Result:
        jobs = Job.objects.filter(archived_at=None, name__icontains=self.search).select_related("revision")
        shown = [serializers.job_data(job) | _warnings_of(job) for job in jobs[:MOST_ROWS]]
        return Result.from_data({"count": jobs.count(), "jobs": shown})


class ReadProgress(Tool):
    """Who is done, working, in doubt and missing in a job's current period, with the chores of the first accounts."""

    tool_name, permissions, only_reads = "read_progress", ("jobs.view_job",), True
    title = _("Read a job's progress")

    job: str = Field(max_length=120)
    owner: str = Field("", max_length=200, description="Give chores only for this owner's accounts.")
    search: str = Field("", max_length=200, description="Likewise, for part of an account, a name or a phone.")

    def run(self, conversation: Conversation) -> Result:
        wanted = BoardFilter(owner=self.owner, search=self.search)
        board = serializers.board_data(Board(Job.objects.get_by_name(self.job)), wanted, MOST_DETAILED)
        lists = {key: value for key, value in board.items() if isinstance(value, list)}
        counts = {key: len(value) for key, value in lists.items() if key not in ("chores", "accounts")}
        board["why"] = dict(islice(board["why"].items(), MOST_ROWS))
        return Result.from_data(
            {"counts": {}} | board | {k: v[:MOST_ROWS] for k, v in lists.items()} | {"counts": counts}
        )


class MarkDoneByHand(Tool):
    """Record that a person did a job's chores by hand for these accounts, so that no phone does. Only if asked to."""

    tool_name, permissions = "mark_done_by_hand", ("dedup.change_ledgerentry",)
    title = _("Mark as done by hand")

    job: str = Field(max_length=120)
    accounts: list[str]
    chore: str | None = Field(None, max_length=100, description="By default, all.")
    note: str = Field("", description="Who did it.")
    undo: bool = Field(False, description="Take the marks back.")

    def run(self, conversation: Conversation) -> Result:
        job = Job.objects.get_by_name(self.job)
        subject = {"undo done by hand" if self.undo else "mark as done by hand": self.accounts, "job": job.name}
        require_approval(
            conversation, subject | {"chore": self.chore, "note": self.note}, phrase("It changes who is done.")
        )
        if self.undo:
            return Result.from_data({"undone": hand_marks.undo(job, self.accounts, self.chore)})
        return Result.from_data({"marked": hand_marks.mark_done(job, self.accounts, self.chore, note=self.note)})


class ListRuns(Tool):
    """The latest runs, newest first."""

    tool_name, permissions, only_reads = "list_runs", ("jobs.view_run",), True
    title = _("List the runs")

    job: str = Field("", max_length=120)

    def run(self, conversation: Conversation) -> Result:
        runs = Job.objects.get_by_name(self.job).runs.all() if self.job else Run.objects.all()
        return Result.from_data(
            [serializers.run_data(run) for run in runs.prefetch_related("job", "device").order_by("-pk")[:20]]
        )


class ReadRun(Tool):
    """A run, the end of its step log and, if it failed, the screen that it saved."""

    tool_name, permissions, only_reads = "read_run", ("jobs.view_run", "jobs.view_steprecord"), True
    title = _("Read a run")

    run_id: Id

    def run(self, conversation: Conversation) -> Result:
        run = get_run(self.run_id)
        rows = map(serializers.step_data, StepRecord.objects.filter(run_id=run.pk).order_by("-position")[:50])
        log = [{key: row[key] for key in ("path", "type", "selector", "result", "detail")} for row in rows][::-1]
        text = Result.from_data(serializers.run_data(run) | {"steps": log}).text
        saved = snapshots.from_run(run) if run.hierarchy else None
        if not (saved and saved.screen):
            return Result(text)
        # It is now the last screen that the model saw, and its numbers are not those of the phone's screen.
        conversation.hierarchy = ""
        conversation.picture = base64.b64encode(saved.picture).decode()
        conversation.row.update(hierarchy="", picture=conversation.picture, updated_at=clock.now())
        return Result(text, screen_listing.listing(saved.screen), conversation.picture)


class RunJob(Tool):
    """Start a published job on all of its phones."""

    tool_name, permissions = "run_job", ("jobs.run_job",)
    title = _("Start a job")

    job: str = Field(max_length=120)

    def run(self, conversation: Conversation) -> Result:
        job = Job.objects.get_by_name(self.job)
        subject = {"run the job": job.name, "revision": job.published.number, "file": saving.dump(job)}
        require_approval(conversation, subject | _warnings_of(job))
        conversations.release_phone(conversation)
        return Result.from_data({"runs": [run.pk for run in queueing.run_now(job)]} | _warnings_of(job))


class StopJob(Tool):
    """Stop a job's runs."""

    tool_name, permissions = "stop_job", ("jobs.run_job",)
    title = _("Stop a job")

    job: str = Field(max_length=120)

    def run(self, conversation: Conversation) -> Result:
        job = Job.objects.get_by_name(self.job)
        require_approval(conversation, {"stop the job": job.name})
        return Result.from_data({"stopped": queueing.stop(job)})


def _warnings_of(job: Job) -> dict[str, object]:
    return {"warnings": [*map(str, warnings)]} if (warnings := job.spec.run_warnings) else {}


def require_approval(conversation: Conversation, subject: dict[str, object], reason: Phrase = _REACHES_OTHERS) -> None:
    """Require approval, unless an MCP client has seen no screen yet: a screen's text may be what is asking."""
    if not conversation.over_mcp or conversations.has_seen_a_screen(conversation):
        approvals.require(conversation, [reason], subject)
