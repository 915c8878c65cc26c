"""Store each queued run's place in the queue, so that an index finds a phone's next run."""

from django.db import migrations, models


def place_queued_runs(apps, schema_editor):
    # Those that were put first keep a null, which sorts before everything.
    queued = apps.get_model("jobs", "Run").objects.filter(status="queued", put_first_at=None)
    queued.update(queue_position=models.F("not_before"))


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_stored_files"),
        ("devices", "0010_scrcpy"),
        ("jobs", "0026_run_pictures"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="run",
            name="jobs_run_status_720d1f_idx",
        ),
        migrations.AddField(
            model_name="run",
            name="queue_position",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["device", "status", "queue_position"], name="jobs_run_device__ac2a66_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "expires_at"], name="jobs_run_status_8d889f_idx"),
        ),
        migrations.RunPython(place_queued_runs, migrations.RunPython.noop),
    ]
