"""Show the console: conversations, their approvals and drafts, and the button that repairs a failed run."""

import base64
import json
from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import F, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache

from assistant import preferences
from assistant.agent import conversations, endpoint
from assistant.authoring.repair import Repair, action_of, propose, work_out
from assistant.authoring.selector_repair import NoNearMatch
from assistant.models import Conversation, Decision, Role, Status
from assistant.safety import approvals
from assistant.tools import title_of
from core.admin import panel
from core.phrases import UserError
from core.secrets.vault import scrub
from dedup.models import MAY_HAVE_ACTED, LedgerEntry
from devices.models import Device
from editor.forms import action_page, job_page
from editor.forms import page as editor
from editor.inspector import snapshots, wording
from jobs.admin.revisions import diff_lines
from jobs.models import Draft, Run
from jobs.publishing.actions import ActionSpec
from jobs.spec import document

PER_PAGE = 30
SHOWN_TURNS = 500
_TONES = {Status.IDLE: "success", Status.WAITING: "in_doubt"}


@admin.register(Conversation)
class ConversationAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        seeing, using = "assistant.view_conversation", "assistant.add_conversation"
        return [
            self.route("", changelist, seeing),
            self.route("test/", test, using, methods=["POST"]),
            self.route("repair/<int:run_id>/", repair, "jobs.change_job", methods=["POST"]),
            self.route("repair/<int:run_id>/job/<int:element>/", repair_job, "jobs.change_job", methods=["GET"]),
            self.route("repair/<int:run_id>/action/<int:element>/", repair_action, "jobs.change_action"),
            self.route("<int:conversation_id>/", console, seeing),
            self.route("<int:conversation_id>/draft/", draft, "jobs.add_job"),
            self.route("<int:conversation_id>/picture/", picture, seeing, methods=["GET"]),
            *(
                self.route(f"<int:conversation_id>/{view.__name__}/", view, using, methods=["POST"])
                for view in (stop, decide, remove)
            ),
        ]


def changelist(request: HttpRequest) -> HttpResponse:
    text, chosen, problem = request.POST.get("text", ""), panel.whole_number(request.POST.get("phone")), ""
    phones = Device.objects.in_pool()
    if request.method == "POST":
        try:
            return redirect(conversations.start(text, get_object_or_404(phones, pk=chosen) if chosen else None))
        except UserError as error:
            problem = str(error)
    own = Conversation.objects.open_to(request.user).select_related("device", "job").defer("hierarchy", "picture")
    page = Paginator(own.order_by("-pk"), PER_PAGE).get_page(request.GET.get("page"))
    rows = [(each, _status(each), _usage(each)) for each in page]
    context = {"text": text, "chosen": chosen, "problem": problem, "phones": phones, "page": page, "rows": rows}
    return panel.page(request, "assistant/list.html", _("Assistant"), **context, **_model())


def console(request: HttpRequest, conversation_id: int) -> HttpResponse:
    conversation, text, problem = _own(request, conversation_id), request.POST.get("text", ""), ""
    if request.method == "POST":
        try:
            conversations.say(conversation, text)
            return redirect(conversation)
        except UserError as error:
            problem = str(error)
    turns = conversation.turns.exclude(role=Role.ASSISTANT, text="").order_by("-pk")[:SHOWN_TURNS]
    ledger_key = conversation.job.key if conversation.job else conversation.job_key
    own_trials = conversation.steps.values("trial_id")
    return panel.page(
        request,
        "assistant/console.html",
        _("Assistant"),
        conversation=conversation,
        status=_status(conversation),
        usage=_usage(conversation),
        turns=[(turn, turn.role == Role.TOOL and title_of(turn.calls[0]["name"])) for turn in turns][::-1],
        approvals=conversation.approvals.filter(decision=Decision.PENDING).order_by("pk"),
        draft=document.write(json.loads(conversation.draft)) if conversation.draft else "",
        entries=LedgerEntry.objects.filter(job_key=ledger_key, state__in=MAY_HAVE_ACTED, trial_id__in=own_trials),
        text=text,
        problem=problem,
        **_model(),
    )


