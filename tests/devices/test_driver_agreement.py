"""A selector means the same on the phone as on a dump."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from devices.driver import Phone
from devices.driver.lookups import native_query
from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from simulator import World
from tests.devices.test_screen import SAMPLES, needs_samples

pytestmark = pytest.mark.slow

LABELS = st.sampled_from(
    ["", "a", "A", "ab", "a\nb", "a.b", "a|b", "(a) [b]", "\\E$", "签到", "12", "a😀", "a🌱", "a.."]
)
IDS = st.sampled_from(["", "x", "p:id/x", "p:id/xx", "p:id/y"])
CLASSES = st.sampled_from(["w.Button", "w.RadioButton", "w.Bar$Tab"])
PATTERNS = st.sampled_from([r"\d+", "a.b", "a.", "a|签.", "[a-b]{2}", "(?i)A", r"\w+", "^a$", r"(?P<n>a)\S*", ".*"])
FLAGS = ("enabled", "checked", "selected", "focused")


def one_or_more(values):
    return values | st.lists(values, min_size=1, max_size=3)


KEYS = {
    "id": one_or_more(IDS),
    "text": one_or_more(LABELS),
    "text_contains": one_or_more(LABELS),
    "text_matches": one_or_more(PATTERNS),
    "desc": one_or_more(LABELS),
    "desc_contains": one_or_more(LABELS),
    "class": one_or_more(CLASSES | st.just("Button")),
    **{f"is_{flag}": st.booleans() for flag in FLAGS},
}
PLAIN = st.lists(st.sampled_from(sorted(KEYS)), min_size=1, max_size=2).flatmap(
    lambda keys: st.fixed_dictionaries({key: KEYS[key] for key in keys}, optional={"index": st.integers(0, 1)})
)
SELECTORS = st.builds(lambda data, rest: Selector(**data, fallbacks=rest), PLAIN, st.lists(PLAIN, max_size=1))
NODES = st.fixed_dictionaries(
    {
        "text": LABELS,
        "content-desc": LABELS,
        "resource-id": IDS,
        "class": CLASSES,
        "visible-to-user": st.sampled_from(["true", "true", "true", "false"]),
        "height": st.sampled_from([10, 10, 10, 0]),
        "parent": st.integers(0, 20),
        **{flag: st.sampled_from(["true", "false"]) for flag in FLAGS},
    }
)


def hierarchy(nodes):
    root = etree.Element("hierarchy")
    tags = [etree.SubElement(root, "node", {"class": "w.Window", "package": "p", "bounds": "[0,0][100,900]"})]
    for number, node in enumerate(map(dict, nodes)):
        bounds = f"[0,{number * 10}][100,{number * 10 + node.pop('height')}]"
        parent = tags[node.pop("parent") % len(tags)]
        tags.append(etree.SubElement(parent, "node", node, bounds=bounds, package="p"))
    for tag in tags:
        tag.set("enabled", tag.get("enabled", "true"))
    return etree.tostring(root, encoding="unicode")


def exactly(xml):
    """The screen with its labels taken at face value, as no dump from a phone can be."""
    screen = Screen.parse(xml)
    return screen.with_labels({element.position: (element.text, element.desc) for element in screen.elements})


@pytest.fixture(scope="module")
def pair():
    with World(keep=100) as world:
        sim = world.add_phone("sim-1")
        with Phone("sim-1", world.serve_adb_server()) as phone:
            yield sim, phone


@settings(max_examples=120)
@given(nodes=st.lists(NODES, min_size=3, max_size=8), selectors=st.lists(SELECTORS, min_size=3, max_size=3))
def test_a_lookup_and_a_dump_find_the_same_element(pair, nodes, selectors):
    sim, phone = pair
    xml = hierarchy(nodes)
    sim.show(xml)

    for selector in selectors:
        expected = exactly(xml).find_all(selector)
        assert phone.find_all(selector) == expected
        assert phone.find(selector) == (expected[0] if expected else None)
        assert phone.wait_gone(selector) == (not expected)


@needs_samples
@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.xml")))
def test_every_label_of_a_real_screen_is_found_on_the_phone_as_on_its_dump(pair, name):
    sim, phone = pair
    xml = (SAMPLES / name).read_text(encoding="utf-8-sig")
    sim.show(xml)
    screen = exactly(xml)

    for element in screen.elements:
        if element.label:
            selector = Selector(**{"text" if element.text else "desc": element.label})
            found, expected = phone.find(selector), screen.find(selector)
            assert (found.text, found.desc, found.bounds) == (expected.text, expected.desc, expected.bounds)


@pytest.mark.parametrize(
    "pattern", ["(?P<n>a)", "a{,2}", "[[:alpha:]]", "[a&&b]", r"\h", r"a\Z", "(?x) a", r"(a)\1", "a{e<=1}", "(*F)"]
)
def test_a_pattern_that_android_would_read_differently_is_not_sent_to_it(pattern):
    assert native_query(Selector(text_matches=pattern)) is None


@pytest.mark.parametrize("pattern", [r"ID: \d+", "(签到|Check in).*", r"[0-9.]+万", r"a{2,3}\."])
def test_an_everyday_pattern_needs_no_dump(pattern):
    assert native_query(Selector(text_matches=pattern)) is not None
