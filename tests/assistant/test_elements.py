import re
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from assistant.agent import screen_listing
from assistant.tools.phone import Perform
from devices.screen.dump import Screen, blur

SAMPLES = sorted((Path(__file__).resolve().parents[2] / "../shared/samples/hierarchies").glob("*.xml"))
pytestmark = pytest.mark.django_db


def screen_of(*nodes):
    rows = (f'<node bounds="[0,0][9,9]" enabled="true" package="app" {node}/>' for node in nodes)
    return Screen.parse(f"<hierarchy>{''.join(rows)}</hierarchy>")


@pytest.mark.skipif(not SAMPLES, reason="the sample hierarchies are not in ../shared")
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_the_list_keeps_every_actionable_element_in_a_tenth_of_the_size(sample):
    screen = Screen.parse(sample.read_text(encoding="utf-8"))
    nodes = list(etree.fromstring(screen.rewritten(lambda element: element.text)).iterdescendants())
    abilities = ("clickable", "long-clickable", "checkable", "scrollable")
    actionable = {
        element.position
        for element in screen.elements
        if "true" in map(nodes[element.position].get, abilities) or "EditText" in element.class_name
    }

    text = screen_listing.listing(screen)

    assert actionable <= {
        screen_listing.numbered(screen, number).position
        for number in range(1, len(text.splitlines()) - ("No el" in text))
    }
    assert len(text.encode()) <= sample.stat().st_size / 10


def test_a_password_field_is_listed_without_its_text():
    marked = 'class="android.widget.EditText" password="true" text="hunter22"'
    named = 'class="android.widget.EditText" resource-id="app:id/et_pwd" text="hunter22"'

    assert screen_listing.listing(screen_of(marked, named)) == 'App: app\n1 field "***" password\n2 field "***" #et_pwd'


@given(st.text(min_size=1).map(blur))
def test_no_text_can_forge_a_line_of_the_list(text):
    listed = screen_listing.listing(screen_of(f'clickable="true" text={quoteattr(text)} resource-id={quoteattr(text)}'))

    assert len(listed.splitlines()) == 2


def test_the_model_is_told_the_keys_of_an_app_step():
    assert re.search(r"open_app\(.*?package.*?\)", Perform.explained())[0].count("(") == 1
