import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autocontrol.legacy_import.steps import TO_DO, Outline, is_valid, quoted

BUTTON = {"selector_type": "text", "selector_value": "签到"}
CLICK = {"type": "click_el", "params": BUTTON}
MARK = {"type": "mark_done"}


def converted(*old):
    outline = Outline(list(old))
    return outline.steps(), "\n".join(map(str, outline.to_dos))


def check(*otherwise, then=()):
    return {"type": "if_el", "selector_type": "dedup", "ident_value": "", "then": [*then], "else": [*otherwise]}


@pytest.mark.parametrize(
    ("kind", "params", "ours"),
    [
        ("click_el", BUTTON | {"timeout": "5"}, {"click_el": {"text": "签到", "timeout": 5}}),
        ("click_el", {"selector_type": "resource-id", "selector_value": "a:id/b"}, {"click_el": {"id": "a:id/b"}}),
        ("click_el", {"selector_value": " //*[@text='a'] "}, {"click_el": {"xpath": "//*[@text='a']"}}),
        ("click_el", {"xpath": "(//a)[2]", "probability": 30}, {"click_el": {"probability": 0.3, "xpath": "(//a)[2]"}}),
        ("click_el", {"text": "OK", "probability": 1, "jitter": 0}, {"click_el": {"text": "OK"}}),
        ("click_el", BUTTON | {"enabled": False}, {"click_el": {"enabled": False, "text": "签到"}}),
        ("wait_el", {"selector_type": "description", "selector_value": ["a", "b"]}, {"wait_el": {"desc": ["a", "b"]}}),
        ("wait", {"seconds": 600}, {"wait": {"seconds": 600}}),
        ("wait", {"duration_ms": 1500}, {"wait": {"seconds": 1.5}}),
        ("wait", {"ms": 500}, {"wait": {"seconds": 0.5}}),
        ("wait", {"min": 1, "max": 3}, {"wait": {"seconds": 1, "up_to": 3}}),
        ("click", {"x": 540, "y": 90}, {"tap": {"at": "540, 90"}}),
        ("swipe", {"direction": "UP"}, {"swipe": {"direction": "up"}}),
        ("input_text", {"text": "你好"}, {"type_text": {"value": "你好"}}),
        ("input_text", BUTTON | {"text": "你好"}, {"input_text": {"text": "签到", "value": "你好"}}),
        ("open_app", {"package": "com.example.demo"}, {"open_app": {"package": "com.example.demo"}}),
        ("back", {"label": "返回"}, {"press_key": {"label": "返回", "key": "back"}}),
        ("loop", {"count": 3, "children": [CLICK]}, {"loop": {"times": 3, "steps": [{"click_el": {"text": "签到"}}]}}),
        ("if_el", BUTTON | {"else": [CLICK]}, {"if_el": {"text": "签到", "else": [{"click_el": {"text": "签到"}}]}}),
    ],
)
def test_a_clear_step_is_converted(kind, params, ours):
    assert converted({"id": "s1", "type": kind, "params": params}) == ([ours], "")


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("click_el", {"selector_value": "签到"}),
        ("click_el", {"selector_type": "ocr", "selector_value": "签到"}),
        ("click_el", {"selector_type": "text", "selector_value": "{name}"}),
        ("click_el", {"selector_type": "xpath", "selector_value": "//*["}),
        ("click_el", BUTTON | {"probability": 150}),
        ("if_el", {"selector_type": "text", "selector_value": "a|b", "then": [CLICK]}),
        ("wait", {"duration": 2000}),
        ("wait", {"min": 2}),
        ("wait", {"seconds": 1, "sec": 2}),
        ("click", {"x": 50, "y": 50}),
        ("input_text", {"text": "a", "clear_first": False}),
        ("loop", {"mode": "time", "count": 3, "children": [CLICK]}),
        ("mark_done", {}),
        ("keep_screen", {}),
    ],
)
def test_an_unclear_step_is_left_to_do_with_its_settings(kind, params):
    (first, *inside), to_dos = converted({"type": kind, "params": params})

    assert to_dos == f"Step 1 ({kind}) was not mapped."
    assert all(quoted(value) in first["end"]["message"] for value in params.values() if value != [CLICK])
    assert ("click_el" in quoted(inside)) == ([CLICK] in params.values())


def test_a_setting_that_is_not_known_is_left_to_do_beside_its_step():
    (to_do, step), _ = converted({"type": "click_el", "params": BUTTON | {"retries": 3}})

    assert (to_do["end"]["message"].endswith('{"retries": 3}'), step) == (True, {"click_el": {"text": "签到"}})


def test_a_probability_of_1_is_one_percent_beside_other_percentages():
    steps, _ = converted(*({"type": "back", "probability": chance} for chance in (1, 100)))

    assert [step["press_key"].get("probability") for step in steps] == [0.01, None]


@pytest.mark.parametrize(
    "old",
    [
        [check(CLICK, MARK)],
        [check(CLICK)],
        [check(CLICK), MARK],
        [check(then=[{"type": "end"}]), CLICK, MARK],
    ],
)
def test_the_only_action_before_the_mark_is_the_commit_step(old):
    (block,), to_dos = converted(*old)

    assert (block["if_el"]["else"], to_dos) == ([{"click_el": {"text": "签到", "commit": True}}, {"mark_done": {}}], "")


@pytest.mark.parametrize(
    ("old", "to_do"),
    [
        ([check(CLICK, CLICK, MARK)], "Move “commit: true”"),
        ([check(CLICK, {"type": "comment"}, MARK)], "Move “commit: true”"),
        ([check({"type": "loop", "count": 2, "children": [CLICK]}, MARK)], "Put the action"),
        ([check(CLICK, {"type": "if_el", **BUTTON, "else": [MARK]})], "only in some cases"),
        ([check(CLICK, MARK), check(CLICK, MARK)], "shared their marks"),
    ],
)
def test_a_block_that_could_act_otherwise_than_before_is_left_to_do(old, to_do):
    assert to_do in converted(*old)[1]


KEYS = ["selector_type", "selector_value", "ident_value", "text", "x", "y", "max", "count", "probability", "enabled"]
KINDS = ["click_el", "if_el", "wait", "loop", "group", "mark_done", "end", "click", "back", "input_text", "other"]
VALUES = st.sampled_from(["dedup", "xpath", "text", "//a", "${", "", 0, 1, 3.5, 700, True, None, ["a", 1], {"a": 1}])
FIELDS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4)
OLD_STEPS = st.recursive(
    st.lists(
        st.builds(lambda kind, params: {"type": kind, "params": params}, st.sampled_from(KINDS), FIELDS), max_size=3
    ),
    lambda inner: st.lists(
        st.builds(lambda then, otherwise: check(*otherwise, then=then), inner, inner)
        | st.builds(lambda kind, steps: {"type": kind, "count": 2, "children": steps}, st.sampled_from(KINDS), inner),
        max_size=2,
    ),
    max_leaves=5,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(OLD_STEPS)
def test_any_steps_convert_to_valid_ones_that_fail_at_once_if_unfinished(old):
    outline = Outline(old)

    steps = outline.held_back(outline.steps())

    assert is_valid(steps=steps)
    assert (steps[0].get("end", {}).get("label") == TO_DO) == bool(outline.to_dos)
