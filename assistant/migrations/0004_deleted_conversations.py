from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("assistant", "0003_turn_summary"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="deleted",
            field=models.BooleanField(default=False),
        ),
    ]
