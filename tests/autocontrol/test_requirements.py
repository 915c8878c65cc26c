import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.site import ROOT

LOCK = ROOT / "requirements/lock.txt"


def lines(file):
    return [text for line in file.read_text().splitlines() if (text := line.partition("#")[0].strip())]


@pytest.fixture
def requirements():
    files = set(LOCK.parent.glob("*.txt")) - {LOCK}
    return [Requirement(line) for file in files for line in lines(file) if not line.startswith("-r ")]


def test_every_requirement_but_the_time_zones_has_an_upper_bound(requirements):
    unbounded = [each.name for each in requirements if not {"<", "=="} & {part.operator for part in each.specifier}]

    assert unbounded == ["tzdata"]


def test_the_lock_pins_every_requirement_within_its_bounds(requirements):
    pins = [Requirement(line) for line in lines(LOCK)]

    for each in requirements:
        versions = [part.version for pin in pins if pin.name == canonicalize_name(each.name) for part in pin.specifier]
        assert versions and all(version in each.specifier for version in versions), f"Run `make lock` for {each}"


def test_the_lock_holds_only_versions_so_that_any_mirror_serves_it():
    assert [line for line in lines(LOCK) if not re.fullmatch(r"[a-z0-9-]+==[\w.]+( ; [^/]+)?", line)] == []
    assert not re.search(r"://|\s/", LOCK.read_text())
