"""What is refused when a job is read, and what holds at size."""

import gc
import sys

import pytest

from jobs.spec import document
from jobs.spec.errors import InvalidJob
from jobs.spec.parsing import parse

TAP = "click_el: {id: a, commit: true}"


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ("steps: [break]", "inside a loop"),
        (f"steps: [once: {{steps: [while: {{text: a, steps: [{TAP}]}}]}}]", "can't be in a loop"),
        (f"steps: [once: {{steps: [retry: {{optional: true, steps: [{TAP}]}}]}}]", "can't be optional"),
        ("steps: [once: {steps: [swipe: up, http: 'https://example.com']}]", "Mark exactly one"),
        (f"steps: [wait: 1]\nfinally: [{TAP}]", "step 2.*guards nothing"),
        (f"steps: [wait: 1]\non_failure: [once: {{steps: [{TAP}]}}]", "can't hold a block"),
        (f"steps: [once: {{steps: [{TAP}]}}]\non_failure: [tap: {{id: a}}]", "a commit step's tap"),
        ("steps: [set_clipboard: '${error}']", "Unknown variable"),
        ("steps: [wait: {seconds: 1, when: {value: '${nope}', equals: a}}]", "Unknown variable"),
        ("steps: [wait: 1]\nfinally: [wait: {secs: 1}]", "line 3, step 2.*seconds"),
        ("steps: [if: {then: [wait: 1]}]", "Give a condition"),
        ("steps: [assert: {value: a}]", "A comparison takes"),
        ("steps: [assert: {text: a, equals: b}]", "A comparison takes"),
        ("steps: [assert: {value: a, at_least: many}]", "not one number"),
        ("steps: [assert: {not: {visibel: {id: a}}}]", "Did you mean “visible”"),
        ("steps: [tap: '1.5, 2']", "is no point"),
        ("steps: [long_press]", "Say where"),
        ("steps: [swipe: {direction: up, to: '1, 2'}]", "Give either"),
        ("steps: [wait: {seconds: 5, up_to: 2}]", "can't be less"),
        ("steps: [for_each: {values: [a], scroll: true, steps: [wait: 1]}]", "Scrolling needs"),
        ("steps: [http: 'https://${phone.name}/a']", "fixed host"),
        ("steps: [http: 'https://example.com${phone.name}']", "fixed host"),
        ("steps: [http: 'ftp://example.com']", "fixed host"),
        ("steps: [http: {url: 'https://example.com', json: '{\"a\": ${date}}'}]", "not JSON"),
        ("steps: [once: {identity: {ocr: ID}, steps: [swipe: up]}]", "can't be read by “ocr”"),
        ("steps: [wait: 1]\nwatchers: [{el: {id: a}, press: enter}]", "is not one of"),
    ],
)
def test_a_job_that_could_not_work_is_refused_with_its_cause(job, cause):
    with pytest.raises(InvalidJob, match=cause):
        parse(document.read(f"name: Job\n{job}"))


def test_an_endless_loop_holds_its_memory_flat_over_100000_steps(stage):
    blocks = []

    def measure(request):
        if request.method == "setClipboard":
            gc.collect()
            blocks.append(sys.getallocatedblocks())

    stage.phone.intercept(measure)
    work = ", ".join(["set_var: {as: text, value: 'Round ${n}'}"] * 1000)

    stage.succeed(f"""
    - loop:
        forever: true
        steps:
          - set_var: {{as: n, add: 1}}
          - group: {{steps: [{work}]}}
          - set_clipboard: {{value: x, when: {{value: "${{n}}", equals: [20, 120]}}}}
          - break: {{when: {{value: "${{n}}", equals: 120}}}}
    """)

    first, last = blocks
    assert last - first < 10_000  # One object kept for each step would make it 100,000.
