import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0012_blanket_doubts")]

    operations = [
        migrations.RenameModel("Sighting", "SeenIdentity"),
        migrations.RenameIndex("seenidentity", "jobs_seenid_job_id_0c2d3a_idx", "jobs_sighti_job_id_f5a245_idx"),
        migrations.AlterField(
            "seenidentity",
            "job",
            models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="seen_identities", to="jobs.job"
            ),
        ),
        migrations.RenameModel("Slot", "ScheduleSlot"),
        migrations.RenameField("job", "next_chase_at", "next_rerun_at"),
        migrations.RenameField("trial", "errand_id", "device_task_id"),
    ]
