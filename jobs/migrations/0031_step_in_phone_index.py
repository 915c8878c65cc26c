from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0030_step_in_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="steprecord",
            name="jobs_stepre_job_id_e35462_idx",
        ),
        migrations.AddIndex(
            model_name="steprecord",
            index=models.Index(
                fields=["job_id", "device_id", "started_at", "id", "result", "path"],
                name="jobs_stepre_job_id_83d994_idx",
            ),
        ),
    ]
