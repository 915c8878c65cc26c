from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("assistant", "0004_deleted_conversations"), ("editor", "0002_copy_rows")]

    operations = [migrations.DeleteModel("Move")]
