"""One sender for each kind of service. Senders know nothing of the database."""

from notify.senders.base import Sender
from notify.senders.others import Apprise
from notify.senders.robots import DingTalk, Feishu, WeCom
from notify.senders.webhook import Webhook

SENDERS: dict[str, Sender] = {
    "wecom": WeCom(),
    "dingtalk": DingTalk(),
    "feishu": Feishu(),
    "webhook": Webhook(),
    "apprise": Apprise(),
}
