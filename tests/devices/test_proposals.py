import pytest

from devices.proposals import as_data, element_at, proposals, propose
from devices.screen import Screen
from devices.selectors import Selector
from tests.devices.test_screen import SAMPLES, needs_samples


def node(box, *children, kind="TextView", **attributes):
    names = {"id": "resource-id", "desc": "content-desc"}
    given = " ".join(f'{names.get(key, key)}="{value}"' for key, value in attributes.items())
    bounds = "[{},{}][{},{}]".format(*box)
    return f'<node class="android.widget.{kind}" bounds="{bounds}" {given}>{"".join(children)}</node>'


def screen_of(*nodes):
    return Screen.parse(f"<hierarchy>{node((0, 0, 1000, 1000), *nodes, kind='FrameLayout')}</hierarchy>")


def proposed_at(screen, x, y):
    return as_data(propose(screen, element_at(screen, x, y)))


def row(top, name):
    buy = node((500, top, 900, top + 100), kind="Button", text="Buy")
    return node((0, top, 1000, top + 100), node((0, top, 400, top + 100), text=name), buy, kind="LinearLayout")


@needs_samples
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.xml")) + sorted(SAMPLES.glob("*.txt")), ids=lambda p: p.stem)
def test_every_visible_element_of_a_real_screen_gets_a_selector_that_matches_it_alone(sample):
    screen = Screen.parse(sample.read_text(encoding="utf-8"))

    assert screen.elements
    for element in screen.elements:
        saved = Selector.model_validate(as_data(propose(screen, element)))
        assert [found.position for found in screen.find_all(saved.fill(str))] == [element.position]
        assert element_at(screen, *element.center).bounds.contains(*element.center)


def test_an_id_is_preferred_unless_a_build_tool_made_it_up():
    screen = screen_of(
        node((0, 0, 100, 100), id="app:id/checkin", text="Check in"),
        node((0, 100, 100, 200), id="app:id/a1b", text="Me"),
    )

    assert proposed_at(screen, 5, 5) == {"id": "checkin"}
    assert proposed_at(screen, 5, 105) == {"text": "Me"}


def test_a_count_is_found_by_its_caption_and_not_by_its_value():
    def stat(left, count, caption):
        parts = node((left, 0, left + 100, 50), text=count), node((left, 50, left + 100, 100), text=caption)
        return node((left, 0, left + 100, 100), *parts, kind="LinearLayout")

    selector = proposed_at(screen_of(stat(0, "12", "关注"), stat(100, "5.3万", "粉丝")), 105, 5)
    later = screen_of(stat(0, "13", "关注"), stat(100, "5.4万", "粉丝"))

    assert later.find(Selector.model_validate(selector)).text == "5.4万"


def test_a_button_that_every_row_has_is_found_again_after_the_rows_change_places():
    selector = proposed_at(screen_of(row(0, "Tea"), row(100, "Rice")), 600, 150)

    assert screen_of(row(0, "Rice"), row(100, "Tea")).find(Selector.model_validate(selector)).bounds.top == 0


def test_what_a_field_holds_an_emoji_s_dots_and_a_placeholder_are_never_proposed():
    screen = screen_of(
        node((0, 0, 100, 100), kind="EditText", text="typed"),
        node((0, 100, 100, 200), text="小明.."),
        node((0, 200, 100, 300), text="${price}"),
    )

    offered = str([as_data(each) for element in screen.elements for each in proposals(screen, element)])

    assert proposed_at(screen, 5, 105) == {"text_contains": "小明"}
    assert not [text for text in ("typed", "..", "${") if text in offered]


def test_a_click_goes_to_a_pop_up_and_not_to_the_smaller_element_under_it():
    popup = node((0, 0, 1000, 1000), node((0, 0, 500, 500), text="Later"), kind="FrameLayout", clickable="true")

    assert element_at(screen_of(node((0, 0, 50, 50), text="Under"), popup), 5, 5).text == "Later"


def test_a_nameless_icon_stands_for_its_button_and_nothing_is_off_the_screen():
    screen = screen_of(node((0, 0, 100, 100), node((9, 9, 50, 50), kind="ImageView"), desc="Share", clickable="true"))

    assert element_at(screen, 20, 20).desc == "Share"
    assert element_at(screen, 2000, 20) is None
