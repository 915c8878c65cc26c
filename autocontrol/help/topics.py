"""Say which page of the manual explains each page of the panel."""

# By the name of a page's URL, or by its first words. The longest match wins.
TOPICS = {
    "index": "guide/index",
    "app_list": "guide/index",
    "search": "guide/index",
    "login": "guide/install",
    "logout": "guide/index",
    "choose_password": "guide/install",
    "start": "reference/service",
    "password_change": "guide/team",
    "accounts": "guide/accounts",
    "accounts_account_values": "reference/accounts#recorded-values",
    "assistant": "guide/assistant",
    "assistant_conversation_repair": "guide/fix-a-job",
    "auth": "guide/team",
    "backup": "guide/backup",
    "core_apikey": "reference/api#keys",
    "core_auditentry": "reference/team#the-audit-log",
    "core_secret": "guide/team",
    "core_setting": "reference/team#settings",
    "dedup": "reference/progress#the-ledger",
    "devices": "guide/phones",
    "devices_host": "reference/fleet#several-hosts",
    "django_q": "reference/service#checking-it",
    "jobs_action": "reference/jobs#custom-actions",
    "jobs_calendar": "guide/schedule",
    "jobs_dailysummary": "guide/reports",
    "jobs_job": "guide/progress",
    "jobs_job_add": "reference/editor#the-editor",
    "jobs_job_change": "reference/editor#the-editor",
    "jobs_job_draft": "reference/revisions",
    "jobs_job_history": "reference/revisions",
    "jobs_job_pacing": "reference/schedules#pacing",
    "jobs_job_rehearse": "guide/fix-a-job",
    "jobs_job_run_with": "reference/runs#run-with-parameters",
    "jobs_job_wizard": "guide/first-job",
    "jobs_run": "guide/fix-a-job",
    "jobs_screenlock": "reference/steps#sleeping-and-locked-phones",
    "jobs_sheet": "reference/jobs#work-lists",
    "jobs_sheet_roster": "guide/accounts",
    "jobs_stepdefault": "reference/jobs#step-defaults",
    "jobs_steprecord": "reference/runs#the-step-log",
    "jobs_watcher": "guide/fix-a-job",
    "library": "guide/apps",
    "monitor": "guide/monitor",
    "move_in": "guide/backup",
    "notify": "guide/alerts",
}


def topic_of(url_name: str) -> str | None:
    """Return the page, with any `#anchor`, for a URL's name without its namespace."""
    while url_name and url_name not in TOPICS:
        url_name = url_name.rpartition("_")[0]
    return TOPICS.get(url_name)
