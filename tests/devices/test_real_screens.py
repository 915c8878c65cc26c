"""Looking and aiming where real phones differ: other apps' windows, covers, a stale cache and toasts."""

import itertools

import pytest
from pydantic import ValidationError

from devices.driver import duplicates, hit_testing
from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from simulator import PACKAGE, faults
from simulator.screen.nodes import FULL, Rect, Windows, widget, window
from tests.devices.test_driver import calls, door, every_profile, phone, port, profile, sim, world  # noqa: F401
from tests.devices.test_screen import SAMPLES, needs_samples

# ruff: noqa: F811

SIZE = (1080, 1920)
CHECKIN = Selector(id="checkin")
BOX = Rect(60, 580, 1020, 700)


@pytest.fixture(autouse=True)
def _no_known_layouts():
    hit_testing.layouts.clear()


def both_ways(phone, **keys):
    """The match of a lookup and that of a dump, which must be the same."""
    looked_up, dumped = phone.find(Selector(**keys)), phone.screen().find(Selector(**keys))
    assert (looked_up and looked_up.bounds) == (dumped and dumped.bounds)
    return looked_up


def add_window(sim, package, box, *children):
    """Lay another window over the screen, and list it first."""
    plain, other = sim.display.windows, window(package, SIZE, list(children), box)

    def windows():
        now = plain()
        return Windows([*now.stack, other], [other, *now.listed], now.active)

    sim.display.windows = windows


def add_views(sim, *views):
    home = sim.app._home
    sim.app._home = lambda: [*home(), *views]


def dumps(sim):
    return sum(request.method == "dumpWindowHierarchy" and request.params[1] > 0 for request in sim.requests)


# Looking


@every_profile
def test_a_lookup_does_not_answer_for_the_screen_before(sim, phone):
    sim.display.stale_cache = True
    assert phone.find(CHECKIN)
    sim.on_next(lambda request: request.method == "waitForExists", faults.after(lambda: sim.open("settings")))

    assert phone.find(Selector(id="dark_mode"), 30).text == "Dark mode"
    assert phone.find(CHECKIN) is None
    assert dumps(sim) == 0


@every_profile
def test_the_active_apps_element_comes_first_and_others_are_still_found(sim, phone):
    bar = Rect(0, 1790, 1080, 1920)
    add_window(sim, "com.android.systemui", bar, widget("Button", "back", bar, "Feed"))

    assert both_ways(phone, text="Feed").package == PACKAGE
    assert [each.package for each in phone.find_all(Selector(text="Feed"))] == [PACKAGE]
    assert both_ways(phone, text="Feed", package="com.android.systemui").bounds == bar
    assert both_ways(phone, id="back").bounds == bar
    assert both_ways(phone, id="back", package=PACKAGE) is None


def test_a_stored_dump_remembers_which_half_of_a_split_screen_was_active(sim, phone):
    upper, lower = (
        window(name, SIZE, [widget("Button", "ok", box, "OK")], box)
        for name, box in (("com.example.other", Rect(0, 0, 1080, 1200)), (PACKAGE, Rect(0, 1220, 1080, 1920)))
    )
    sim.display.windows = lambda: Windows([upper, lower], [upper, lower], lower)

    assert both_ways(phone, text="OK").package == PACKAGE
    assert Screen.parse(phone.screen().xml).find(Selector(text="OK")).package == PACKAGE


def test_the_clipboards_preview_does_not_pass_for_the_app(phone):
    phone.set_clipboard("hello")

    assert "hello" in phone.screen().xml
    assert both_ways(phone, text="hello") is None


@every_profile
@pytest.mark.parametrize("label", ["Room\u00a01\u200b2", "\u202aRoom 12\u202c", "Room\u3000１２ "])
def test_a_label_matches_what_a_person_would_type(sim, phone, label):
    add_views(sim, widget("TextView", "", Rect(0, 1300, 500, 1400), label))

    for keys in ({"text": "Room 12"}, {"text_contains": "m 12"}, {"text": label}):
        assert both_ways(phone, **keys).text == label
    assert both_ways(phone, text="Room12") is None


