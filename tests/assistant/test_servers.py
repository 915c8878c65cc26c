"""Each stand-in enforces one server's published rule, in the server's own words."""

import json

import pytest

from assistant import preferences
from assistant.agent import conversations, endpoint
from assistant.agent.loop import Loop
from assistant.models import Role, Status
from core.phrases import UserError
from tests.assistant.scripted import Raw, call

pytestmark = pytest.mark.slow

REQUEST = "Which jobs are there?"
LIST = call("list_jobs")


def refusal(message, **more):
    return Raw(400, {"error": {"message": message, **more}})


def answer(reply, *, read=500, written=20, ending="stop", more=None, **keys):
    calls = [] if isinstance(reply, str) else [{"id": "a", "type": "function", "function": reply}]
    message = {"content": "" if calls else reply, "tool_calls": calls, **keys}
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return Raw(200, {"choices": [{"message": message, "finish_reason": ending}], "usage": usage, **(more or {})})


def converse(model, server, conversation=None):
    model.script = [server] * 60
    conversation = conversation or conversations.create(REQUEST)
    conversation.turns.create(role=Role.USER, text=REQUEST)
    conversation.row.update(status=Status.RUNNING)
    status, reason = Loop(conversation, lambda: True).run()
    return conversation, status, str(reason)


def searches(count):
    return [call("find_actions", words=chr(97 + number) * 400) for number in range(count)]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("enable_thinking", False, "parameter.enable_thinking must be set to false for non-streaming calls"),
        ("reasoning_effort", "none", "Function tools with reasoning_effort are not supported in /v1/chat/completions."),
    ],
    ids=["DashScope", "OpenAI"],
)
def test_a_server_that_needs_a_further_field_gets_it_from_the_setting(model, field, value, message):
    model.script = [lambda request: LIST if request.get(field) == value else refusal(message)] * 2
    with pytest.raises(UserError, match=f"{field}.*Further request fields"):
        endpoint.test()

    preferences.REQUEST_FIELDS.set(json.dumps({field: value}))

    assert endpoint.test() == "scripted answers, and calls tools."


@pytest.mark.parametrize(
    ("text", "words"), [("{“a”: 1}", "plain quotes"), ("[1]", "JSON object"), ('{"stream": true}', "“stream” itself")]
)
def test_bad_request_fields_are_refused(db, text, words):
    with pytest.raises(UserError, match=words):
        preferences.REQUEST_FIELDS.set(text)


@pytest.mark.parametrize("reasoning", ["", None, "Let me see."])
def test_deepseek_and_kimi_get_their_reasoning_back_with_every_reply(model, reasoning):
    replies = [LIST, "None.", LIST, "Still none."]

    def server(request):
        if any(each["role"] == "assistant" and "reasoning_content" not in each for each in request["messages"]):
            return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return answer(replies.pop(0), reasoning_content=reasoning)

    assert converse(model, server, converse(model, server)[0])[1] == Status.IDLE
    said = [each["reasoning_content"] for each in model.requests[-1]["messages"] if each["role"] == "assistant"]
    assert said == [reasoning or ""] * 3


def test_a_server_that_sent_no_reasoning_gets_none(model):
    replies = [LIST, "None."]

    converse(model, lambda request: answer(replies.pop(0)))

    assert "reasoning_content" not in model.everything_sent


@pytest.mark.parametrize(
    "full",
    [
        refusal("Prompt exceeds max length", code="1261"),
        refusal("Prompt 超长", code="1261"),
        answer("", ending="model_context_window_exceeded"),
        refusal("Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)"),
        answer("Half a", read=4000, written=96, ending="length"),
    ],
    ids=["GLM", "GLM in Chinese", "GLM while writing", "Kimi", "Ollama while writing"],
)
def test_a_full_context_is_seen_and_the_history_shortened(model, full):
    replies = [*searches(4), "Done."]

    status = converse(model, lambda request: full if len(request["messages"]) > 8 else answer(replies.pop(0)))[1]

    assert (status, replies, len(model.requests[-1]["messages"])) == (Status.IDLE, [], 6)


class Ollama:
    """Keeps the system message and as many of the latest as fit, cuts what is still too long, and says nothing.

    Its tokenizer makes `first` tokens of the first request, however many tools there are.
    """

    def __init__(self, size, first, replies):
        self.size, self.first, self.replies, self.per_byte = size, first, replies, None

    def __call__(self, request):
        system, *kept = request["messages"]

        def tokens():
            length = len(json.dumps([system, kept, request["tools"]]))
            self.per_byte = self.per_byte or self.first / length
            return int(length * self.per_byte)

        while tokens() > self.size and len(kept) > 1:
            del kept[0]
        # The system message repeats the request, so it is the loss of a step that does harm.
        lost = len(request["messages"]) - 1 - len(kept)
        is_whole = tokens() <= self.size and lost <= 1 and REQUEST in str([system, kept])
        reply = self.replies.pop(0) if is_whole else "What did you want?"
        return answer(reply, read=min(tokens(), self.size), more={"system_fingerprint": "fp_ollama"})


@pytest.mark.parametrize("first", [3300, 3600])
def test_no_reply_is_used_that_ollama_made_from_a_cut_conversation(model, first):
    ollama = Ollama(4096, first, [*searches(9), "Done."])

    conversation, status, _reason = converse(model, ollama)

    assert (status, conversation.turns.last().text) == (Status.IDLE, "Done.")


def test_an_ollama_whose_context_cannot_hold_the_tools_is_reported(model):
    _conversation, status, reason = converse(model, Ollama(2048, 4000, ["Done."]))

    assert (status, "OLLAMA_CONTEXT_LENGTH" in reason) == (Status.FAILED, True)


def test_an_ollama_with_room_keeps_the_whole_history(model):
    converse(model, Ollama(32768, 3600, [*searches(9), "Done."]))

    assert (len(model.requests), len(model.requests[-1]["messages"])) == (10, 20)