def draft(request: HttpRequest, conversation_id: int) -> HttpResponse:
    """Open the editor on the conversation's draft. Saving there publishes it."""
    conversation = _own(request, conversation_id)
    if request.method == "POST":
        return job_page.add(request)
    if conversation.job or not conversation.draft:
        return redirect(conversation.job or conversation)
    setup = job_page.job_setup(request, json.loads(conversation.draft), editable=True, base={})
    return panel.page(request, "assistant/draft.html", _("New job"), setup=setup, conversation=conversation)


@never_cache
def picture(request: HttpRequest, conversation_id: int) -> HttpResponse:
    return HttpResponse(base64.b64decode(_own(request, conversation_id).picture), content_type="image/jpeg")


def stop(request: HttpRequest, conversation_id: int) -> HttpResponse:
    conversations.stop(_own(request, conversation_id))
    return panel.back(request)


def decide(request: HttpRequest, conversation_id: int) -> HttpResponse:
    # The button carries the approval's id, so a click can't pass to a call that came up in the meantime.
    number = panel.whole_number(request.POST.get("approve") or request.POST.get("refuse"))
    approval = get_object_or_404(_own(request, conversation_id).approvals, pk=number)
    approvals.decide(approval, approve=bool(request.POST.get("approve")))
    return panel.back(request)


def remove(request: HttpRequest, conversation_id: int) -> HttpResponse:
    conversations.delete(_own(request, conversation_id))
    return redirect("admin:assistant_conversation_changelist")


def test(request: HttpRequest) -> HttpResponse:
    return panel.done(request, scrub(endpoint.test()))


def repair(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    try:
        proposal = propose(run)
    except NoNearMatch:
        if not (endpoint.is_set() and request.user.has_perm("assistant.add_conversation")):
            raise
        asked = _("Run %(run)s failed. Read it, and if its screen has the element that the step meant, repair it.")
        return redirect(conversations.start(asked % {"run": run.pk}))
    return redirect(proposal.link)


def repair_job(request: HttpRequest, run_id: int, element: int) -> HttpResponse:
    """Show a job's repair on the saved screen, with the way to its draft."""
    run = get_object_or_404(Run, pk=run_id)
    if not Draft.objects.filter(job_id=run.job_id).exists():
        return redirect(run.job)
    context = _shown(run, work_out(run, element))
    return panel.page(request, "assistant/repair_job.html", _("Repair of “%(job)s”") % {"job": run.job}, **context)


def repair_action(request: HttpRequest, run_id: int, element: int) -> HttpResponse:
    """Open the action's editor on the repair. Saving there publishes it."""
    run = get_object_or_404(Run, pk=run_id)
    if not (action := action_of(run)):
        raise Http404
    if request.method == "POST":
        return action_page.change(request, action.pk)
    mended, base = work_out(run, element), {"version": action.version}
    setup = editor.setup(request, ActionSpec, mended.data, kind="action", editable=True, base=base)
    context = {"setup": setup, "action": action} | _shown(run, mended)
    return panel.page(request, "assistant/repair_action.html", action.name, **context)


def _shown(run: Run, mended: Repair) -> dict[str, Any]:
    snapshot = snapshots.from_run(run)
    words = {"old": wording.in_words(mended.old), "new": wording.in_words(mended.new), "diff": diff_lines(mended.diff)}
    return words | {"run": run, "repair": mended, "size": snapshot.size, "has_picture": bool(snapshot.picture)}


def _own(request: HttpRequest, conversation_id: int) -> Conversation:
    return get_object_or_404(Conversation.objects.open_to(request.user), pk=conversation_id)


def _status(conversation: Conversation) -> tuple[str, str]:
    """Describe the conversation's status for a badge."""
    status = Status(conversation.status)
    if conversation.over_mcp and conversation.approvals.filter(decision=Decision.PENDING).exists():
        status = Status.WAITING
    return _TONES.get(status, status.value), str(status.label)


def _usage(conversation: Conversation) -> dict[str, int]:
    sums = {"sent": "input_tokens", "received": "output_tokens", "all": F("input_tokens") + F("output_tokens")}
    return conversation.turns.aggregate(**{name: Sum(column, default=0) for name, column in sums.items()})


def _model() -> dict[str, object]:
    model = preferences.MODEL.get() if endpoint.is_set() else ""
    return {"model": model, "host": urlsplit(preferences.BASE_URL.get()).netloc, "sees": preferences.SEES.get()}
