import base64
import io
import json
import re
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from devices.screen.dump import Element, Screen
from devices.screen.selectors import Selector
from jobs.maestro import flows, patterns
from jobs.management import files
from jobs.models import Job
from jobs.spec import document
from tests.jobs.test_commands import as_json, command

pytestmark = pytest.mark.usefixtures("db")
SAMPLES = Path(__file__).resolve().parents[2].parent / "shared/samples/maestro"
HEADER = "appId: com.example.demo\n---\n"


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return written


def convert(commands, **options):
    job, warnings = flows.convert(document.read_all(HEADER + commands), Path("flow.yaml"), **options)
    return job.data, [str(warning) for warning in warnings]


def refusal(*words):
    with pytest.raises(CommandError) as error:
        command("job", *words)
    return str(error.value)


def test_a_flow_with_a_sub_flow_and_env_runs_on_the_simulated_phone(fleet, write):
    phone = fleet.add("10001", "10002")
    write(
        "parts/switch.yaml",
        HEADER + "- tapOn: switch ACCOUNT\n- tapOn: {id: 'account_r.w', text: '${WHO}'}\n- assertVisible: 'ID: ${WHO}'",
    )
    flow = write(
        "check in.yaml",
        """appId: com.example.demo
env: {NOTE: '${NOTE || "unused"}'}
onFlowComplete: [stopApp]
---
- launchApp
- runFlow: {file: parts/switch.yaml, env: {WHO: "10002"}}
- copyTextFrom: {id: account_id}
- tapOn: {id: "com.example.demo:id/note"}
- inputText: ${NOTE}xx
- eraseText: 2
- pasteText
- hideKeyboard
- runFlow: {when: {visible: Not checked.*}, commands: [tapOn: Check in]}
- runFlow: {when: {platform: iOS}, commands: [tapOn: Check in]}
- assertNotVisible: Not checked in yet
- tapOn: Feed
- scrollUntilVisible: {element: Post 30, timeout: 1, optional: true}
- scrollUntilVisible: {element: Post 9}
- retry: {commands: [back]}
- extendedWaitUntil: {visible: Nothing, timeout: 10, optional: true}
- assertVisible: {text: Settings, rightOf: Feed}
""",
    )
    command("job", "load", flow, "--env", "NOTE=早上好 ")

    (run,) = fleet.run(Job.objects.get(name="check in"))

    assert (run.status, str(run.reason)) == ("success", "")
    assert [(each.account, each.note) for each in fleet.world.checkins] == [("10002", "早上好 ID: 10002")]
    assert phone.events[-1].kind == "stop"


