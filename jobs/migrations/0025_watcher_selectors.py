import math
import re

import yaml
from django.db import migrations, models

SELECTOR_START = re.compile(r"\s*([{｛]|[a-z_]+\s*[:：])")


def write(selector):
    return yaml.safe_dump(
        selector, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
    ).strip()


def spell_out(apps, schema_editor):
    """Write each rule as the selector that it has always meant. Plain words would now also fit a countdown."""
    for watcher in apps.get_model("jobs", "Watcher").objects.using(schema_editor.connection.alias):
        by_id = {"id": watcher.button_id} if watcher.button_id else {}
        if text := watcher.button_text:
            watcher.button = write({"text": text, **by_id, "fallbacks": [{"desc": text, **by_id}]})
        elif by_id:
            watcher.button = write(by_id)
        if SELECTOR_START.match(shows := watcher.shows):
            watcher.shows = write({"text_contains": shows, "fallbacks": [{"desc_contains": shows}]})
        watcher.save()


class Migration(migrations.Migration):
    dependencies = [("jobs", "0024_stepping_in")]

    operations = [
        migrations.AddField(
            model_name="watcher",
            name="button",
            field=models.TextField(
                blank=True,
                help_text="Its words, with any countdown left out: “Skip” also fits “Skip 5”. Or a selector such as "
                "{id: close}. If this is empty, Back is pressed.",
                max_length=100000,
                verbose_name="tap the button",
            ),
        ),
        migrations.AlterField(
            model_name="watcher",
            name="shows",
            field=models.TextField(
                blank=True,
                help_text="Part of its text, or a selector such as {id: advert}. If this is empty, the button is enough.",
                max_length=100000,
                verbose_name="the pop-up says",
            ),
        ),
        migrations.RunPython(spell_out, migrations.RunPython.noop),
        migrations.RemoveField(model_name="watcher", name="button_id"),
        migrations.RemoveField(model_name="watcher", name="button_text"),
    ]
