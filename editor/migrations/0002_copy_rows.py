"""Copy trials from the jobs app, and recorded steps from both the jobs app and the assistant."""

from django.db import migrations
from django.db.models import F


def copy_rows(apps, schema_editor):
    def rows(label):
        return apps.get_model(label).objects.using(schema_editor.connection.alias)

    for fields in rows("jobs.Trial").values():
        rows("editor.Trial").create(**fields)
    sessions = {"jobs.EditorMove": "sitting", "assistant.Move": "conversation__job_key"}
    for label, session in sessions.items():
        old = rows(label).annotate(session=F(session), trial_id=-F("run_id")).order_by("pk")
        # One at a time, since each holds two screens.
        for pk in old.values_list("pk", flat=True):
            fields = old.values().get(pk=pk)
            for name in ("id", "run_id", "sitting", "conversation_id"):
                fields.pop(name, None)
            rows("editor.RecordedStep").create(**fields)
    # None of the three has permissions.
    rows("contenttypes.ContentType").filter(app_label="jobs", model__in=["trial", "editormove"]).delete()
    rows("contenttypes.ContentType").filter(app_label="assistant", model="move").delete()


class Migration(migrations.Migration):
    dependencies = [
        ("assistant", "0004_deleted_conversations"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("editor", "0001_initial"),
    ]
    run_before = [("jobs", "0014_editor_app")]

    operations = [migrations.RunPython(copy_rows, migrations.RunPython.noop)]
