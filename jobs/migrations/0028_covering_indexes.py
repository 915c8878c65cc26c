from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0027_queue_position"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="run",
            name="jobs_run_device__291755_idx",
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["device", "queued_at", "id", "status", "job"], name="jobs_run_device__ca39fa_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "job", "queued_at"], name="jobs_run_status_8fe63f_idx"),
        ),
    ]