@pytest.mark.parametrize(
    ("pattern", "label", "matches"),
    [
        ("Log", "Login", False),
        ("login", "LOGIN", True),
        ("Price (USD)", "Price (USD)", True),
        ("Price (USD)", "price usd", True),
        ("Price (USD)", "price (usd)", False),
        ("a (b", "A (B", True),
        ("Hi {e}", "hi {E}", True),
        ("Tab 1 of 2", "Tab 1\nof 2", True),
        ("a.*z", "a\nz", True),
        ("a$\n^b", "a\nb", True),
        (r"\w+", "你好", False),
        (r"[\d,]+", "1,024", True),
        (r"[\D]", "１", True),
        (r"\p{Alpha}\p{IsHan}", "a好", True),
        (r"\Q1+1\E=\x{32}", "1+1=2", True),
        ("[a-z&&[^b]]", "b", False),
        ("[a-z&&[^b]]", "c", True),
        (r"(?<x>a)\k<x>", "aa", True),
    ],
)
def test_text_matches_as_in_maestro(pattern, label, matches):
    selector = Selector(label_matches=patterns.for_text(pattern))

    assert [Element(**{key: label}).fits(selector) for key in ("text", "desc", "hint")] == [matches] * 3


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab \\[](){}|*+?.^$&-1dQx好", min_size=1, max_size=8).filter(lambda text: "${" not in text))
def test_any_label_finds_itself(label):
    assert Element(text=label).fits(Selector(label_matches=patterns.for_text(label)))


def test_a_tap_prefers_the_clickable_match_and_an_id_is_whole_or_short():
    node = '<node text="Login" resource-id="app:id/{}" clickable="{}" bounds="[0,0][9,9]"/>'
    screen = Screen.parse(f"<hierarchy>{node.format('title', 'false')}{node.format('go', 'true')}</hierarchy>")

    def tapped(selector):
        step = convert(f"- tapOn: {selector}")[0]["steps"][0]["click_el"]
        found = screen.find(Selector(**{key: value for key, value in step.items() if key != "timeout"}))
        return found and found.short_id

    assert [tapped(each) for each in ("login", "{id: TITLE}", "{id: 'app:id/g.'}", "{id: tit}")] == [
        *("go", "title", "go", None)
    ]


def test_what_is_unsupported_is_refused_by_file_and_line_until_it_is_skipped(write):
    write("parts/sub.yaml", HEADER + "- back\n- runScript: a.js\n- runFlow: ../flow.yaml")
    commands = "- runFlow: parts/sub.yaml\n- tapOn: {text: a, width: 5}\n- inputText: ${1 + 1}\n- runFlow: gone.yaml\n"
    flow = write("flow.yaml", HEADER + commands + "- pressKey: Dance\n- inputText: ${WHO}\n" + "- travel\n" * 25)
    expected = [*(("flow.yaml", str(line)) for line in range(4, 34)), ("parts/sub.yaml", "4"), ("parts/sub.yaml", "5")]

    assert re.findall(r"(\S+), line (\d+)", refusal("load", flow)) == expected
    assert not Job.objects.exists()
    warnings = as_json("job", "load", flow, "--skip-unsupported")["warnings"]
    assert re.findall(r"(\S+), line (\d+)", "\n".join(warnings)) == expected
    assert "parts/sub.yaml, line 4, runScript" in Job.objects.get().spec.description


def test_clearing_state_warns_that_accounts_are_signed_out():
    job, warnings = convert("- launchApp: {clearState: true}\n- clearState")

    assert [warning.split(",")[1] for warning in warnings if "signs out" in warning] == [" line 3", " line 4"]
    assert [next(iter(step)) for step in job["steps"]] == ["clear_app", "open_app", "wait_still", "clear_app"]


def test_a_flow_never_replaces_a_job_that_only_has_its_name(write):
    command("job", "load", write("job.yaml", "name: login\nsteps: [screen_off]"))

    assert "Another job has this name" in refusal("load", write("login.yaml", HEADER + "- back"))


def test_sub_flows_that_multiply_are_refused(write, monkeypatch):
    monkeypatch.setattr(flows, "MAX_STEPS", 200)
    for level in range(9):
        write(f"{level}.yaml", HEADER + f"- runFlow: {level + 1}.yaml\n" * 9)

    assert "at most 200 commands" in refusal("check", write("9.yaml", HEADER + "- back").with_name("0.yaml"))


def test_the_panel_asks_about_what_is_unsupported_and_shows_the_job_before_saving(admin_client):
    url, text = reverse("admin:jobs_job_add"), HEADER + "- clearState\n- runFlow: other.yaml"

    def send(text, **fields):
        return admin_client.post(url, {"file": SimpleUploadedFile("wipe.yaml", text.encode("utf-16")), **fields}).json()

    asked = send(text, verb="read")["question"]
    shown = send(text, verb="read", **asked["fields"])

    assert "wipe.yaml, line 4" in asked["text"]
    assert "signs out" in shown["converted"] and not Job.objects.exists()
    send(shown["text"], verb="save")
    assert Job.objects.get().name == "wipe"


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples/maestro is absent")
def test_each_public_sample_loads_or_names_exactly_what_is_unsupported():
    found = {}
    for path in sorted(SAMPLES.rglob("*.yaml")):
        warnings = as_json("job", "load", path, "--skip-unsupported")["warnings"]
        found[path.stem] = [int(re.search(r"line (\d+)", each)[1]) for each in warnings if "Left out" in each]

    assert len(found) == 13
    assert {name: lines for name, lines in found.items() if lines} == {
        "repeat": [16, 17, 21],
        "scrollUntilVisible": [19, 24, 25],
        "skip_all_onboarding": [3, 20, 22, 26],
        "open_multiple_tabs": [3, 20, 22, 26, 20, 32, 43],
        "02_catalog_navigation": [7],
        "android-advanced-flow": [13, 14, 15],
    }


@pytest.mark.parametrize("roster", ["roster:", 'roster: ""', "roster: []"])
def test_a_roster_that_lists_nobody_is_refused(write, roster):
    assert "line 2, roster" in refusal("load", write("job.yaml", f"name: a\n{roster}\nsteps: [screen_off]"))


def test_a_picture_beside_the_job_file_goes_into_the_job(write, tmp_path, settings):
    Image.effect_noise((20, 20), 50).save(picture := io.BytesIO(), "PNG")
    (tmp_path / "按钮.png").write_bytes(picture.getvalue())
    steps = [{"click_el": {"id": "a", "fallbacks": [{"image": "按钮.png"}, {"image": "stored.png"}]}}]
    path = write("job.json", json.dumps({"name": "a", "parameters": {"image": "按钮.png"}, "steps": steps}))

    job = files.read_document(path).data

    inline = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    assert job["steps"][0]["click_el"]["fallbacks"] == [{"image": inline}, {"image": "stored.png"}]
    assert job["parameters"] == {"image": "按钮.png"}
    (tmp_path / "按钮.png").write_bytes(bytes(2 * 1024**2))
    assert "按钮.png doesn't fit" in refusal("check", path)
    for backend in ("django.core.files.storage.FileSystemStorage", "core.db.file_storage.DatabaseStorage"):
        settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": backend}}
        assert (f"move it to {settings.MEDIA_ROOT}" in refusal("check", path)) == ("FileSystem" in backend)


def test_a_password_is_warned_of_unless_it_is_a_stored_secret():
    typed = "- inputText: ${PASSWORD}"

    (warning,) = convert(typed, env={"PASSWORD": "made-up"})[1]
    job, warnings = convert(typed, env={"PASSWORD": "${secret.pw}"})

    assert "secret" in warning
    assert "made-up" not in warning
    assert (job["steps"], job.get("parameters"), warnings) == ([{"type_text": {"value": "${secret.pw}"}}], None, [])


def test_a_permission_that_the_app_does_not_declare_is_passed_over(fleet):
    fleet.add()

    (run,) = fleet.run(fleet.load(convert("- launchApp: {permissions: {location: allow}}")[0]))

    assert run.status == "success", str(run.reason)


def test_passwords_in_any_env_become_secrets_and_labels_do_not():
    def typed(name, value):
        return f"- runFlow: {{env: {{{name}: {value}}}, commands: [{{inputText: '${{{name}}}'}}]}}\n"

    commands = "- inputText: ${PASSWORD} ${PASSWORD_LABEL}\n" + typed("PIN", "made-up-2") + typed("PIN", "made-up-3")
    env, stored, again = {"PASSWORD": "made-${up}", "PASSWORD_LABEL": "Password", "TOKEN": "not used"}, {}, {}

    job, warnings = convert(commands, env=env, store_secret=stored.__setitem__)

    assert list(stored.values()) == ["made-${up}", "made-up-2", "made-up-3"]
    assert all(f"${{secret.{name}}}" in str(job) and name in str(warnings) for name in stored)
    assert "made-" not in str(job) + str(warnings)
    assert job["parameters"] == {"PASSWORD_LABEL": "Password"}
    assert convert(commands, env=env, store_secret=again.__setitem__)[0] == job


def test_clear_keychain_is_passed_over():
    assert convert("- clearKeychain\n- back") == convert("- back")
