"""Send alerts, with one sender for each kind of service. Senders know nothing of the database."""

from notify.senders.apprise_urls import Apprise
from notify.senders.base import Sender
from notify.senders.chat_webhooks import DingTalk, Feishu, WeCom
from notify.senders.webhook import Webhook

SENDERS: dict[str, Sender] = {
    "wecom": WeCom(),
    "dingtalk": DingTalk(),
    "feishu": Feishu(),
    "webhook": Webhook(),
    "apprise": Apprise(),
}
