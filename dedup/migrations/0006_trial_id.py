from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dedup", "0005_evidence_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="ledgerentry",
            name="trial_id",
            field=models.BigIntegerField(blank=True, editable=False, null=True),
        ),
    ]
