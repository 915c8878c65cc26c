"""Declare the events and the kinds of inbox item about jobs."""

from django.utils.translation import gettext_lazy as _

from notify.events import Event
from notify.inbox import Choice, Kind, do_nothing
from notify.models import Severity

RUN_FAILED_EVENT = Event("run_failed", _("A run failed for good"))
JOB_PAUSED_EVENT = Event("job_paused", _("A job paused itself"))
ALL_PAUSED_EVENT = Event("all_paused", _("All jobs were paused or resumed"))
JOB_COMPLETE_EVENT = Event("job_complete", _("A job is complete"), Severity.INFO)
DEADLINE_MISSED_EVENT = Event("deadline_missed", _("Accounts are missing, and nothing more will be tried"))
SCHEDULE_MISSED_EVENT = Event("schedule_missed", _("A schedule was missed"))
JOB_STALLED_EVENT = Event("job_stalled", _("A job lost its phones or its schedule"))
UNKNOWN_YEAR_EVENT = Event("calendar_unknown_year", _("A calendar lacks a year's holidays"))
CLOCK_JUMPED_EVENT = Event("clock_jumped", _("The clock jumped"))
NOTIFY_STEP_EVENT = Event("notify_step", _("A job's own alert"), Severity.INFO)
DAILY_SUMMARY_EVENT = Event("daily_summary", _("Daily summary"), Severity.INFO, is_addressed=True)
ASK_EVENT = Event("ask", _("A run waits for a person"))

ASK = Kind(
    "ask",
    label=_("A run waits for a person"),
    # First, since its time runs out.
    priority=-10,
    permission="jobs.run_job",
    view_permission="jobs.view_run",
    choices=[
        Choice("continue", _("Continue"), do_nothing),
        Choice("unchanged", _("Continue: I switched no account and did no chore"), do_nothing, only_with="may_doubt"),
        Choice("give_up", _("Give up"), do_nothing),
    ],
    answer_choice="continue",
)
JOB_PAUSED = Kind(
    "job_paused",
    label=_("A job paused itself"),
    priority=10,
    permission="jobs.run_job",
    view_permission="jobs.view_job",
    choices=[Choice("resume", _("Resume"))],
)
MANY_IN_DOUBT = Kind(
    "many_in_doubt",
    label=_("In doubt after an edit or a restore"),
    priority=0,
    permission="dedup.change_ledgerentry",
    view_permission="dedup.view_ledgerentry",
    choices=[
        Choice("confirm", _("They have all acted")),
        Choice("forget", _("None has acted: let them all act")),
    ],
)
CLOCK_JUMPED = Kind(
    "clock_jumped",
    label=_("The clock jumped"),
    priority=5,
    permission="dedup.change_ledgerentry",
    view_permission="jobs.view_job",
    choices=[Choice("redate", _("The clock is right now"))],
)
NO_PHONES = Kind(
    "job_without_phones",
    label=_("A job has no phones"),
    priority=10,
    permission="jobs.change_job",
    view_permission="jobs.view_job",
)
NO_SCHEDULE = Kind(
    "job_without_schedule",
    label=_("A job lost its schedule"),
    priority=10,
    permission="jobs.change_job",
    view_permission="jobs.view_job",
    choices=[Choice("accept", _("It is meant to be run by hand"))],
)
UNKNOWN_YEAR = Kind(
    "calendar_unknown_year",
    label=_("A calendar lacks a year's holidays"),
    priority=30,
    permission="jobs.change_calendar",
    view_permission="jobs.view_calendar",
)
NOTHING_TO_FOLLOW = Kind(
    "job_follows_disabled_job",
    label=_("A job waits for one that is disabled"),
    priority=10,
    permission="jobs.change_job",
    view_permission="jobs.view_job",
)
