"""Move rosters to account lists, with their owners, and encrypt the columns that are headed like secrets."""

import json
from itertools import islice

from django.db import migrations
from django.db.models import Max, Min

from accounts import headings
from accounts.cell_cipher import CellCipher
from core import clock
from core.encrypted import EncryptedValue
from core.phrases import Phrase
from core.secrets.scrubbing import MASK, SHORTEST
from jobs.spec.roster import split_secrets

KEPT = ("name", "device_id", "from_file", "added_at", "removed_at", "present")
# Whoever could do something to a roster can do it to an account list.
PERMISSIONS = {
    "view_sheet": ["view_account", "view_accountlist"],
    "add_sheet": ["add_accountlist"],
    "change_sheet": ["change_account", "change_accountlist"],
    "delete_sheet": ["delete_accountlist"],
}


def move_rosters(apps, schema_editor):
    sheets = apps.get_model("jobs", "Sheet").objects
    for sheet in sheets.exclude(job=None).order_by("pk"):
        hide_in_step_log(apps, sheet.job, move_roster(apps, sheet))
    sheets.filter(name=None).delete()
    hide_in_job_files(apps)
    grant_permissions(apps)


def move_roster(apps, sheet):
    """Copy a roster, and return the secrets that it had in clear."""
    Account, now, found = apps.get_model("accounts", "Account"), clock.now(), set()
    secret = [column for column in sheet.columns if headings.is_secret(column)]
    owner = next(filter(headings.is_owner, sheet.columns), None)
    if owner and any(len(values.get(owner, "")) > 200 for values in sheet.rows.values_list("values", flat=True)):
        owner = None
    cipher = CellCipher() if secret else None
    roster = apps.get_model("accounts", "AccountList").objects.create(
        job_key=sheet.job.key,
        roster_of=sheet.job.name,
        columns=[column for column in sheet.columns if column not in (*secret, owner)],
        secret_columns=secret,
        cell_key=cipher.key if cipher else "",
    )

    def account(row):
        # A removed row may have a column that the roster no longer has.
        hidden = {column: row.values.pop(column) for column in list(row.values) if headings.is_secret(column)}
        found.update(hidden.values())
        tokens = {column: cipher.encrypt(cell) for column, cell in hidden.items()} if row.present else {}
        return Account(
            account_list=roster,
            identity=row.key,
            owner=row.values.pop(owner, ""),
            values=row.values,
            secrets=tokens,
            secret_used_at=now if tokens else None,
            **{name: getattr(row, name) for name in KEPT},
        )

    rows = sheet.rows.order_by("pk").iterator()
    while batch := list(islice(rows, 2000)):
        Account.objects.bulk_create(map(account, batch))
    times = sheet.rows.aggregate(first=Min("added_at"), last=Max("removed_at"))
    if sheet.in_force or times["first"]:
        ended_at = None if sheet.in_force else times["last"] or now
        roster.uses.create(job=sheet.job, started_at=times["first"] or now, ended_at=ended_at)
    return found


def hide_in_step_log(apps, job, secrets):
    """Mask the secrets that the job's steps have logged, which were ordinary text then."""
    secrets = {secret for secret in secrets if len(secret) >= SHORTEST}
    lengths = sorted({*map(len, secrets)}, reverse=True)

    def hide(data):
        if isinstance(data, Phrase):
            return Phrase(data.template, {name: hide(value) for name, value in data.values.items()})
        for length in lengths if isinstance(data, str) else ():
            for secret in secrets & {data[at : at + length] for at in range(len(data))}:
                data = data.replace(secret, MASK)
        return data

    for model, field in (("StepRecord", "detail"), ("Run", "reason")) if secrets else ():
        rows = apps.get_model("jobs", model).objects.filter(job_id=job.pk)
        for text in list(rows.values_list(field, flat=True).order_by().distinct()):
            if (hidden := hide(text)) != text:
                rows.filter(**{field: text}).update(**{field: hidden})


def hide_in_job_files(apps):
    """Take secret cells out of the rosters in drafts and in the audit log. A revision has no roster's rows."""
    for draft in apps.get_model("jobs", "Draft").objects.all():
        data, secrets = split_secrets(json.loads(draft.source))
        if secrets:
            draft.source, draft.secrets = (
                json.dumps(data, ensure_ascii=False),
                EncryptedValue.encrypt(json.dumps(secrets)),
            )
            draft.save()
    for entry in apps.get_model("core", "AuditEntry").objects.filter(target_type="jobs.job", before__has_key="roster"):
        entry.before, secrets = split_secrets(entry.before)
        if secrets:
            entry.save()


def grant_permissions(apps):
    permissions, types = (
        apps.get_model("auth", "Permission").objects,
        apps.get_model("contenttypes", "ContentType").objects,
    )
    for old in permissions.filter(content_type__app_label="jobs", codename__in=PERMISSIONS):
        for codename in PERMISSIONS[old.codename]:
            verb, model = codename.split("_")
            content_type = types.get_or_create(app_label="accounts", model=model)[0]
            name = f"Can {verb} {model.replace('list', ' list')}"
            new = permissions.get_or_create(content_type=content_type, codename=codename, defaults={"name": name})[0]
            new.group_set.add(*old.group_set.all())
            new.user_set.add(*old.user_set.all())


def wipe_free_pages(apps, schema_editor):
    """Rewrite SQLite's file, whose unused pages would still have the secrets in clear."""
    with_secrets = apps.get_model("accounts", "AccountList").objects.exclude(cell_key="")
    connection = schema_editor.connection
    if connection.vendor == "sqlite" and not connection.in_atomic_block and with_secrets.exists():
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("jobs", "0019_draft_secrets"),
        ("core", "0003_stored_files"),
        ("auth", "0012_alter_user_first_name_max_length"),
        ("contenttypes", "0002_remove_content_type_name"),
    ]
    operations = [
        migrations.RunPython(move_rosters, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(wipe_free_pages, migrations.RunPython.noop),
    ]