def test_a_toast_matches_by_its_text_until_it_is_old_or_forgotten(sim, phone, monkeypatch):
    sim.toast = "Not checked in"
    assert phone.find(Selector(toast="checked in")) is None
    assert phone.find(Selector(id="absent", fallbacks=[{"toast_contains": "checked in"}])).text == "Not checked in"

    phone.forget_toasts()
    assert phone.find(Selector(toast_contains="checked")) is None

    sim.toast = "Done"
    assert phone.find_all(Selector(toast="Done"))
    monkeypatch.setattr("devices.driver.toasts.TOAST_SECONDS", 0)
    assert phone.wait_gone(Selector(toast="Done"))


@pytest.mark.parametrize(
    "keys", [{"toast": "a", "id": "b"}, {"toast": "a", "index": 1}, {"id": "b", "below": {"toast": "a"}}]
)
def test_a_toast_goes_with_no_key_of_an_element(keys):
    with pytest.raises(ValidationError, match="no element"):
        Selector(**keys)


# Aiming


COVERS = {
    "an advert": lambda sim: add_views(sim, widget("ImageView", "advert", FULL, clickable=True)),
    "a banner": lambda sim: add_views(sim, widget("ImageView", "advert", BOX, clickable=True)),
    "a notification": lambda sim: add_window(
        sim, "com.android.systemui", BOX, widget("View", "advert", BOX, clickable=True)
    ),
    "a window with no buttons": lambda sim: add_window(sim, "com.example.float", BOX, widget("View", "advert", BOX)),
    "an overlay": lambda sim: sim.popup(modal=False),
}


@every_profile
@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("is_known", [False, True])
def test_a_cover_is_noticed_also_on_a_known_screen(sim, phone, cover, is_known):
    if is_known:
        assert phone.aim(CHECKIN).cover is None
    COVERS[cover](sim)

    assert phone.aim(CHECKIN).cover is not None


@every_profile
def test_a_known_screen_is_checked_without_a_dump(sim, phone):
    first = phone.aim(CHECKIN)
    sim.requests.clear()

    assert phone.aim(CHECKIN).point == first.point == BOX.center
    assert dumps(sim) == 0
    assert phone.aim(CHECKIN, thorough=True).point == first.point
    assert dumps(sim) == 1


def test_the_part_that_a_bar_leaves_free_is_aimed_at(sim, phone):
    add_views(sim, widget("Button", "tab", Rect(0, 620, 1080, 800), "Shop"))

    assert phone.aim(CHECKIN)[1:3] == ((540, 600), None)
    assert phone.aim(CHECKIN, at=lambda box: box.center).cover.text == "Shop"


@pytest.mark.parametrize("toolkit", ["views", "compose"])
def test_a_button_that_has_become_disabled_is_noticed_through_its_label(sim, phone, toolkit):
    state, label = {"enabled": True}, Selector(text="Go")
    sim.app.toolkit = toolkit
    sim.app._home = lambda: [
        widget("LinearLayout", "", BOX, clickable=True, children=[widget("TextView", "", BOX, "Go")], **state)
    ]
    assert not phone.aim(label).is_disabled

    state["enabled"] = False

    assert phone.aim(label).is_disabled


def test_a_blank_view_that_takes_a_labels_taps_is_no_cover(sim, phone):
    parts = [widget("TextView", "", BOX, "Go"), widget("android.view.View", "", BOX, clickable=True)]
    sim.app._home = lambda: [widget("FrameLayout", "", BOX, children=parts)]

    assert phone.aim(Selector(text="Go")).cover is None


class Read(Selector):
    reads_text = True


def page_of(*labels):
    rows = [widget("TextView", "row", Rect(0, 300 + 100 * n, 900, 400 + 100 * n), x) for n, x in enumerate(labels)]
    return widget("FrameLayout", "", FULL, children=rows)


def read_row(sim, phone, *pages, **selector):
    """Returns the first row's text, and how many dumps it took."""
    sim.app._home = lambda: [page_of(*labels) for labels in pages]
    sim.requests.clear()
    text = phone.find(Read(id="row", **selector)).text
    return text, sum(each.method == "dumpWindowHierarchy" and each.params[1] > 0 for each in sim.requests)


@every_profile
@pytest.mark.parametrize("index", [None, 0])
def test_a_list_that_is_laid_out_as_before_is_read_anew_without_a_dump(sim, phone, index):
    duplicates.remembered.clear()

    assert [read_row(sim, phone, labels, index=index) for labels in ("abc", "def", "ghi")] == [
        ("a", 1),
        ("d", 0),
        ("g", 0),
    ]


