"""Check that trials, recorded steps and their ledger entries survive the move to the editor's tables."""

import json

import pytest

pytestmark = pytest.mark.database

STORE_AND_UPGRADE = """
import json
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from assistant.models import Conversation
from dedup.models import LedgerEntry
from devices.models import Device
from editor.models import RecordedStep, Trial

now, phone = timezone.now(), Device.objects.create(serial="phone")
conversation = Conversation.objects.create(created_at=now, updated_at=now)
for identity, run_id in [("tried", -7), ("run", 7), ("by hand", None)]:
    times = {"claimed_at": now, "counts_at": now}
    LedgerEntry.objects.create(scope_key=identity, identity=identity, run_id=run_id, state="done", **times)

MigrationExecutor(connection).migrate([("editor", None), ("dedup", "0005_evidence_index")])
loader = MigrationExecutor(connection).loader
old = loader.project_state(list(loader.applied_migrations)).apps.get_model
old("jobs.Trial").objects.create(id=7, device_id=phone.pk, asked_at=now, status="running", job_key="job")
step = {"device_id": phone.pk, "at": now, "hierarchy_before": "<a/>", "hierarchy_after": "<b/>"}
old("jobs.EditorMove").objects.create(sitting="abc", run_id=-7, step="tap", entered_for="job", **step)
for number in (1, 2):
    said = {"number": number, "identity": {"id": "who"}, "commit": True, "run_id": -7 - number}
    old("assistant.Move").objects.create(conversation_id=conversation.pk, step="key", **said, **step)
call_command("migrate", verbosity=0, skip_checks=True)

found = {
    "trials": Trial.objects.values_list("id", "status", "job_key"),
    "editor": RecordedStep.objects.from_editor().values_list("session", "trial_id", "step", "entered_for"),
    "assistant": conversation.steps.values_list("number", "trial_id", "identity", "commit", "hierarchy_after"),
    "ledger": LedgerEntry.objects.order_by("pk").values_list("identity", "run_id", "trial_id"),
}
print(json.dumps(found, default=list))
"""


def test_stored_trials_and_recorded_steps_are_kept_under_positive_ids(site):
    assert json.loads(site.python(STORE_AND_UPGRADE, timeout=600)) == {
        "trials": [[7, "running", "job"]],
        "editor": [["abc", 7, "tap", "job"]],
        "assistant": [[1, 8, {"id": "who"}, True, "<b/>"], [2, 9, {"id": "who"}, True, "<b/>"]],
        "ledger": [["tried", None, 7], ["run", 7, None], ["by hand", None, None]],
    }
