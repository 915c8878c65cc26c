from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0029_timer_indexes"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="steprecord",
            name="jobs_stepre_job_id_304a41_idx",
        ),
        migrations.RemoveIndex(
            model_name="steprecord",
            name="jobs_stepre_job_id_edf468_idx",
        ),
        migrations.AddIndex(
            model_name="steprecord",
            index=models.Index(fields=["job_id", "started_at", "id", "path"], name="jobs_stepre_job_id_f6534a_idx"),
        ),
        migrations.AddIndex(
            model_name="steprecord",
            index=models.Index(
                fields=["job_id", "result", "started_at", "id", "path"], name="jobs_stepre_job_id_d31aaa_idx"
            ),
        ),
    ]
