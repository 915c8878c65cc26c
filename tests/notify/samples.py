from core import clock
from core.phrases import verbatim
from notify.channels import FAILING
from notify.models import Channel, InboxItem, Message, Notice


def make():
    now, text = clock.now(), verbatim("A sample")
    channel = Channel.objects.create(name="sample", service="webhook", url="http://127.0.0.1:9/hook")
    Notice.objects.create(key="sample", event="sample", severity="error", text=text, created_at=now)
    Message.objects.create(channel=channel, text=str(text), created_at=now)
    FAILING.open(str(channel.pk), text)
    return {"item_id": InboxItem.objects.get().pk}
