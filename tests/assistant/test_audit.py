import json

import pytest

from assistant import tools
from assistant.agent import conversations
from assistant.safety import approvals
from core.models import AuditEntry
from tests.support.fleet import load


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("answer_question", {"item_id": 1, "text": "493817"}),
        ("run_job_with", {"job": "A", "values": {"pin": "493817"}}),
    ],
)
def test_a_code_that_is_given_to_a_tool_stays_out_of_the_audit_log(db, tool, arguments):
    load({"name": "A", "parameters": {"pin": ""}, "steps": [{"wait": 0}]})
    conversation = conversations.create("Go on")

    if tools.call(conversation, tool, json.dumps(arguments)).needs_approval:
        approvals.decide(conversation.approvals.get(), approve=True)

    logged = str([*AuditEntry.objects.values_list("after", flat=True)])
    assert (tool in logged, "run the job" in logged, "493817" in logged) == (True, tool == "run_job_with", False)
