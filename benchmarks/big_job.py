"""How long a job of 1,000 steps takes to read and check, beside PyYAML reading the same text."""

import os
import time
from collections.abc import Callable

import django
import yaml

STEPS = [
    "click_el: {{id: button_{n}, text: [OK, 好], below: {{text: Row {n}}}}}",
    "input_text: {{id: field_{n}, value: 'Text {n} of ${{date}}'}}",
    "tap: {{at: '50%, 40%', when: {{any: [{{text: Row {n}}}, {{value: '{n}', at_least: 1.2万}}]}}}}",
    "read_el: {{id: count_{n}, pattern: '(\\d+) of {n}', number: true, as: count_{n}}}",
]


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.support.settings")
    django.setup()
    from jobs.spec import document
    from jobs.spec.parsing import parse

    text = "name: Big\nsteps:\n" + "".join(f"  - {STEPS[n % len(STEPS)].format(n=n)}\n" for n in range(1000))
    print("| 1,000 steps | CPU, ms |\n| --- | --- |")
    print(f"| Read and checked | {cpu_seconds(lambda: parse(document.read(text))) * 1000:.0f} |")
    print(f"| `yaml.safe_load` alone | {cpu_seconds(lambda: yaml.safe_load(text)) * 1000:.0f} |")


if __name__ == "__main__":
    main()
