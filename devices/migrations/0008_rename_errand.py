from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("devices", "0007_self_test_transcript")]

    operations = [migrations.RenameModel("Errand", "DeviceTask")]
