"""List our management commands, each with its line of help.

The lines are here, and not in the commands, so that `--help` needs neither Django's start-up nor a data folder.
"""

from gettext import gettext as _


def summaries() -> dict[str, str]:
    """Return each command's summary by its module's name, in the order of `--help`."""
    return {
        "serve": _("Start the panel and the workers, and keep them running."),
        "stop": _("Stop the panel and the workers, also if they run with no window."),
        "autostart": _("Have AutoControl start by itself with the computer, or not."),
        "share": _("Let colleagues on the network open the panel, or not."),
        "demo": _("Try it on five simulated phones. Your own phones and records are left alone."),
        "doctor": _("Say what is wrong with adb, the phones, the database, the workers or the clock, and the cure."),
        "move_in": _("Bring phones, jobs and done marks from the older auto_control system."),
        "reset_password": _("Give a user a random password or a link to choose one, and lift a lock-out."),
        "lift_lockout": _("Let a user who is locked out log in again. No password changes."),
        "device": _("Find, add, list and look after phones."),
        "import": _("Add and update phones or groups from CSV or Excel."),
        "account": _("Import, show and change the account lists that jobs share."),
        "found": _("Add or ignore the accounts that phones show and a list lacks."),
        "value": _("See and export the values that jobs record for accounts, and set thresholds."),
        "action": _("Load, show and delete the custom actions that jobs call."),
        "calendar": _("Keep the calendars of workdays and days off that schedules name."),
        "defaults": _("Show and change the default options of each step type."),
        "export": _("Save phones, groups, runs, the ledger or the step log as Excel or CSV."),
        "job": _("Load, run and stop jobs, and see who is done and who is missing."),
        "pause": _("Pause every job, on every host. Runs stop at a safe point."),
        "resume": _("Let the jobs go on after a pause."),
        "ledger": _("See who has acted, settle a doubt, or make an identity due again."),
        "pacing": _("Show or change how fast a job's runs may start."),
        "report": _("Save a day's report or a month's sheet, and set up daily summaries."),
        "revision": _("Draft, publish, compare and roll back a job's revisions."),
        "rehearse": _("Take a job or its draft up to each commit step on one phone, and send none."),
        "roster": _("Import, show and change the accounts that a job expects."),
        "runs": _("List runs."),
        "steps": _("Show the step log of a run."),
        "worklist": _("Import, show and change the lists of items that jobs go through."),
        "monitor": _("Watch creators and posts: add tasks, ingest files, and read what changed."),
        "app": _("Keep apps and media in the library, and put them on phones."),
        "channel": _("Manage the chat groups, mailboxes and programs that are told of events."),
        "inbox": _("See and settle what needs a person."),
        "backup": _("Save the database and the stored files in one zip."),
        "restore": _("Replace the records with a backup's. Nobody who is done acts again."),
        "assistant": _("Test the assistant's model, score it on the demo app, or mend a failed run's selector."),
        "mcp": _("Serve the assistant's tools to an MCP client, over standard input and output."),
        "apikey": _("Make and revoke keys for the REST API."),
        "secret": _("Keep the passwords, PINs and tokens that jobs refer to by name."),
        "settings": _("Show and change settings. Running workers see a change within seconds."),
        "stamp": _("Show or change the environment that the database is stamped with."),
    }


def overview(program: str) -> str:
    """Return the text of `autocontrol --help`."""
    usage = _("usage: %(program)s COMMAND [options]")
    lines = "\n".join(f"  {name.replace('_', '-'):<16}{summary}" for name, summary in summaries().items())
    more = _("`%(program)s COMMAND --help` says more. `%(program)s help --commands` lists Django's commands too.")
    return "\n\n".join([usage % {"program": program}, lines, more % {"program": program}])
