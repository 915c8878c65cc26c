"""Call the model through any OpenAI-compatible chat API."""

import json
import re
import secrets
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from assistant import preferences
from assistant.agent import context_window
from assistant.agent.context_window import ContextFull, PromptSize
from core.http import proxies
from core.phrases import Phrase, UserError, phrase

RETRIES = 3
MOST_CALLS = 20
LONGEST_TEXT = 100_000
TEST_SECONDS = 30
# For a server that reports no usage. Chinese takes about a token for each character, which is three bytes.
BYTES_PER_TOKEN = 3
_NAMES_SUCCESSOR = re.compile(r"use\W+max_completion_tokens", re.I)
_NAMES_A_FIELD = re.compile("reasoning_effort|enable_thinking")

# Every server but OpenAI's newer models takes `max_tokens`, while some ignore or refuse its successor.
_refuses_max_tokens: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[dict[str, Any]]
    # None if the reply had no such key. An empty one has to be sent back too.
    reasoning: str | None
    prompt: PromptSize
    output_tokens: int
    is_cut: bool


def is_set() -> bool:
    return bool(preferences.BASE_URL.get() and preferences.MODEL.get())


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    key: str = field(repr=False)
    seconds: float
    reply_tokens: int
    retries: int = RETRIES
    request_fields: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_settings(cls) -> "Endpoint":
        if not is_set():
            raise UserError(phrase("No model is set. Give its address and name under Settings, in Assistant."))
        address = preferences.BASE_URL.get().rstrip("/").removesuffix("/chat/completions")
        limits = preferences.TIMEOUT.get(), preferences.REPLY_TOKENS.get()
        fields = preferences.parse_request_fields(preferences.REQUEST_FIELDS.get())
        return cls(address, preferences.MODEL.get(), preferences.API_KEY.get(), *limits, request_fields=fields)

    def ask(self, messages: list[Any], tools: list[Any], before: PromptSize | None = None) -> Reply:
        """Send one chat request, using no database. `before` is the size of the request that this one adds to.

        The SDK retries after a timeout, a 429 or a 5xx, and heeds Retry-After.
        """
        import openai

        try:
            data = json.loads(self._post(messages, tools))
            reply = _read(data, messages, tools)
            if context_window.was_cut(data, reply.prompt, before):
                raise ContextFull(phrase("The model's server read only a part of the conversation."))
            return reply
        except openai.APITimeoutError:
            raise UserError(phrase("The model did not answer in %(limit)s seconds.", limit=self.seconds)) from None
        except openai.APIConnectionError as error:
            why = _fit(error.__cause__ or error)[:300]
            raise UserError(phrase("%(url)s could not be reached: %(why)s", url=self.base_url, why=why)) from None
        except openai.APIStatusError as error:
            status, why = error.status_code, _fit(error.response.text)[:300]
            if error.response.has_redirect_location:
                target = _fit(error.response.headers["Location"])[:300]
                reason = phrase(
                    "%(url)s redirects to %(target)s. If you trust that address, set it.",
                    url=self.base_url,
                    target=target,
                )
                raise UserError(reason) from None
            reason = phrase("The model's server answered %(status)s: %(why)s", status=status, why=why)
            if _NAMES_A_FIELD.search(why):
                reason = phrase("%(why)s Set that in “Further request fields”, under Settings.", why=reason)
            raise (ContextFull if context_window.says_full(status, error.response.text) else UserError)(
                reason
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            reason = phrase("%(url)s did not answer as a chat API does. Most end in /v1.", url=self.base_url)
            raise UserError(reason) from None

    def _post(self, messages: list[Any], tools: list[Any]) -> str:
        import httpx2
        import openai

        transport = httpx2.HTTPTransport(proxy=proxies.proxy_for(self.base_url))
        client = openai.OpenAI(
            base_url=self.base_url,
            # With no key, the SDK would send OPENAI_API_KEY from the environment to whichever server this is.
            api_key=self.key or "none",
            timeout=self.seconds,
            max_retries=self.retries,
            # The page names the one host that the screens go to.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=False, transport=transport),
        )
        with client:
            send = client.chat.completions.with_raw_response.create
            create = partial(send, model=self.model, messages=messages, tools=tools, extra_body=self.request_fields)
            if (self.base_url, self.model) not in _refuses_max_tokens:
                try:
                    return create(max_tokens=self.reply_tokens).text
                except openai.BadRequestError as error:
                    if not _NAMES_SUCCESSOR.search(error.response.text):
                        raise
                    _refuses_max_tokens.add((self.base_url, self.model))
            return create(max_completion_tokens=self.reply_tokens).text


def cut_short() -> Phrase:
    return phrase("The model's reply was cut short. Raise “Most tokens in one reply” under Settings, in Assistant.")


def test() -> str:
    """Test the configured model and describe the result. Raises `UserError` if it can't be used."""
    site = Endpoint.from_settings()
    tool = {"name": "look", "description": "Look at the screen.", "parameters": {"type": "object", "properties": {}}}
    quick = replace(site, seconds=min(site.seconds, TEST_SECONDS), retries=0)
    reply = quick.ask([{"role": "user", "content": "Call the tool look."}], [{"type": "function", "function": tool}])
    if reply.is_cut:
        raise UserError(cut_short())
    if not reply.calls:
        raise UserError(phrase("%(model)s answers, but did not call a tool when told to.", model=site.model))
    return str(phrase("%(model)s answers, and calls tools.", model=site.model))


def _read(data: Any, messages: list[Any], tools: list[Any]) -> Reply:
    message, usage = data["choices"][0]["message"], data.get("usage") or {}
    is_cut = data["choices"][0].get("finish_reason") == "length"
    # A server may close the brackets of half a call, and half a text must not be typed.
    calls = [] if is_cut else [_call(each) for each in (message.get("tool_calls") or [])[:MOST_CALLS]]
    # Some servers give no ids, or the same one to every call.
    for number, call in enumerate(calls):
        if not call["id"] or any(call["id"] == earlier["id"] for earlier in calls[:number]):
            call["id"] = secrets.token_hex(5)[:9]
    return Reply(
        _fit(message.get("content") or ""),
        calls,
        _fit(message["reasoning_content"] or "") if "reasoning_content" in message else None,
        PromptSize.of(messages, tools, _tokens(usage.get("prompt_tokens"), [messages, tools])),
        _tokens(usage.get("completion_tokens"), message),
        is_cut,
    )


def _call(data: Any) -> dict[str, Any]:
    function = data.get("function") or {}
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    call = {"id": _fit(data.get("id") or "")[:200], "name": _fit(function.get("name"))[:64], "arguments": _fit(text)}
    # Gemini signs its calls there, and refuses a history that lacks the signatures.
    return call | ({"extra_content": data["extra_content"]} if data.get("extra_content") else {})


def _tokens(reported: object, content: object) -> int:
    if isinstance(reported, int) and 0 < reported < 2**31:
        return reported
    return len(json.dumps(content, ensure_ascii=False).encode(errors="replace")) // BYTES_PER_TOKEN


def _fit(value: object) -> str:
    """Make text safe to store in the database."""
    return str(value)[:LONGEST_TEXT].encode(errors="replace").decode().replace("\0", "")
