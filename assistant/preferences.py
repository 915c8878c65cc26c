"""Declare the assistant's settings."""

import json
from contextlib import suppress
from typing import Any

from django.core.validators import URLValidator
from django.utils.translation import gettext_lazy as _

from core.phrases import UserError, phrase
from core.site_settings import Preference


class _AnyHost(URLValidator):
    """A URL validator that accepts a host name with no dot, as a model on the local network often has."""

    regex = r"^https?://[^\s/@]+(/\S*)?\Z"


def parse_request_fields(text: str) -> dict[str, Any]:
    fields = None
    with suppress(ValueError, RecursionError):
        fields = json.loads(text or "{}")
    if not isinstance(fields, dict):
        raise UserError(phrase('Write a JSON object, with plain quotes: {"enable_thinking": false}'))
    if own := fields.keys() & {"model", "messages", "tools", "stream"}:
        raise UserError(phrase("The assistant sets “%(key)s” itself. Leave it out.", key=min(own)))
    return fields


BASE_URL = Preference(
    "assistant.base_url",
    str,
    default="",
    validate=_AnyHost(),
    label=_("Address of the model's API"),
    help=_("Any OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1."),
)
MODEL = Preference(
    "assistant.model", str, default="", label=_("Name of the model"), help=_("It must be able to call tools.")
)
API_KEY = Preference("assistant.api_key", str, default="", secret=True, label=_("Key for the model's API"))
REQUEST_FIELDS = Preference(
    "assistant.request_fields",
    str,
    default="",
    validate=parse_request_fields,
    label=_("Further request fields"),
    help=_('Only if the server asks for one. As JSON: {"enable_thinking": false} or {"reasoning_effort": "none"}'),
)
SEES = Preference(
    "assistant.send_screenshots",
    bool,
    default=False,
    label=_("Send screenshots to the model"),
    help=_("Only for a model that takes pictures."),
)
PHONE = Preference(
    "assistant.phone", str, default="", label=_("Default phone"), help=_("With none, the first free one is taken.")
)
MAX_STEPS = Preference("assistant.max_steps", int, default=40, ge=1, le=200, label=_("Most steps for one request"))
MAX_TOKENS = Preference(
    "assistant.max_tokens", int, default=300_000, ge=1000, le=10**8, label=_("Most tokens for one request")
)
REPLY_TOKENS = Preference(
    "assistant.reply_tokens",
    int,
    default=4000,
    ge=16,
    le=10**6,
    label=_("Most tokens in one reply"),
    help=_("A model that thinks at length may need more."),
)
TIMEOUT = Preference("assistant.timeout", int, default=120, ge=1, le=900, label=_("Wait for the model (seconds)"))
GUARDED_APPS = Preference(
    "assistant.guarded_apps",
    list,
    default=[
        *("*.settings", "*installer*", "*.permissioncontroller", "*.securitycenter", "*.systemmanager"),
        *("com.android.vending", "*market", "*.appstore", "*.samsungapps", "com.tencent.android.qqdownloader"),
        *("*.safecenter", "com.iqoo.secure", "com.xiaomi.mipicks", "org.fdroid.fdroid", "com.termux*"),
    ],
    label=_("Apps in which each step needs approval"),
    help=_("Those that can install, wipe or run commands. One package on each line; * stands for any text."),
)
KEEP_DAYS = Preference("assistant.keep_days", int, default=90, ge=1, le=3650, label=_("Keep conversations for (days)"))
