"""Show failures and doubts by cause, and settle them together."""

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from core.admin import panel
from dedup.models import LedgerEntry, State
from jobs.admin.watchers import offers_of
from jobs.models import Job
from jobs.progress import causes as grouping
from jobs.progress.causes import Action
from jobs.progress.rows import ProgressStatus

PER_PAGE = 10


def causes(request: HttpRequest) -> HttpResponse:
    jobs, doubts = Job.objects.select_related("revision"), LedgerEntry.objects.filter(state=State.IN_DOUBT)
    job = get_object_or_404(jobs, pk=panel.whole_number(request.GET["job"])) if "job" in request.GET else None
    found = grouping.of_jobs([job] if job else list(jobs.in_use()))
    page = Paginator(found, PER_PAGE).get_page(request.GET.get("page"))
    cards = []
    for cause in page:
        picture = cause.picture() if request.user.has_perm("jobs.view_run") else None
        offers = offers_of(picture) if picture and request.user.has_perm("jobs.add_watcher") else []
        actions = [action for action in cause.actions if request.user.has_perm(_permission_for(action))]
        cards.append({"cause": cause, "picture": picture, "offers": offers, "actions": actions})
    listed = sum(len(cause.problems) for cause in found if cause.status == ProgressStatus.IN_DOUBT)
    has_others = (doubts.filter(job_key=job.key) if job else doubts).count() > listed
    title = _("Failures and doubts")
    return panel.page(request, "jobs/causes.html", title, page=page, cards=cards, job=job, has_other_doubts=has_others)


def settle(request: HttpRequest, job_id: int) -> HttpResponse:
    if request.POST.get("action") not in list(Action):
        raise Http404
    action = Action(request.POST["action"])
    if not request.user.has_perm(_permission_for(action)):
        raise PermissionDenied
    count = grouping.settle(get_object_or_404(Job, pk=job_id), action, request.POST.getlist("problem"))
    outcomes = {
        Action.RUN_AGAIN: _("Phones that run again: %(count)s."),
        Action.DONE_BY_HAND: _("Chores marked as done by hand: %(count)s."),
        Action.IT_HAPPENED: _("Entries confirmed: %(count)s."),
        Action.DO_IT_AGAIN: _("Due again: %(count)s. They act in the next run."),
    }
    return panel.done(request, outcomes[action] % {"count": count})


def _permission_for(action: Action) -> str:
    return "jobs.run_job" if action is Action.RUN_AGAIN else "dedup.change_ledgerentry"
