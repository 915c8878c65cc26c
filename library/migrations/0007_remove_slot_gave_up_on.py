from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("library", "0006_stopped_slots_to_holds")]

    operations = [migrations.RemoveField(model_name="slot", name="gave_up_on")]
