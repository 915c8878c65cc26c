"""Index the timers of jobs, which the scheduler polls."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("devices", "0010_scrcpy"),
        ("jobs", "0028_covering_indexes"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["next_slot_at"], name="jobs_job_next_sl_18db69_idx"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["next_rerun_at"], name="jobs_job_next_re_a4761b_idx"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["deadline_at"], name="jobs_job_deadlin_adbb84_idx"),
        ),
    ]
