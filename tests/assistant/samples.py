import json

from assistant.agent import conversations
from assistant.models import Recipe, Role
from core import clock
from devices.models import Device
from jobs.models import Job


def make():
    draft = json.dumps({"name": "Sample draft", "steps": [{"wait": 1}]})
    conversation = conversations.create("Check in", draft=draft)
    conversation.turns.create(role=Role.USER, text="Check in")
    conversation.approvals.create(subject="shell: id", digest="0")
    step = json.dumps({"wait": 1})
    conversation.steps.create(
        session=conversation.job_key,
        number=1,
        device=Device.objects.first(),
        at=clock.now(),
        step=step,
        hierarchy_before="",
    )
    Recipe.objects.create(request="Check in", job=Job.objects.first(), created_at=clock.now())
    return {}
