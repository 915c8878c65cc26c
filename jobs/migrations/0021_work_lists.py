import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0020_move_rosters"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="sheet",
            options={"verbose_name": "work list", "verbose_name_plural": "work lists"},
        ),
        migrations.RemoveConstraint(
            model_name="sheet",
            name="sheet_roster_or_list",
        ),
        migrations.RemoveField(
            model_name="sheet",
            name="in_force",
        ),
        migrations.RemoveField(
            model_name="sheet",
            name="job",
        ),
        migrations.RemoveField(
            model_name="sheetrow",
            name="device",
        ),
        migrations.RemoveField(
            model_name="sheetrow",
            name="from_file",
        ),
        migrations.AlterField(
            model_name="sheetrow",
            name="key",
            field=models.CharField(max_length=200, verbose_name="item"),
        ),
        migrations.AlterField(
            model_name="sheetrow",
            name="sheet",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rows",
                to="jobs.sheet",
                verbose_name="work list",
            ),
        ),
    ]
