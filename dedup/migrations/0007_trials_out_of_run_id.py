"""Move the ids of trials, which were stored as negative run ids, to their own column."""

from django.db import migrations
from django.db.models import F


def forwards(apps, schema_editor):
    of_trials = apps.get_model("dedup", "LedgerEntry").objects.using(schema_editor.connection.alias)
    of_trials = of_trials.filter(run_id__lte=0)
    # Two statements, since MySQL's second assignment would see the first.
    of_trials.update(trial_id=-F("run_id"))
    of_trials.update(run_id=None)


def backwards(apps, schema_editor):
    entries = apps.get_model("dedup", "LedgerEntry").objects.using(schema_editor.connection.alias)
    entries.exclude(trial_id=None).update(run_id=-F("trial_id"))


class Migration(migrations.Migration):
    dependencies = [("dedup", "0006_trial_id")]

    operations = [migrations.RunPython(forwards, backwards)]