@every_profile
def test_the_top_pages_row_is_read_whatever_was_seen_before(sim, phone):
    layouts = [("abc",), ("abc", "def"), ("gh", "i"), ("j", "kl"), ("m",), ("n", "o"), ("pq",)]
    for before, pages in itertools.permutations(layouts, 2):
        duplicates.remembered.clear()
        read_row(sim, phone, *before)

        assert read_row(sim, phone, *pages)[0] == pages[-1][0], before


def test_a_list_that_keeps_changing_is_dumped_straight_away_until_it_is_steady(sim, phone):
    duplicates.remembered.clear()
    read_row(sim, phone, "ab"), read_row(sim, phone, "abc")

    assert read_row(sim, phone, "abcd") == ("a", 1)
    assert "objInfo" not in [each.method for each in sim.requests]
    assert [read_row(sim, phone, "abcd")[1] for _ in range(2)] == [1, 0]


@every_profile
@pytest.mark.parametrize("clickable", [True, False])
def test_the_top_page_is_read_and_aimed_at(sim, phone, clickable):
    def page(label):
        return widget("FrameLayout", "", FULL, clickable=clickable, children=[widget("Button", "action", BOX, label)])

    sim.app._home = lambda: [page("Edit"), page("Send")]

    aim = phone.aim(Selector(id="action"))
    assert (aim.element.text, aim.cover) == ("Send", None)
    assert phone.find(Read(id="action")).text == "Send"
    assert phone.aim(Selector(text="Edit")).cover is not None


def test_in_compose_a_bar_covers_the_list_and_never_the_other_way_round(sim, phone):
    sim.app.toolkit = "compose"
    rows = widget("View", "list", FULL, children=[widget("Button", "row", BOX, "Row")], on_scroll=lambda pixels: None)
    sim.app._home = lambda: [widget("Button", "bar", BOX, "Bar"), rows]

    assert phone.aim(Selector(id="row")).cover.id == "bar"
    assert phone.aim(Selector(id="bar")).cover is None


@pytest.mark.parametrize(("container", "is_covered"), [("View", True), ("android.webkit.WebView", False)])
def test_with_no_drawing_order_the_later_view_is_on_top_except_in_a_web_page(container, is_covered):
    button = '<node text="{}" clickable="true" enabled="true" drawing-order="0" bounds="[0,0][100,50]"/>'
    screen = Screen.parse(
        f'<hierarchy><node class="{container}" bounds="[0,0][100,900]">{button.format("a")}{button.format("b")}</node>'
        "</hierarchy>"
    )

    assert [bool(screen.cover_of(screen.find(Selector(text=text)))) for text in "ab"] == [is_covered, False]


def test_an_element_that_is_sliding_is_aimed_at_where_it_stops(sim, phone):
    tops = iter([100, 100, 400, 400, 700, 700])
    place = {}
    sim.app._home = lambda: [widget("Button", "checkin", Rect(0, place["top"], 500, place["top"] + 100), "Go")]
    place["top"] = 0
    phone.size()
    sim.intercept(lambda request: place.update(top=next(tops, 1000)))

    assert phone.aim(CHECKIN).point == (250, 1050)


def test_so_is_one_that_only_a_dump_can_find(sim, phone):
    place = {"top": 100}
    sim.app._home = lambda: [widget("Button", "checkin", Rect(0, place["top"], 500, place["top"] + 100), "Go")]
    sim.on_next(lambda request: request.params[1:] == [200], faults.after(lambda: place.update(top=1000)))

    assert phone.aim(Selector(xpath='//*[@text="Go"]')).point == (250, 1050)


@needs_samples
@pytest.mark.parametrize(
    "name", ["bilibili_profile", "youtube_home", "compose_form_emoji", "flutter_chinese_xiaomi", "gmail_welcome"]
)
def test_nothing_covers_the_labels_and_buttons_of_a_real_screen(name):
    screen = Screen.parse((SAMPLES / f"{name}.xml").read_text(encoding="utf-8-sig"))
    buttons = [each for each in screen.elements if each.label or "clickable" in each.states]

    assert buttons
    assert [str(each) for each in buttons if screen.aim(each).cover] == []
