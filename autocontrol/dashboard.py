"""Fill the admin's index page: the first steps of a new installation, and then the apps' cards."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from core import cards
from devices.models import Device
from jobs.models import Job, Run
from notify import inbox as inbox_items

SHOWN = 5


@dataclass(frozen=True)
class FirstStep:
    title: str
    text: str
    done: bool
    # Empty if the user may not do it, or can't yet.
    link: str


def get_context(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    steps = _first_steps(request)
    next_step = next((step for step in steps if not step.done), None)
    return context | {
        "title": _("Overview"),
        "first_steps": steps,
        "next_step": next_step,
        "cards": cards.render(request),
    }


def _first_steps(request: HttpRequest) -> list[FirstStep]:
    may = request.user.has_perm
    if not (may("devices.add_device") or may("jobs.add_job")) or Run.objects.exists():
        return []
    job = Job.objects.in_use().first()
    may_add_phones = may("devices.add_device") and may("devices.view_candidate")
    return [
        FirstStep(
            _("Add a phone"),
            _("Turn on USB debugging on the phone, plug it in, and allow the connection on its screen."),
            Device.objects.exists(),
            reverse("admin:devices_candidate_changelist") if may_add_phones else "",
        ),
        FirstStep(
            _("Make a job"),
            _("Show the chore once, by pointing at the phone's screen. The job then does it for every account."),
            bool(job),
            reverse("admin:jobs_job_wizard") if may("jobs.add_job") else "",
        ),
        FirstStep(
            _("Run it"),
            _("Press Run now on the job's page, and watch who is done and who is missing."),
            False,
            job.get_absolute_url() if job and may("jobs.run_job") else "",
        ),
    ]


@cards.register("dashboard/inbox.html", permission="notify.view_inboxitem", order=30)
def inbox(request: HttpRequest) -> dict[str, Any] | None:
    items = inbox_items.visible().open()
    count = items.count()
    return {"items": items[:SHOWN], "count": count} if count or Device.objects.exists() else None


@cards.register("dashboard/phones.html", permission="devices.view_device", order=40)
def phones(request: HttpRequest) -> dict[str, Any] | None:
    if not Device.objects.exists():
        return None
    troubled = Device.objects.needing_attention()
    return {"phones": [(phone, *phone.status) for phone in troubled.with_status()[:SHOWN]], "count": troubled.count()}
