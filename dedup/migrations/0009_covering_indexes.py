from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dedup", "0008_periods"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="ledgerentry",
            name="dedup_ledge_identit_a7c23e_idx",
        ),
        migrations.RemoveIndex(
            model_name="ledgerentry",
            name="dedup_ledge_job_key_f379f3_idx",
        ),
        migrations.RemoveIndex(
            model_name="ledgerentry",
            name="dedup_ledge_device__d1e183_idx",
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                fields=["identity", "job_key", "counts_at", "state", "evidence", "device_id"],
                name="dedup_ledge_identit_2bbd2f_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                fields=["job_key", "counts_at", "id", "state", "evidence", "identity"],
                name="dedup_ledge_job_key_4508e5_idx",
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(
                fields=["device_id", "counts_at", "id", "state", "evidence", "identity", "job_key"],
                name="dedup_ledge_device__f46e86_idx",
            ),
        ),
    ]
