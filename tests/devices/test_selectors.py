import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pydantic import ValidationError

from core import placeholders
from devices.screen.dump import Element, Screen
from devices.screen.selectors import BadSelector, Selector

AWKWARD = st.text("ab'\"\\.*+?()[]{}|^$&- #\n中😀", max_size=8)


class Click(Selector):
    commit: bool = False
    label: str = ""


def screen_of(*texts):
    root = etree.Element("hierarchy")
    for text in texts:
        etree.SubElement(root, "node", text=text, bounds="[0,0][9,9]")
    return Screen.parse(etree.tostring(root, encoding="unicode"))


def test_placeholders_take_dots_and_chinese_and_can_be_escaped():
    text = "${row.姓名} $${literal} ${a} $a ${ not one}"

    assert placeholders.names(text) == {"row.姓名", "a"}
    assert placeholders.fill(text, str.upper) == "ROW.姓名 ${literal} A $a ${ not one}"


def test_a_value_is_not_searched_for_more_placeholders():
    assert placeholders.fill("${a}", {"a": r"${b}\1"}.get) == r"${b}\1"


def test_values_from_a_job_file_are_coerced_and_texts_stay_text():
    selector = Selector.model_validate({"class": "Button", "text": ["007", 8], "index": "2", "is_checked": "true"})

    assert (selector.class_name, selector.text, selector.index, selector.is_checked) == (
        "Button",
        ("007", "8"),
        2,
        True,
    )


def test_a_selector_survives_being_stored():
    data = {"class": "Button", "text": ["a", "b"], "below": {"id": "x"}, "fallbacks": [{"xpath": "//a"}], "index": -1}

    assert Selector.model_validate(data).model_dump(mode="json", exclude_defaults=True) == data


def test_the_schema_names_the_keys_of_the_job_file():
    assert {"class", "below", "fallbacks"} <= set(Click.model_json_schema()["properties"])


@pytest.mark.parametrize(
    ("data", "place", "cause"),
    [
        ({"text_matches": "("}, ("text_matches",), "regular expression"),
        ({"label_matches": ["ok", "${a}["]}, ("label_matches",), "regular expression"),
        ({"text_matches": "((a{1000}){1000}){1000}"}, ("text_matches",), "repeats"),
        ({"xpath": "//a["}, ("xpath",), "XPath"),
        ({"xpath": "//*[nonsense()]"}, ("xpath",), "XPath"),
        ({"xpath": "count(//a)"}, ("xpath",), "must select elements"),
        ({"index": "first"}, ("index",), "whole number"),
        ({"text": []}, ("text",), "list of texts"),
        ({"text": {"a": "b"}}, ("text",), "list of texts"),
        ({"text": "x" * 5001}, ("text",), "at most"),
        ({"below": {}}, ("below",), "which element"),
        ({"fallbacks": [{"txt": "a"}]}, ("fallbacks", 0, "txt"), "Extra"),
    ],
)
def test_a_mistake_is_one_error_at_its_field(data, place, cause):
    with pytest.raises(ValidationError) as caught:
        Selector.model_validate(data)

    [error] = caught.value.errors()
    assert error["loc"] == place
    assert cause in error["msg"]


def test_nesting_has_a_limit():
    data = {"id": "x"}
    for _ in range(8):
        data = {"inside": data}

    with pytest.raises(ValidationError, match="at most 8 deep"):
        Selector.model_validate(data)


def test_a_steps_own_keys_are_not_part_of_its_selector():
    click = Click(id="${a}", label="${b}", commit=True)

    assert click.variables() == {"a"}
    assert click.fill(lambda name: "x") == Click(id="x", label="${b}", commit=True)
    assert str(click) == "id=${a}"
    assert Click(commit=True, index=1).is_empty


def test_variables_are_found_and_filled_at_any_depth():
    selector = Selector(index="${n}", below={"text": ["${a}"]}, fallbacks=[{"xpath": "(//*[@text=${a}])[${n}]"}])

    assert selector.variables() == {"a", "n"}
    assert selector.fill({"a": "x", "n": "2"}.get) == Selector(
        index=2, below={"text": ["x"]}, fallbacks=[{"xpath": "(//*[@text='x'])[2]"}]
    )


def test_a_position_that_is_not_a_number_is_refused_when_filled():
    with pytest.raises(BadSelector, match="whole number"):
        Selector(xpath="//a[${n}]").fill(lambda name: "1 or 1")


@pytest.mark.parametrize(
    "data",
    [
        {"text_matches": "<${v}>"},
        {"label_matches": "(?x) < ${v} >"},
        {"xpath": "//*[@text='<${v}>']"},
        {"xpath": '//*[@text="<${v}>"]'},
        {"xpath": "//*[@text=concat('<', ${v}, '>')]"},
    ],
)
@given(value=AWKWARD, other=AWKWARD)
def test_a_value_stays_text_inside_a_pattern(data, value, other):
    found = screen_of(f"<{value}>", f"<{other}>").find_all(Selector(**data).fill(lambda name: value))

    assert {element.text for element in found} == {f"<{value}>"}


def test_a_runaway_regular_expression_is_stopped(monkeypatch):
    monkeypatch.setattr("devices.screen.selectors.REGEX_SECONDS", 0.02)

    with pytest.raises(BadSelector, match="too long"):
        Element(text="a" * 200 + "!").fits(Selector(text_matches="(a|aa)+"))


def test_the_short_form_is_one_line():
    selector = Selector(text=["Check\nin", "签到"], class_name="Button", below={"id": "x"}, fallbacks=[{"desc": "Go"}])

    assert str(selector) == 'text="Check in"|签到 class=Button below=(id=x) || desc=Go'
