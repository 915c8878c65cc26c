from django.db import migrations


class Migration(migrations.Migration):
    # The editor's migration 0002_copy_rows runs before this one.
    dependencies = [("jobs", "0013_plain_names")]

    operations = [migrations.DeleteModel("EditorMove"), migrations.DeleteModel("Trial")]
