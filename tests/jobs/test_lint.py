import pytest

from jobs.spec import document, lint
from jobs.spec.errors import InvalidJob
from jobs.spec.job import JobSpec
from jobs.spec.parsing import parse

ONCE = {"once": {"steps": [{"click_el": {"id": "checkin"}}]}}
EACH_ITEM = {
    "for_each_item": {"list": "Posts", "as": "post", "steps": [{"once": ONCE["once"] | {"identity": "${post}"}}]}
}


def said(check, *steps, **settings):
    spec = JobSpec.model_validate({"name": "J", "steps": list(steps), **settings})
    return " ".join(str(fault) for fault in check(spec))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("${secret.pw_${a}}", "“${secret.pw_${a}}” has one variable inside another"),
        ("${ a }", "“${ a }” is not a variable"),
        ("Hi ${row.First Name}!", "“${row.First Name}” is not"),
        ("${a", "“${a” is not"),
        ("$｛a｝", "“$｛a｝” is not"),
    ],
)
def test_a_placeholder_that_would_be_typed_as_it_stands_is_refused(text, cause):
    assert cause in said(lint.malformed_variables, {"input_text": {"id": "note", "value": text}})
    assert cause in said(lint.malformed_variables, {"click_el": {"id": "a", "below": {"text": ["b", text]}}})


@pytest.mark.parametrize("text", ["${a}${row.名}", "$${ a }", "$${x:-${a}}", "5 $ {a}", r"\${2}"])
def test_other_dollar_signs_pass(text):
    assert said(lint.malformed_variables, {"input_text": {"id": "note", "value": text}}) == ""


def test_a_variable_in_a_parameter_is_warned_of():
    assert "“${secret.pw}” is not filled in" in said(lint.warnings, ONCE, parameters={"pw": "${secret.pw}"})


@pytest.mark.parametrize(
    ("schedule", "dedup", "step", "warned"),
    [
        ({"daily": ["09:00", "18:00"]}, "day", ONCE, True),
        ({"cron": "0 9,18 * * 5"}, "day", ONCE, True),
        ({"every": "2h"}, "day", ONCE, True),
        ({"weekly": "mon, thu 09:00"}, "week", ONCE, True),
        ({"daily": ["13:00", "18:00"]}, {"reset": "hours", "hours": 12}, ONCE, True),
        ({"daily": ["09:00", "18:00"]}, {"reset": "hours", "hours": 12}, ONCE, False),
        ({"daily": "00:00", "until_done": {"every": "10m"}}, "day", ONCE, False),
        ({"cron": "0 9-9 * * *"}, "day", ONCE, False),
        ({"at": "2031-01-01 09:00"}, "all", ONCE, False),
        ({"every": "2h"}, "day", {"wait": 1}, False),
        ({"every": "2h"}, "all", EACH_ITEM, False),
    ],
)
def test_a_second_start_in_one_period_is_warned_of(schedule, dedup, step, warned):
    assert ("second start does nothing" in said(lint.warnings, step, schedule=schedule, dedup=dedup)) == warned


def test_spaces_around_an_id_are_trimmed():
    spec, _warnings = parse(document.read('{"name": "J", "steps": [{"click_el": {"id": " note "}}]}'))

    assert spec.to_data()["steps"] == [{"click_el": {"id": "note"}}]


def test_checking_a_job_reports_both_kinds():
    job = {"name": "J", "schedule": {"daily": ["09:00", "18:00"]}, "steps": [ONCE]}

    assert "second start does nothing" in str(parse(document.from_data(job))[1][0])
    with pytest.raises(InvalidJob, match="one variable inside another"):
        parse(document.from_data(job | {"steps": [{"set_clipboard": "${secret.pw_${a}}"}]}))
