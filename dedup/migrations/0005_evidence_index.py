from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dedup", "0004_respell_identities"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(fields=["evidence", "counts_at"], name="dedup_ledge_evidenc_efacc1_idx"),
        ),
    ]
