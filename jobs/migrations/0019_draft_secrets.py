from django.db import migrations

import core.encrypted


class Migration(migrations.Migration):
    dependencies = [("jobs", "0018_calendars")]

    operations = [
        migrations.AddField(
            model_name="draft",
            name="secrets",
            field=core.encrypted.EncryptedField(blank=True),
        ),
    ]
