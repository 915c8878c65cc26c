from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from core import clock
from core.phrases import verbatim
from notify.models import Channel, Delivery, InboxItem, Notice
from notify.notifications import CHANNEL_FAILING
from tests.support.ports import free_port


def make():
    channel = Channel.objects.create(name="sample", service="webhook", url=f"http://127.0.0.1:{free_port()}/")
    notice = Notice.objects.create(key="0", event="sample", severity="info", text=verbatim("A"), created_at=clock.now())
    message = channel.messages.create(text="A sample", created_at=clock.now())
    Delivery.objects.create(channel=channel, notice=notice, message=message)
    picture = default_storage.save("sample.png", ContentFile(b"picture"))
    CHANNEL_FAILING.open(str(channel.pk), verbatim("A sample"), picture=picture)
    return {"channel_id": channel.pk, "item_id": InboxItem.objects.get(kind=CHANNEL_FAILING.name).pk}


def plant(client, marker):
    form = {"name": "typed", "url": f"{marker}&typed", "secret": marker, "language": "en"}
    client.post("/admin/notify/channel/add/", {**form, "service": "feishu"})
    client.post("/admin/notify/channel/add/", {**form, "service": "webhook"})
    assert Channel.objects.get(name="typed").secret.reveal() == marker
