import json
import re
import threading

import pytest
from django.utils import translation
from django.utils.html import strip_tags

from assistant import preferences
from assistant.agent import conversations, endpoint
from assistant.models import Conversation, Recipe, Role, Status
from core import clock
from core.access.actors import acting_as
from core.models import AuditEntry, Worker
from core.phrases import UserError
from jobs.models import Job
from jobs.progress.board import Board
from tests.assistant.scripted import BACK, CHECK_IN, DEMO, OPEN, SUBMIT, Model, Raw, call, on
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

LIST = call("list_phones")


def test_a_request_becomes_a_job_that_runs_on_five_phones_with_no_further_model_call(console, fleet, model):
    for account in ("20001", "20002", "20003", "20004"):
        fleet.add(account)
    note = on("#note", "input_text", settings={"value": "早上好"})

    conversation = console.ask(OPEN, on("#open_profile"), BACK, note, CHECK_IN, SUBMIT)

    draft, asked = json.loads(conversation.draft), len(model.requests)
    assert draft["steps"] == [
        {"open_app": {"package": DEMO, "restart": True}},
        {
            "once": {
                "identity": [{"id": "account_id", "pattern": r"\d+"}],
                "verify": {"text": "Checked in today"},
                "steps": [
                    {"input_text": {"id": "note", "value": "早上好"}},
                    {"click_el": {"id": "checkin", "commit": True}},
                ],
            }
        },
    ]
    assert (conversation.status, Job.objects.count(), fleet.actions) == (Status.IDLE, 0, {"10001": 1})

    job = fleet.load(draft)

    assert [run.status for run in fleet.run(job)] == ["success"] * 5
    assert fleet.actions == dict.fromkeys(["10001", "20001", "20002", "20003", "20004"], 1)
    assert Board(job).complete
    assert len(model.requests) == asked
    assert sum(turn.input_tokens for turn in conversation.turns.all()) == 500 * asked
    assert sum("tool" in (entry.after or {}) for entry in AuditEntry.objects.filter(actor="admin")) == 6

    console.ask(request="帮我每天签到")

    assert "account_id" in model.requests[-1]["messages"][1]["content"]
    assert Recipe.objects.get().hits == 1


def test_only_the_latest_screen_is_sent_and_a_picture_only_to_a_model_that_sees(console, model):
    console.ask(OPEN, on("#open_profile"))
    assert json.dumps(model.requests[-1]).count("App: ") == 1
    assert "image_url" not in model.everything_sent

    preferences.SEES.set(True)
    console.say(call("look"))

    assert model.requests[-1]["messages"][-1]["content"][1]["image_url"]["url"].startswith(
        "data:image/jpeg;base64,/9j/"
    )


def test_malformed_calls_are_explained_and_of_parallel_ones_only_the_first_acts(console):
    broken = [{"name": "perform", "arguments": '{"type": '}, {"name": "look", "arguments": "[]"}, call("fly")]
    tap = call("perform", type="click_el", settings={"id": "checkin"})

    conversation = console.ask(*broken, [OPEN, tap, LIST], call("perform", type="click_el", element=99))

    expected = [
        "not JSON",
        "arguments are wrong",
        "no tool “fly”",
        "Done.",
        "one call at a time",
        '"one"',
        "element 99",
    ]
    assert [word in text for word, text in zip(expected, console.results, strict=True)] == [True] * 7
    assert (conversation.status, console.fleet.actions) == (Status.IDLE, {})


def test_it_stops_at_its_limits_and_goes_on_when_asked(console, model):
    different = [call("list_jobs", search=str(number)) for number in range(9)]
    preferences.MAX_STEPS.set(3)
    assert "3 steps" in str(console.ask(*different).reason)
    assert len(model.requests) == 3

    preferences.MAX_TOKENS.set(1000)
    assert "1000 tokens" in str(console.say(*different).reason)
    assert len(model.requests) == 5


def test_a_model_that_goes_in_circles_is_told_so_and_then_stopped(console, model):
    conversation = console.ask(*[LIST, call("list_jobs")] * 20)

    assert "done this before" in console.results[4]
    assert (conversation.status, len(model.requests)) == (Status.STOPPED, 9)


def test_a_full_context_is_cut_down_to_the_request_and_the_latest_turns(console, model):
    full = Raw(400, {"error": {"message": "This model's maximum context length is 4096 tokens."}})

    conversation = console.ask(OPEN, LIST, call("list_jobs"), call("list_runs"), full, full, "Done")

    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert (conversation.status, roles) == (Status.IDLE, ["system", "user", "assistant", "tool"])
    assert "open_app" in model.requests[-1]["messages"][1]["content"]
    assert "too small" in str(console.say(*[full] * 9).reason)


def test_stop_works_while_the_model_thinks_and_frees_the_phone(console, model):
    release = threading.Event()
    conversation = console.start(lambda request: release.wait(60) and OPEN)
    wait_until(lambda: model.requests, "the request")
    console.phone.device.refresh_from_db()
    assert console.phone.device.reserved_by == "admin"
    with acting_as(console.actor), pytest.raises(UserError, match="Another conversation"):
        conversations.start("Too", console.phone.device)

    conversations.stop(conversation)

    assert console.settle().status == Status.STOPPED
    release.set()
    console.phone.device.refresh_from_db()
    assert not console.phone.device.reservation
    assert not conversation.steps.exists()


