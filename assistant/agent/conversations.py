"""Start, continue, stop and delete a conversation, and reserve its phone meanwhile."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q

from assistant import preferences
from assistant.agent import endpoint, prompt
from assistant.models import BUSY, Conversation, Role, Status
from assistant.safety import approvals
from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from devices import reservations
from devices.models import Device
from editor.models import RECORDED_STEPS_KEPT_FOR

LONGEST_REQUEST = 4000
RESERVED_MINUTES = 10


def create(request: str, **fields: object) -> Conversation:
    actor, now = audit.current_actor(), clock.now()
    return Conversation.objects.create(
        request=scrub(request), owner=actor.user, actor=actor.name[:200], created_at=now, updated_at=now, **fields
    )


@transaction.atomic
def start(request: str, device: Device | None = None) -> Conversation:
    """Start a conversation. With no phone, the default one is taken when the model first needs one."""
    conversation = create(_checked(request), device=device)
    say(conversation, request)
    return conversation


@transaction.atomic
def say(conversation: Conversation, text: str) -> None:
    """Hand a request to a worker."""
    actor, text = audit.current_actor(), _checked(text)
    if conversation.over_mcp or conversation.actor != actor.name[:200]:
        raise UserError(phrase("Only %(person)s can go on with this conversation.", person=conversation.actor))
    queued = {"status": Status.QUEUED, "reason": Phrase(), "stop_requested": False, "worker": None}
    if not conversation.row.exclude(status__in=BUSY).update(**queued, updated_at=clock.now()):
        raise UserError(phrase("The assistant is still working. Wait, or press Stop."))
    if conversation.device:
        reserve_phone(conversation)
    approvals.withdraw(conversation)
    conversation.turns.create(role=Role.USER, text=text, aside=prompt.experience(text))
    audit.record(phrase("Asked the assistant"), conversation, after={"request": text})


@transaction.atomic
def stop(conversation: Conversation) -> None:
    audit.current_actor().require("assistant.add_conversation")
    approvals.withdraw(conversation)
    conversation.row.filter(status__in=[Status.QUEUED, Status.WAITING]).update(status=Status.STOPPED)
    conversation.row.filter(over_mcp=True).update(status=Status.STOPPED)
    if not conversation.row.filter(status=Status.RUNNING).update(stop_requested=True):
        release_phone(conversation)
    audit.record(phrase("Stopped the assistant"), conversation)


def reserve_phone(conversation: Conversation) -> Device:
    """Return the conversation's phone, and extend its reservation."""
    device = conversation.device or _default_phone()
    with transaction.atomic():
        device = Device.objects.select_for_update().get(pk=device.pk)
        others = Conversation.objects.exclude(pk=conversation.pk)
        if others.filter(device=device, status__in=[*BUSY, Status.WAITING]).exists():
            raise UserError(phrase("Another conversation is using %(phone)s.", phone=device))
        conversation.device, conversation.made_reservation = (
            device,
            conversation.made_reservation or not device.reservation,
        )
        reservations.extend(device, RESERVED_MINUTES)
        conversation.save(update_fields=["device", "made_reservation"])
    return device


def has_seen_a_screen(conversation: Conversation) -> bool:
    return conversation.turns.exclude(elements="").exists()


def release_phone(conversation: Conversation) -> None:
    conversation.made_reservation = False
    if conversation.row.filter(made_reservation=True).update(made_reservation=False):
        for device in Device.objects.filter(pk=conversation.device_id or 0, reserved_by=conversation.actor):
            reservations.release(device)


@transaction.atomic
def delete(conversation: Conversation) -> None:
    audit.current_actor().require("assistant.add_conversation")
    if conversation.row.select_for_update().get().is_busy:
        raise UserError(phrase("The assistant is still working. Wait, or press Stop."))
    release_phone(conversation)
    audit.record(phrase("Deleted"), conversation)
    _erase(conversation)


def purge() -> None:
    old = Q(updated_at__lt=clock.now() - timedelta(days=preferences.KEEP_DAYS.get()))
    for conversation in Conversation.objects.filter(old | Q(deleted=True)).exclude(status__in=BUSY).only("job_key"):
        _erase(conversation)


@transaction.atomic
def _erase(conversation: Conversation) -> None:
    """Delete a conversation but for its recent steps: a job that is saved later must not repeat them."""
    if not conversation.steps.filter(at__gte=clock.now() - RECORDED_STEPS_KEPT_FOR).sent().exists():
        conversation.delete()
        return
    conversation.turns.all().delete()
    conversation.approvals.all().delete()
    texts = dict.fromkeys(("request", "draft", "hierarchy", "picture"), "")
    conversation.row.update(deleted=True, status=Status.STOPPED, owner=None, api_key=None, aliases=[], **texts)


def _checked(request: str) -> str:
    audit.current_actor().require("assistant.add_conversation")
    endpoint.Endpoint.from_settings()
    text = scrub(request.replace("\0", "").strip())
    if not 0 < len(text) <= LONGEST_REQUEST:
        raise UserError(phrase("Write a request of 1 to %(limit)s characters.", limit=LONGEST_REQUEST))
    return text


def _default_phone() -> Device:
    if name := preferences.PHONE.get():
        return Device.objects.get_by_name(name)
    phones = Device.objects.in_pool().filter(enabled=True, lease=None).in_state("online").order_by("pk")
    if free := next((device for device in phones if not device.reservation), None):
        return free
    raise UserError(phrase("No phone is online and free. Add one, or choose one."))
