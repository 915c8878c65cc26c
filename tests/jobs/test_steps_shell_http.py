import json
import shutil
import subprocess
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.access.actors import Actor, Forbidden, acting_as
from core.models import Route
from core.secrets import vault
from jobs.scheduling import queueing
from jobs.steps.shell import script
from simulator import faults
from tests.support.fleet import load
from tests.support.ports import free_port
from tests.support.waiting import wait_until

AWKWARD = "a'b\"c $(touch /sdcard/x) `id`; \\ &d=1#/ 中"
SET = f"- set_var: {{as: v, value: {json.dumps(AWKWARD, ensure_ascii=False)}}}\n"


def test_a_value_reaches_the_phones_shell_as_text(stage):
    stage.succeed(SET + "- shell: {command: 'echo ${v}', as: out}\n- set_clipboard: ${out}")

    assert stage.phone.clipboard == AWKWARD
    assert "touch" not in [command[0] for command in stage.phone.commands]


@pytest.mark.skipif(not shutil.which("sh"), reason="there is no POSIX shell")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text("a '\"\\$`(){};*\n!#", max_size=12))
def test_a_value_is_one_word_to_a_real_shell_inside_any_quotes(value):
    line = script("""printf '%s|' ${v} "<${v}>" '<${v}>' \\'${v} '\\'${v}""", lambda name: value)

    output = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=True).stdout

    assert output == f"{value}|<{value}>|<{value}>|'{value}|\\{value}|"


def test_a_command_fails_by_its_exit_code_and_is_never_sent_twice(stage):
    assert "exited with 1" in stage.fail("[shell: {command: 'false', check: false}, shell: 'false']")
    assert stage.last.failed_step == "2"

    stage.phone.on_next(lambda request: "touch" in str(request.params), faults.LOSE_REPLY)
    stage.fail("- retry: {steps: [once: {identity: a, steps: [shell: touch /sdcard/a]}]}")
    assert (stage.phone.commands.count(["touch", "/sdcard/a"]), stage.ledger) == (1, {"a": "in_doubt"})


def test_values_reach_a_url_a_header_and_a_body_as_text(stage, web):
    vault.store("hook", f"{web.url}/hook?key=abcd1234")

    stage.succeed(
        SET
        + f"""- http:
    url: "{web.url}/${{v}}?q=${{v}}"
    headers: {{X-Value: "${{v}}"}}
    json: '{{"n": 1, "v": ["${{v}}"]}}'
    as: reply
    field: data.items.0.text
    status_as: status
- http: {{url: "${{secret.hook}}", form: {{v: "${{v}}"}}}}
- set_clipboard: ${{status}} ${{reply}}
"""
    )

    first, second = web.requests
    assert (first.command, first.path.count("/")) == ("POST", 1)
    assert parse_qs(urlsplit(first.path).query) == {"q": [AWKWARD]}
    assert first.headers["X-Value"].encode("latin-1").decode() == AWKWARD
    assert json.loads(first.body) == {"n": 1, "v": [AWKWARD]}
    assert (second.path, parse_qs(second.body.decode())) == ("/hook?key=abcd1234", {"v": [AWKWARD]})
    assert stage.phone.clipboard == "200 你好"
    assert "abcd1234" not in str(stage.log)


def test_a_line_break_in_a_header_is_refused_before_sending(stage, web):
    assert "line break" in stage.fail(f'- http: {{url: "{web.url}", headers: {{A: "b\\r\\nC: d"}}}}')
    assert web.requests == []


def trickle(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
    while True:
        request.wfile.write(b"x")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("answer", "state", "cause"),
    [
        (lambda request: request.reply(204), "done", ""),
        (lambda request: None, "in_doubt", "may or may not"),
        (trickle, "in_doubt", "may or may not"),
        (lambda request: request.reply(500), "in_doubt", "status 500"),
        (lambda request: request.reply(307, Location="/again"), "in_doubt", "status 307"),
        (lambda request: request.reply(200, b"x" * 1_100_000), "in_doubt", "larger than 1 MB"),
    ],
)
def test_a_request_that_is_the_commit_is_sent_at_most_once(stage, web, answer, state, cause):
    web.answer = answer
    request = f"http: {{url: '{web.url}', as: reply, timeout: {1 if answer is trickle else 30}}}"
    steps = f"- retry: {{delay: 0, steps: [once: {{identity: a, steps: [{request}]}}]}}"

    assert cause in str(stage.run(steps).reason)
    stage.run(steps)

    assert (len(web.requests), stage.ledger) == (1, {"a": state})


def test_a_request_that_never_left_leaves_the_identity_due(stage):
    reason = stage.fail(f"- once: {{identity: a, steps: [http: 'http://127.0.0.1:{free_port()}']}}")

    assert "Nothing was sent" in reason
    assert stage.ledger == {"a": "open"}


def test_stop_works_while_a_request_waits(stage, web):
    released = threading.Event()
    web.answer = lambda request: released.wait(60)
    job = load({"name": "Slow", "steps": [{"http": {"url": web.url, "timeout": 60}}]})
    queueing.run_now(job)
    wait_until(lambda: web.requests, "the request")

    queueing.stop(job)
    stage.fleet.settle(job)
    released.set()

    assert job.runs.get().status == "stopped"


JOB = """
name: Guarded
parameters: {path: /sdcard}
steps:
  - set_var: {as: first, value: one}
  - set_var: {as: second, value: "${first}"}
  - wait: 1
  - shell: ls ${path} ${second}
  - group: {enabled: false, steps: [http: "https://example.com/a"]}
"""
EDITOR = Actor("editor", Route.PANEL, has_perm=lambda permission: not permission.startswith("jobs.use_"))


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ls ", "rm "),
        ("value: one", "value: two"),
        ("/sdcard", "/data"),
        ("enabled: false", "enabled: true"),
        ("- wait: 1", "- shell: ls ${path} ${second}"),
        ("- wait: 1", "- read_clipboard: second"),
        ("name: Guarded", "name: Copy"),
        ("name: Guarded", "name: Guarded\nfinally: [shell: id]"),
    ],
)
def test_new_or_changed_shell_and_http_steps_and_what_feeds_them_need_a_permission(old, new):
    load(JOB)

    with acting_as(EDITOR), pytest.raises(Forbidden, match=r"jobs\.use_"):
        load(JOB.replace(old, new))


@pytest.mark.django_db
def test_the_rest_of_such_a_job_can_be_edited_without_it():
    load(JOB)

    with acting_as(EDITOR):
        assert load(JOB.replace("- wait: 1", "- wait: 2\n  - swipe: up")).published.number == 2
