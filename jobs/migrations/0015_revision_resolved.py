from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0014_editor_app")]

    operations = [migrations.RenameField("revision", "surroundings", "resolved")]
