import django.db.models.deletion
from django.db import migrations, models

import core.phrases
import editor.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0003_stored_files"),
        ("devices", "0008_rename_errand"),
        ("jobs", "0013_plain_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="RecordedStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("session", models.CharField(max_length=120)),
                ("at", models.DateTimeField()),
                ("step", models.TextField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[("done", "Done"), ("not_sent", "Not Sent"), ("unknown", "Unknown")],
                        default="unknown",
                        max_length=8,
                    ),
                ),
                ("commit", models.BooleanField(default=False)),
                ("trial_id", models.BigIntegerField(default=0)),
                ("hierarchy_before", models.TextField()),
                ("hierarchy_after", models.TextField(blank=True)),
                ("entered_for", models.CharField(blank=True, max_length=120)),
                ("number", models.PositiveIntegerField(null=True)),
                ("identity", models.JSONField(null=True)),
                (
                    "action",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.action"
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.job"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("session", "number"), name="recorded_step_number")],
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigIntegerField(default=editor.models.random_trial_id, primary_key=True, serialize=False),
                ),
                ("job_key", models.CharField(blank=True, max_length=120)),
                ("asked_by", models.CharField(max_length=200)),
                ("asked_at", models.DateTimeField()),
                ("device_task_id", models.BigIntegerField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("success", "Succeeded"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("interrupted", "Interrupted"),
                            ("expired", "Expired"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("reason", core.phrases.PhraseField(blank=True, default=core.phrases.Phrase, editable=False)),
                ("stop_requested", models.BooleanField(default=False)),
                ("path", models.CharField(blank=True, max_length=120)),
                ("rows", models.JSONField(default=list)),
                ("variables", models.JSONField(default=dict)),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="devices.device"
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="core.worker"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            (
                                "status__in",
                                ["queued", "running", "success", "failed", "stopped", "interrupted", "expired"],
                            )
                        ),
                        name="editor_trial_status",
                    )
                ],
            },
        ),
    ]
