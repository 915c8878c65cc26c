"""Reading a job file: what is refused, with which place and cause, and what stays as it was typed."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.spec import document, review
from jobs.spec.errors import InvalidJob
from jobs.spec.job import JobSpec
from jobs.spec.parsing import parse
from jobs.spec.resolver import Resolver
from jobs.steps.base import step_types
from tests.support.fleet import EXAMPLE

TAP = "{click_el: {id: go}}"
COMMIT = "{click_el: {id: go, commit: true}}"


def read(text):
    return parse(document.read(text))[0]


def job(*steps, head=""):
    """A file whose first step is on line 3, and whose `head` is on the last line."""
    return "name: A\nsteps:\n" + "".join(f"  - {step}\n" for step in steps or ["wait: 1"]) + head


def faults(text):
    with pytest.raises(InvalidJob) as refusal:
        read(text)
    return [str(fault) for fault in refusal.value.errors]


def warnings(text):
    return [str(warning) for warning in parse(document.read(text))[1]]


BAD_INPUT = {
    job("clik_el: {id: a}"): "line 3, step 1, clik_el: Unknown step “clik_el”. Did you mean “click_el”?",
    job("wait: 1", "click_el:\n      id: a\n      txet: b"): (
        "line 6, step 2, click_el.txet: Unknown key “txet”. Did you mean “text”?"
    ),
    job("wait: 1\n    optinal: true"): "line 4, step 1, wait.optinal: Unknown key “optinal”. Did you mean “optional”?",
    job(head="shedule: {}"): "line 4, shedule: Unknown key “shedule”. Did you mean “schedule”?",
    job("if_el: {id: a, then: [wait: 1], else: [{wait_el: {idd: b}}]}"): (
        "line 3, step 1.2, wait_el.idd: Unknown key “idd”. Did you mean “id”?"
    ),
    job("for_each: {el: {txt: a}, steps: [wait: 1]}"): (
        "line 3, step 1, for_each.el.txt: Unknown key “txt”. Did you mean “text”?"
    ),
    job(
        "loop: {times: many, steps: [wait: 1]}"
    ): "line 3, step 1, loop.times: This must be a whole number, not 'many'.",
    job("click_el: {id: a, optional: maybe}"): (
        "line 3, step 1, click_el.optional: This must be true or false, not 'maybe'."
    ),
    job("click_el: {id: a, probability: 2}"): (
        "line 3, step 1, click_el.probability: '2' is out of range: it must be ≤ 1."
    ),
    job("wait: soon"): "line 3, step 1, wait.seconds: “soon” is no length of time.",
    job("click_el: OK"): "line 3, step 1, click_el: click_el takes a mapping",
    job("click_el: {}"): "line 3, step 1, click_el: Say which element",
    job("input_text: {id: a}"): "line 3, step 1, input_text.value: This is required.",
    job("wait: 1\n    press_key: back"): "line 3, step 1, wait: wait, press_key are in one step.",
    "name: A\nsteps: {wait: 1}": "line 2, steps: This must be a list",
    "name: A\nsteps: []": "line 2, steps: Add at least one step.",
    "steps: [wait: 1]": "name: This is required.",
    job("wait_el: {text_matches: '(a'}"): "line 3, step 1, wait_el.text_matches: ",
    job("read_el: {id: a, as: x, pattern: '[0-'}"): "line 3, step 1, read_el.pattern: ",
    job("wait_el: {xpath: '//a['}"): "line 3, step 1, wait_el.xpath: ",
    job(head="schedule: {cron: '61 * * * *'}"): "line 4, schedule.cron: “61 * * * *” is not a cron line",
    job(head="schedule: {cron: '0 0 31 2 *'}"): "line 4, schedule.cron: “0 0 31 2 *” is not a cron line",
    job(head="schedule: {cron: '* * * * * *'}"): "line 4, schedule.cron: “* * * * * *” is not a cron line",
    job(head="schedule: {cron: 'R 9 * * *'}"): "line 4, schedule.cron: “R 9 * * *” is not a cron line",
    job(head="schedule: {daily: 25:00}"): "line 4, schedule.daily: “25:00” is no time of day.",
    job(head="schedule: {at: 01/02/2030 09:00}"): "line 4, schedule.at: “01/02/2030 09:00” is no date and time.",
    job(head="schedule: {daily: 09:00, every: 5m}"): "line 4, schedule: Give only one of every, daily.",
    job(head="schedule: {every: 0}"): "line 4, schedule.every: '0' is out of range: it must be ≥ 1.",
    job(head="dedup: {reset: year}"): "line 4, dedup.reset: 'year' is not one of 'day', 'week'",
    job(head="dedup: {reset: hours}"): "line 4, dedup: “reset: hours” and “hours” go together.",
    job(head="roster:\n  - a\n  - ' '"): "line 6, roster: The identity is empty.",
    job("for_each: {values: [a], as: account, steps: [{wait_el: {text: '${acount}'}}]}"): (
        "line 3, step 1.1, wait_el: Unknown variable “acount”. Did you mean “account”?"
    ),
    job("for_each: {values: [a], as: row, steps: [wait: 1]}", "wait_el: {text: '${row}'}"): (
        "line 4, step 2, wait_el: Unknown variable “row”: no step before this one sets it."
    ),
    job("wait_el: {text: ${row}}"): "line 3: This is not valid YAML or JSON",
    job(head="name: B"): "line 4: The key “name” is given twice.",
    job(head="\troster: [a]"): "line 4: The line is indented with a tab.",
    job(head="---\nname: B"): "The file has several documents",
    job("wait: *long"): "line 3: The alias “*long” has no anchor before it.",
    job("wait_el:\n      text: !New offer"): "line 4: “!New” is a YAML tag",
    job("wait: !!python/object/apply:os.getpid []"): "line 3: “tag:yaml.org,2002:python/object/apply:os.getpid” is",
    '{"name": "A", "name": "B"}': "line 1: The key “name” is given twice.",
    '{"name": "A", "steps": [{"wait": NaN}]}': "line 1, step 1, wait.seconds: “NaN” is no length of time.",
    '{"name": "A", "steps": [{"wait_el": {"text": "\\ud83d"}}]}': "line 1: The text has half of a character",
    '{"name": "A",\n"steps": [\n{"wait": 1}\n{"wait": 2}]}': "line 4: This is not valid YAML or JSON",
    "name:\xa0A\nsteps: [wait: 1]": "line 1: The line has a no-break or full-width space.",
    "name：A\nsteps: [wait: 1]": "line 1: The colon is a full-width “：”.",
    f"```yaml\n{job()}```": "line 1: Take out the lines of “```”",
    "# nothing\n": "The file is empty.",
    "- wait: 1": "line 1: A job is a mapping",
}


@pytest.mark.parametrize(("text", "expected"), BAD_INPUT.items(), ids=range(len(BAD_INPUT)))
def test_bad_input_is_refused_with_its_place_and_its_cause(text, expected):
    (fault,) = faults(text)

    assert fault[: len(expected)] == expected


def test_a_bad_regex_or_xpath_is_called_that():
    regex, xpath = faults(job("wait_el: {text_matches: '(a'}", "wait_el: {xpath: '//a['}"))

    assert ("regular expression" in regex, "XPath" in xpath) == (True, True)


def once(*steps, more=""):
    return f"{{once: {{{more}steps: [{', '.join(steps)}]}}}}"


UNSAFE_BLOCKS = {
    job(once(TAP, "{wait: 1}", "{press_key: enter}")): (
        "step 1, once: Mark exactly one of these steps with “commit: true”: 1.1 click_el id=go; 1.3 press_key enter."
    ),
    job(once(COMMIT, COMMIT)): "step 1, once: Mark exactly one",
    job(once("{wait: 1}")): "step 1, once: The block has no tap",
    job(once("{click_el: {id: go, optional: true}}")): "step 1.1, click_el: The commit step can't be optional",
    job(once(f"{{group: {{optional: true, steps: [{TAP}]}}}}")): "step 1.1.1, click_el: The commit step can't be opt",
    job(once(f"{{loop: {{times: 2, steps: [{COMMIT}]}}}}")): "step 1.1.1, click_el: The commit step can't be in a loop",
    job(once(f"{{for_each: {{values: [a], steps: [{TAP}]}}}}")): "step 1.1.1, click_el: The commit step can't be in a",
    job(once(once(TAP, more="name: b, "))): "step 1.1, once: A block can't be inside another one (step 1).",
    job(f"if_el: {{dedup: a, else: [{once(TAP)}]}}"): "step 1.1, once: A block can't be inside another one (step 1).",
    job(f"group: {{steps: [{once(TAP)}, {once(TAP)}]}}"): "step 1.2, once: Give this block a “name” that differs from",
    job(COMMIT): "step 1, click_el: “commit” guards nothing here",
    job(once(TAP, more="identity: '${secret.pin}', ")): "step 1, once: A secret can't be an identity",
    job(once(TAP, more="not_done: {text: a}, ")): "step 1, once: “not_done” needs “verify” beside it.",
}


@pytest.mark.parametrize(("text", "expected"), UNSAFE_BLOCKS.items(), ids=range(len(UNSAFE_BLOCKS)))
def test_a_block_that_could_act_twice_or_never_is_refused(text, expected):
    (fault,) = faults(text)

    assert fault.replace("'go'", "go").replace('"go"', "go").startswith(f"line 3, {expected}")


WARNED = {
    job(f"if_el: {{dedup: {{id: me}}, else: [{TAP}]}}"): "step 1, if_el: This check has no mark_done.",
    job(TAP, "mark_done: {identity: {id: me}}"): "step 2, mark_done: This mark has no check before it",
    job(f"if_el: {{dedup: {{id: me}}, else: [{TAP}, mark_done: {{identity: {{id: you}}}}]}}"): (
        "step 1.2, mark_done: Step 1 checks another identity."
    ),
    job(once(TAP, more="identity: '10001', ")): "step 1, once: The identity is a value",
    job(once(TAP, "{wait_el: {text: '10001'}}", more="identity: '10001', ")): "step 1, once: The identity is a value",
    job(once(TAP), head="roster: [a]"): "roster: No block has an account as its identity",
}


@pytest.mark.parametrize(("text", "expected"), WARNED.items(), ids=range(len(WARNED)))
def test_a_doubtful_block_is_saved_with_a_warning(text, expected):
    (warning,) = warnings(text)

    assert expected in warning


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE.read_text(encoding="utf-8"),
        job(once("{wait_el: {text: '10001'}}", TAP, more="identity: '10001', ")),
        job("read_el: {id: me, as: me}", once(TAP, more="identity: '${me}', ")),
        job(f"if_el: {{dedup: {{id: me}}, else: [{TAP}, mark_done: {{identity: {{id: me}}}}]}}"),
    ],
    ids=range(4),
)
def test_a_sound_block_gets_no_warning(text):
    assert warnings(text) == []


@pytest.mark.parametrize("typed", ["007", "No", "23:00", "1.10", "1e3", "0x1F", "null", "~", "2027-01-03", "1_000"])
def test_text_stays_as_it_was_typed(typed):
    spec = read(f"name: {typed}\nroster: [{typed}]\nsteps:\n  - input_text:\n      text: {typed}\n      value: {typed}")

    assert (spec.name, spec.roster, spec.steps[0].value) == (typed, [typed], typed)
    assert spec.to_data()["steps"] == [{"input_text": {"text": typed, "value": typed}}]


def test_json_keeps_its_numbers_as_typed_and_may_have_tabs_and_escaped_emoji():
    spec = read(
        '\ufeff{\n\t"name": "\\ud83d\\ude00",\n\t"roster": [1.10, 12345678901234567890],\n"steps": [{"wait": 1e-3}]}'
    )

    assert (spec.name, spec.roster, spec.steps[0].seconds) == ("😀", ["1.10", "12345678901234567890"], 0.001)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(encoding, newline):
    text = EXAMPLE.read_text(encoding="utf-8")

    assert read(document.decode(text.replace("\n", newline).encode(encoding))).to_data() == read(text).to_data()


def test_utf_8_is_never_taken_for_another_encoding():
    assert read(document.decode(job(head="roster: [à, à]").encode())).roster == ["à", "à"]


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf"])
def test_an_empty_file_is_called_that(content):
    assert faults(document.decode(content)) == ["The file is empty."]


def test_anchors_and_merges_repeat_what_they_name():
    spec = read(job("click_el: &go {id: go, timeout: 3}", "wait_el: {<<: *go, timeout: 5}"))

    assert spec.to_data()["steps"][1] == {"wait_el": {"id": "go", "timeout": 5}}


def nested(depth):
    return job("{group: {steps: [" * (depth - 1) + "{wait: 1}" + "]}}" * (depth - 1))


def test_steps_nest_as_deep_as_the_limit_and_no_deeper():
    assert len(read(nested(review.MAX_NESTING)).nodes) == review.MAX_NESTING
    assert "Steps are nested more than 20 deep." in faults(nested(review.MAX_NESTING + 1))[0]


def test_a_job_has_as_many_steps_as_the_limit_and_no_more():
    assert len(read(job(*["wait: 1"] * review.MAX_STEPS)).nodes) == review.MAX_STEPS
    assert faults(job(*["wait: 1"] * (review.MAX_STEPS + 1))) == ["line 2, steps: A job has at most 10000 steps."]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TOO_BIG = {
    "an alias bomb": (BOMB, "more than 200000 values"),
    "a long text, many times": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "more than 200000 values"),
    "a tower of aliases": ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "100 deep"),
    "deep YAML": ("- " * 100_000, "100 deep"),
    "deep JSON": ('{"a":' * 100_000 + "1" + "}" * 100_000, "100 deep"),
    "wide JSON": (json.dumps({"a": [0] * 200_001}), "more than 200000 values"),
    "a flood of typos": (job(*["wiat"] * 50_000), "at most 10000 steps"),
    "a large file": ("#" * (document.MAX_BYTES + 1), "larger than 2 MB"),
}


@pytest.mark.parametrize("kind", TOO_BIG)
def test_a_file_past_a_limit_is_told_which(kind):
    text, expected = TOO_BIG[kind]

    assert expected in faults(text)[0]


def test_a_refusal_shows_a_screenful_of_faults_and_counts_the_rest():
    with pytest.raises(InvalidJob, match="for 50 faults") as refusal:
        read(job(*["wiat: 1"] * 50))

    assert len(str(refusal.value).splitlines()) == 21


TEXT = st.sampled_from(["007", "No", "23:00", "~", " a ", "", "<<", "a: #b", "\x85", "\u2028", "a\n"]) | st.text(
    st.characters(codec="utf-8", exclude_characters="$"), max_size=12
)
WORD = TEXT.filter(lambda text: text.isprintable() and text.strip())
SECONDS = st.floats(0, 10**6) | st.integers(0, 10**5) | st.sampled_from(["10m", "1h30m", "250ms"])
OPTIONS = {"label": TEXT, "timeout": SECONDS, "optional": st.booleans(), "probability": st.floats(0, 1)}


def step(name, **fields):
    return st.fixed_dictionaries({name: st.fixed_dictionaries(fields, optional=OPTIONS)})


STEP = st.recursive(
    step("wait", seconds=SECONDS)
    | step("click_el", text=WORD | st.lists(WORD, min_size=1, max_size=2))
    | step("input_text", id=WORD, value=TEXT),
    lambda inner: (
        step("for_each", values=st.lists(TEXT, max_size=2), steps=st.lists(inner, min_size=1, max_size=2))
        | step("if_el", desc=WORD, **{"else": st.lists(inner, max_size=2)})
    ),
    max_leaves=4,
)
TIME = st.times().map(lambda time: f"{time:%H:%M:%S}")
SCHEDULE = st.one_of(
    st.fixed_dictionaries({"daily": TIME, "until_done": st.fixed_dictionaries({}, optional={"until": TIME})}),
    st.fixed_dictionaries({"at": st.sampled_from(["2030/1/2 9:05", "2030-01-02T09:05:00+08:00", "2030-01-02 09:05Z"])}),
    st.fixed_dictionaries({"weekly": st.sampled_from(["Mon, 周四 09:00"])}),
)
JOB = st.fixed_dictionaries(
    {"name": WORD, "steps": st.lists(STEP, min_size=1, max_size=3)},
    optional={"description": TEXT, "roster": st.lists(WORD, min_size=1, max_size=3), "schedule": SCHEDULE},
)


@settings(max_examples=60)
@given(JOB)
def test_a_dumped_job_loads_as_the_same_job(data):
    dumped = parse(document.from_data(data))[0].to_data()

    for text in (document.write(dumped), json.dumps(dumped), json.dumps(dumped, ensure_ascii=False, indent="\t")):
        assert read(document.decode(text.encode())).to_data() == dumped


def is_read_or_refused(work):
    try:
        spec = work()
    except InvalidJob as refusal:
        assert str(refusal).encode()
        assert json.dumps(refusal.details(), ensure_ascii=False).encode()
    else:
        assert read(document.write(spec.to_data())).to_data() == spec.to_data()


KEYS = st.sampled_from(sorted({key for shape in (JobSpec, *step_types.values()) for key in shape.known_keys()}))
INNER_KEYS = st.sampled_from(
    [
        "at",
        "every",
        "daily",
        "weekly",
        "cron",
        "until_done",
        "until",
        "days",
        "reset",
        "hours",
        "all",
        "groups",
        "delay",
    ]
)
SCALAR = (
    st.sampled_from([None, True, "1", "-1", "inf", "9" * 5000, "${x}", "${", "(", "//a", "09:00", "\ud800", "\0", "²"])
    | st.text(max_size=4)
    | st.integers()
    | st.floats()
)
VALUE = st.recursive(
    SCALAR,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | INNER_KEYS, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def damaged_examples(draw):
    data = document.read(EXAMPLE.read_text(encoding="utf-8")).data
    containers = [data]
    for node in containers:
        containers += [v for v in (node.values() if isinstance(node, dict) else node) if isinstance(v, dict | list)]
    node = draw(st.sampled_from(containers))
    if isinstance(node, list):
        node.insert(0, draw(VALUE | st.dictionaries(st.sampled_from(sorted(step_types)), VALUE, max_size=2)))
    else:
        node[draw(st.sampled_from(list(node)) | KEYS | INNER_KEYS)] = draw(VALUE)
    return data


@pytest.mark.django_db
class TestAnyInputIsReadOrRefusedAndNeverCrashes:
    @settings(max_examples=300)
    @given(damaged_examples())
    def test_a_value_in_the_wrong_place(self, data):
        is_read_or_refused(lambda: parse(document.from_data(data))[0])
        is_read_or_refused(lambda: read(json.dumps(data)))

    @settings(max_examples=200)
    @given(st.integers(0, 900), st.integers(0, 9), st.text("{}[]:,-&*!|>'\"#%?<\t\n \\a\0\ud800\ufeff", max_size=6))
    def test_a_slip_of_the_keyboard(self, at, removed, typed):
        text = EXAMPLE.read_text(encoding="utf-8")
        is_read_or_refused(lambda: read(text[:at] + typed + text[at + removed :]))

    @given(st.binary(max_size=60))
    def test_bytes(self, content):
        is_read_or_refused(lambda: read(document.decode(content)))

    @settings(max_examples=200)
    @given(st.lists(st.just("*") | st.text("0123*/-,#LWH?()²", min_size=1, max_size=4), min_size=5, max_size=5))
    def test_a_cron_line(self, fields):
        is_read_or_refused(lambda: read(job(head=f"schedule: {{cron: '{' '.join(fields)}'}}")))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ('{"wiat": 1}', "wait"),
        ('{"wait": "soon"}', "soon"),
        ('{"wait": 1, "wait": 2}', "given twice"),
        ('{"wait": "\\ud83c"}', "half of a character"),
        ('{"wait" 1 "label": 2}', "not valid"),
    ],
)
def test_a_fault_in_json_names_its_line(step, cause):
    text = '{\r\n\t"name": "a\\n[\\"\\ud83c\\udf31",\r\n\t"steps": [\r\n\t\t"screen_off",\r\n\t\t' + step + "\r\n]}"

    with pytest.raises(InvalidJob, match=f"line 5.*{cause}"):
        parse(document.read(text))


def test_only_the_roster_is_counted_apart(monkeypatch):
    monkeypatch.setattr(document, "MAX_VALUES", 20)
    monkeypatch.setattr(document, "MAX_ROSTER_VALUES", 40)
    rows = f"[{'a, ' * 30}]"

    assert len(document.read(f"roster: {rows}\nname: roster").data["roster"]) == 30
    for text in (f"name: roster\nx: {rows}", f"roster: &r {rows}\nx: *r", f"x: {{roster: {rows}}}"):
        with pytest.raises(InvalidJob, match="The job has more than 20 values"):
            document.read(text)
    monkeypatch.setattr("accounts.sheets.limits.MAX_ROWS", 30)
    assert len(document.read(f"roster: {rows}").data["roster"]) == 30
    with pytest.raises(InvalidJob, match="at most 30 rows"):
        document.read(f"roster: [a, {rows[1:]}")
    with pytest.raises(InvalidJob, match="The roster has more than 40 values"):
        document.read(f"roster: [&r {rows}, *r]")


def test_actions_and_step_defaults_come_from_the_resolver_that_is_passed_and_need_no_database():
    content = document.read(job("call: Open"))
    resolver = Resolver({"Open": {"steps": [{"click_el": {"id": "go"}}]}}, {"click_el": {"timeout": 3}})

    _call, tap = parse(content, resolver)[0].nodes

    assert (tap.step.subject(), tap.step.timeout) == ("id=go", 3)
    with pytest.raises(InvalidJob, match="There is no action named “Open”"):
        parse(content)