def test_a_call_whose_worker_died_is_not_performed_again(console, model):
    now = clock.now()
    dead = Worker.objects.create(host="x", pid=1, process_created=0, started_at=now, heartbeat_at=now, lost_at=now)
    with acting_as(console.actor):
        console.conversation = conversation = conversations.create("Check in", device=console.phone.device)
    conversation.turns.create(role=Role.USER, text="Check in")
    conversation.turns.create(role=Role.ASSISTANT, calls=[{"id": "a", **OPEN}])
    Conversation.objects.update(status=Status.RUNNING, worker=dead)

    assert console.settle().status == Status.FAILED
    assert console.say().status == Status.IDLE
    assert "may or may not have happened" in model.everything_sent
    assert not conversation.steps.exists()


def test_a_429_is_waited_out(model):
    model.script = [Raw(429, {"error": {}}, {"Retry-After": "0.01"})] * 2 + ["Hello"]

    assert endpoint.Endpoint.from_settings().ask([], []).text == "Hello"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Raw(401, {"error": {"message": "Bad key"}}), "answered 401.*Bad key"),
        (Raw(429, {"error": {"message": "Too many tokens a minute"}}), "answered 429"),
        (Raw(200, "<html>Welcome</html>"), "end in /v1"),
        (Raw(200, {"choices": []}), "end in /v1"),
        ("I can't use tools.", "did not call a tool"),
    ],
)
def test_the_test_button_says_what_is_wrong(model, reply, words):
    model.script = [reply]

    with pytest.raises(UserError, match=words) as raised:
        endpoint.test()

    assert not isinstance(raised.value, endpoint.ContextFull)


def test_a_silent_or_absent_server_is_reported(model):
    release = threading.Event()
    model.script = [lambda request: release.wait(60) and "Late"]
    impatient = endpoint.Endpoint(model.url, "scripted", "", seconds=0.05, reply_tokens=100, retries=0)

    with pytest.raises(UserError, match="did not answer in"):
        impatient.ask([], [])
    release.set()
    model.close()
    with pytest.raises(UserError, match="could not be reached"):
        endpoint.test()


def test_only_the_key_of_the_settings_is_sent_and_a_refusal_does_not_keep_it(console, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    console.ask()
    preferences.API_KEY.set("sk-our-own-key")

    conversation = console.say(Raw(401, {"error": {"message": "Wrong key: sk-our-own-key"}}))

    assert model.keys == ["Bearer none", "Bearer sk-our-own-key"]
    assert "Wrong key: ***" in str(conversation.reason)


@pytest.mark.slow
def test_with_no_model_the_page_says_how_to_set_one(admin_client):
    page = admin_client.post("/admin/assistant/conversation/", {"text": "Check in"})

    assert "No model is set" in page.text
    assert not Conversation.objects.exists()


def test_the_task_set_goes_by_the_phone_and_not_by_what_the_model_says(console, model):
    from assistant.agent import scoring

    model.script = ["I have checked in.", OPEN, CHECK_IN, SUBMIT]

    assert [scoring.attempt(console.phone.device, scoring.TASKS[-1])["passed"] for _ in range(2)] == [False, True]


def completion(finish_reason="stop", **message):
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


def test_a_reply_is_limited_by_whichever_key_the_server_takes(model, monkeypatch):
    monkeypatch.setattr(endpoint, "_refuses_max_tokens", set())
    why = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    model.script = ["One", Raw(400, {"error": {"message": why}}), "Two", "Three"]

    assert [endpoint.Endpoint.from_settings().ask([], []).text for _ in range(3)] == ["One", "Two", "Three"]

    limits = [{key: value for key, value in each.items() if "tokens" in key} for each in model.requests]
    assert limits == [{"max_tokens": 4000}] * 2 + [{"max_completion_tokens": 4000}] * 2


def test_a_reply_that_was_cut_short_performs_nothing_and_leaves_a_history_that_servers_take(console, model):
    conversation = console.ask(completion("length", tool_calls=[{"id": "a", "function": OPEN}]))

    assert (conversation.status, conversation.steps.count()) == (Status.FAILED, 0)
    assert "cut short" in str(conversation.reason)
    console.say()
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]


def test_a_calls_signature_goes_back_with_it(console, model):
    signed = {"extra_content": {"google": {"thought_signature": "abc"}}}

    console.ask(completion(tool_calls=[{"id": "a", "function": LIST, **signed}]))

    assert model.requests[-1]["messages"][2]["tool_calls"][0]["extra_content"] == signed["extra_content"]


def test_nothing_follows_a_redirect_to_another_server(model):
    other = Model()
    model.script = [Raw(307, "", {"Location": f"{other.url}/chat/completions"})]

    with pytest.raises(UserError, match="redirects to"):
        endpoint.test()

    other.close()
    assert other.requests == []


def test_the_console_tells_each_call_in_the_readers_language(console, admin_client):
    bad_draft = call("submit_draft", name="x", steps=[{"click_el": {"txt": "x"}}])
    conversation = console.ask(OPEN, call("perform", type="click_el", element=99), LIST, bad_draft)

    with translation.override("en"):  # The request leaves its own language active.
        page = admin_client.get(conversation.get_absolute_url(), headers={"Accept-Language": "zh-hans"})

    lines = [strip_tags(line) for line in re.findall("<summary>(.*?)</summary>", page.text)]
    assert len(lines) == 4
    assert set(re.findall("[A-Za-z.]{3,}", " ".join(lines))) == {DEMO, "txt", "text"}
