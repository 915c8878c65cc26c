"""Say which page of the manual explains each page of the panel."""

# By the name of a page's URL, or by its first words. The longest match wins.
TOPICS = {
    "accounts": "guide/accounts",
    "accounts_account_found": "guide/first-job#add-the-other-phones-accounts",
    "accounts_account_values": "reference/accounts#recorded-values",
    "app_list": "guide/index",
    "assistant": "guide/assistant",
    "assistant_conversation_repair": "guide/fix-a-job",
    "auth": "guide/team#add-a-user",
    "backup": "guide/backup",
    "choose_password": "guide/troubleshooting#forgotten-password",
    "core_apikey": "reference/api#keys",
    "core_auditentry": "reference/team#the-audit-log",
    "core_secret": "reference/team#secrets",
    "core_setting": "reference/team#settings",
    "dedup": "reference/progress#the-ledger",
    "devices": "guide/phones",
    "devices_device_wall": "guide/progress#work-a-phone-yourself",
    "devices_host": "reference/fleet#several-hosts",
    "django_q": "reference/service#checking-it",
    "index": "guide/index",
    "jobs_action": "reference/jobs#custom-actions",
    "jobs_calendar": "guide/schedule#rest-on-weekends-and-holidays",
    "jobs_dailysummary": "guide/reports",
    "jobs_job": "guide/progress",
    "jobs_job_add": "guide/fix-a-job#add-a-step",
    "jobs_job_change": "guide/fix-a-job#add-a-step",
    "jobs_job_draft": "reference/revisions",
    "jobs_job_history": "guide/fix-a-job#undo-a-change",
    "jobs_job_pacing": "reference/schedules#pacing",
    "jobs_job_pause_all": "guide/progress#pause-everything",
    "jobs_job_rehearse": "guide/fix-a-job#try-a-change-before-you-publish-it",
    "jobs_job_run_with": "reference/runs#run-with-parameters",
    "jobs_job_wizard": "guide/first-job",
    "jobs_run": "guide/fix-a-job",
    "jobs_run_causes": "guide/progress#work-through-the-inbox",
    "jobs_screenlock": "reference/steps#sleeping-and-locked-phones",
    "jobs_sheet": "reference/jobs#work-lists",
    "jobs_sheet_roster": "guide/accounts",
    "jobs_stepdefault": "reference/jobs#step-defaults",
    "jobs_steprecord": "reference/runs#the-step-log",
    "jobs_watcher": "guide/fix-a-job#a-pop-up-was-in-the-way",
    "library": "guide/apps",
    "login": "guide/install",
    "logout": "guide/index",
    "monitor": "guide/monitor",
    "move_in": "guide/backup#move-in-from-the-older-auto_control-system",
    "notify": "guide/alerts",
    "notify_inboxitem": "guide/progress#work-through-the-inbox",
    "password_change": "guide/troubleshooting#forgotten-password",
    "search": "guide/index",
    "start": "guide/team#start-automatically",
}


def topic_of(url_name: str) -> str | None:
    """Return the page, with any `#anchor`, for a URL's name without its namespace."""
    while url_name and url_name not in TOPICS:
        url_name = url_name.rpartition("_")[0]
    return TOPICS.get(url_name)
