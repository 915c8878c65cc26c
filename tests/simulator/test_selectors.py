from pathlib import Path
from xml.etree import ElementTree

import pytest
import uiautomator2
from uiautomator2._selector import Selector as Wire

from simulator.automator.selector import Selector
from simulator.faults import JavaError
from simulator.screen.hierarchy import SavedScreen

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "hierarchies"
SCREEN = """<hierarchy rotation="0">
<node package="com.android.systemui" bounds="[0,0][100,10]"><node text="9:00" bounds="[0,0][20,10]"/></node>
<node package="app" bounds="[0,0][100,200]">
  <node index="0" class="Row" resource-id="outer" bounds="[0,10][100,50]">
    <node index="0" class="Row" resource-id="inner" text="Price (a+b)" bounds="[0,10][50,50]"/>
    <node index="1" resource-id="first" text="Buy" checkable="true" bounds="[50,10][100,50]"/>
  </node>
  <node index="1" resource-id="second_row" bounds="[0,50][100,90]">
    <node index="0" resource-id="label" text="Tea 🍵" bounds="[0,50][50,90]"/>
    <node index="1" resource-id="second" text="Buy" bounds="[50,50][100,90]"/>
  </node>
  <node index="2" text="Hidden" visible-to-user="false" bounds="[0,90][100,130]"/>
</node></hierarchy>"""


def find(engine, wire):
    node = getattr(Selector(wire), engine)(SavedScreen(SCREEN).windows())
    return node and (node.resource_id or node.text)


@pytest.mark.parametrize(
    ("wire", "by", "ui"),
    [
        (Wire(text="Buy"), "first", "first"),
        (Wire(text="Buy", instance=1), "first", "second"),
        (Wire(text="Buy", index=0), "first", None),
        (Wire(textContains="price"), None, "inner"),
        (Wire(textMatches="Bu"), None, None),
        (Wire(textMatches=r"\QPrice (a+b)\E"), "inner", "inner"),
        (Wire(textMatches=r"Tea \x{1F375}"), "label", "label"),
        (Wire(className="Row"), "inner", "outer"),
        (Wire(text="9:00"), "9:00", None),
        (Wire(text="Hidden"), None, None),
        (Wire(resourceId="second_row").child(text="Buy"), "second_row", "second"),
        (Wire(resourceId="label").sibling(text="Buy"), "label", "second"),
        ({**Wire(text="Buy"), "resourceId": "not in the mask"}, "first", "first"),
    ],
)
def test_each_engine_finds_what_androids_does(wire, by, ui):
    assert (find("by", wire), find("ui", wire)) == (by, ui)


@pytest.mark.parametrize(
    ("wire", "error"),
    [
        (Wire(text="Buy", textContains="B"), "Text selector is already defined"),
        (Wire(checkable=True, checked=False), "Checkable selector is already defined"),
        (Wire(textMatches="(?P<python>only)"), "PatternSyntaxException"),
    ],
)
def test_selectors_that_the_server_cannot_build_are_java_errors(wire, error):
    with pytest.raises(JavaError, match=error):
        find("by", wire)


def test_the_servers_quirks_show_through_uiautomator2(d, phone):
    phone.show(SCREEN)

    assert d(text="Buy")[99].exists
    assert d(text="Buy").count == 2
    assert d(resourceId="label").get_text() == "Tea 🍵"
    assert 'text="Tea .."' in d.dump_hierarchy()
    assert "Hidden" not in d.dump_hierarchy()
    assert not d(text="Hidden").wait(timeout=0.05)
    with pytest.raises(uiautomator2.UiObjectNotFoundError):
        d.jsonrpc.objInfo(Wire(text="Hidden"))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the saved hierarchies in ../shared are absent")
def test_every_saved_hierarchy_is_shown_with_all_its_elements(phone):
    def elements(xml):
        nodes = list(ElementTree.fromstring(xml).iter())[1:]
        return [(node.get("class"), node.get("bounds")) for node in nodes if node.get("visible-to-user") != "false"]

    paths = sorted(SAMPLES.glob("*.xml"))
    assert paths
    for path in paths:
        phone.show(path.read_text(encoding="utf-8"))
        assert elements(phone.dump()) == elements(path.read_bytes()), path.name
        assert phone.screenshot().startswith(b"\x89PNG")
