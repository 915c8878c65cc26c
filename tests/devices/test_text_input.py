"""Typing is right or fails, on every kind of phone and in every toolkit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devices.driver import NotSent
from devices.driver.text_input import TextRefused, Typed, Way, shows
from devices.screen.selectors import Selector
from simulator.screen.nodes import Entry, Rect, widget
from tests.devices.test_driver import calls, door, every_profile, phone, port, profile, sim, world  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def _brief_waits(monkeypatch):
    for name in ("READ_BACK_SECONDS", "FOCUS_SECONDS", "UNSEEN_PASTE_SECONDS"):
        monkeypatch.setattr(f"devices.driver.text_input.{name}", 0)


def fill(phone, name, text, **options):
    return phone.fill(phone.aim(Selector(id=name)), text, **options)


@every_profile
@pytest.mark.parametrize("toolkit", ["views", "compose", "flutter"])
def test_a_field_is_replaced_added_to_and_emptied(sim, phone, toolkit):
    sim.app.toolkit, sim.display.stale_cache = toolkit, True
    sim.open("settings")
    sim.app.nickname.text = "old"

    assert fill(phone, "nickname", "早上好 😀") == Typed(Way.SET)
    assert phone.type_text("!") == Typed(Way.PASTE)
    assert sim.app.nickname.text == "早上好 😀!"
    fill(phone, "password", "secret")
    assert phone.clear_text(Selector(id="nickname"))
    assert (sim.app.nickname.text, sim.app.password.text) == ("", "secret")


def test_a_compose_field_is_found_by_its_label(sim, phone):
    sim.app.toolkit = "compose"
    sim.open("settings")

    assert phone.set_text(Selector(text="Nickname"), "小明")
    assert sim.app.nickname.text == "小明"


def test_a_field_whose_hint_changes_with_the_focus_is_filled(sim, phone):
    entry = Entry()
    sim.app._home = lambda: [
        widget("EditText", "", Rect(0, 200, 900, 300), entry=entry, hint="Tea" if entry.focused else "Search")
    ]

    assert phone.set_text(Selector(text="Search"), "coffee")
    assert entry.text == "coffee"


@every_profile
@pytest.mark.parametrize(
    ("name", "way", "held"), [("mobile", Way.SET, "138 0001 0001"), ("pasted", Way.PASTE, "13800010001")]
)
def test_the_next_way_is_tried_until_the_field_shows_the_text(sim, phone, name, way, held):
    sim.open("form")
    sim.app.form[name].text, sim.clipboard = "7", "mine"

    assert fill(phone, name, "13800010001") == Typed(way)
    assert (sim.app.form[name].text, sim.clipboard) == (held, "mine")


@pytest.mark.parametrize("name", ["pasted", "pin", "mobile"])
@pytest.mark.parametrize("at_the_cursor", [False, True])
def test_a_secret_stays_off_the_clipboard(sim, phone, name, at_the_cursor):
    sim.open("form")
    if at_the_cursor:
        phone.tap(*phone.find(Selector(id=name)).center)
        phone.type_text("24", secret=True)
        phone.type_text("6", secret=True)
    else:
        fill(phone, name, "246", secret=True)

    assert sim.app.form[name].text == "246"
    assert "setClipboard" not in calls(sim)


@pytest.mark.parametrize(
    ("name", "text"), [("sealed", "hunter2"), ("amount", "1.5"), ("amount", "-5"), ("amount", "abc")]
)
def test_a_field_that_ignores_or_changes_the_text_fails(sim, phone, name, text):
    sim.open("form")

    with pytest.raises(TextRefused, match="did not take the text") as caught:
        fill(phone, name, text, secret=True)
    assert "text=" not in str(caught.value)


def test_a_field_that_only_moves_has_not_taken_the_text(sim, phone):
    entry = Entry(accepts=())
    sim.app._home = lambda: [
        widget("EditText", "chat", Rect(0, top := 1100 if entry.focused else 1700, 900, top + 100), entry=entry)
    ]

    with pytest.raises(TextRefused):
        fill(phone, "chat", "hello")


def test_a_job_can_say_that_its_field_rewrites_the_text(sim, phone):
    sim.open("form")

    assert fill(phone, "amount", "1.5", reformats=True) == Typed(Way.SET)
    with pytest.raises(TextRefused):
        fill(phone, "sealed", "1.5", reformats=True)


@every_profile
def test_a_code_goes_into_its_six_boxes(sim, phone):
    sim.open("form")
    phone.tap(*phone.find(Selector(id="box1")).center)

    assert phone.type_text("482913") == Typed(Way.KEYS)
    assert [box.text for box in sim.app.code] == list("482913")


@pytest.mark.parametrize("accepts", [("set", "paste", "keys"), ("keys",)])
@pytest.mark.parametrize("name", ["pin", "amount"])
def test_a_field_that_submits_and_empties_itself_gets_the_text_once(sim, phone, name, accepts):
    sim.open("form")
    submitted, entry = [], sim.app.form[name]
    entry.accepts, entry.filter = accepts, lambda text: (submitted.append(text) or "") if len(text) == 6 else text

    if name == "pin":
        assert not fill(phone, name, "123456", secret=True).read_back
    else:
        with pytest.raises(TextRefused):
            fill(phone, name, "123456", secret=True)

    assert (submitted, entry.text) == (["123456"], "")
    assert "setClipboard" not in calls(sim)


def test_a_field_that_takes_nothing_never_has_the_secret_put_on_the_clipboard(sim, phone):
    sim.open("form")

    with pytest.raises(TextRefused):
        fill(phone, "sealed", "hunter2", secret=True)

    assert {request.params[1] for request in sim.requests if request.method == "setClipboard"} == {"h", ""}


def test_text_never_goes_to_the_field_that_kept_the_focus(sim, phone):
    sim.open("settings")
    fill(phone, "nickname", "name")
    sim.display.focus_on = lambda entry: None

    fill(phone, "password", "secret")

    assert (sim.app.nickname.text, sim.app.password.text) == ("name", "secret")


def test_text_is_not_sent_again_to_a_page_that_has_gone_on(sim, phone):
    sim.open("form")
    sim.app.form["mobile"].filter = lambda text: sim.app.open("settings") or text

    assert fill(phone, "mobile", "482913") == Typed(Way.SET, read_back=False)
    assert [event.text for event in sim.events if event.kind in ("text", "key")] == ["482913"]


@pytest.mark.parametrize("profile", ["android-7"])
def test_a_password_cannot_be_read_back_before_android_8(sim, phone):
    sim.open("settings")

    assert fill(phone, "password", "secret") == Typed(Way.SET, read_back=False)
    assert sim.app.password.text == "secret"


@every_profile
@pytest.mark.parametrize(("text", "secret", "way"), [("你好", False, Way.PASTE), ("hunter2", True, Way.KEYS)])
def test_an_app_that_hides_its_tree_is_typed_into_unseen(sim, phone, text, secret, way):
    point = phone.find(Selector(id="note")).center
    sim.app.toolkit = "hidden"
    phone.tap(*point)

    assert phone.type_text(text, secret=secret) == Typed(way, read_back=False)
    assert sim.app.note.text == text
    assert phone.clear_text() == Typed(Way.KEYS, read_back=False)
    assert sim.app.note.text == ""


def test_a_button_is_not_tapped_in_order_to_type(world, phone):
    with pytest.raises(NotSent, match="is a button"):
        fill(phone, "checkin", "x")
    assert not world.checkins


@pytest.mark.parametrize(
    ("shown", "text", "is_right"),
    [
        ("(555) 010-2030", "5550102030", True),
        ("+86 138 0001 0001", "13800010001", True),
        ("¥1,000.00", "1000", True),
        ("AB12", "ab12", True),
        ("小明, 昵称", "小明", True),
        ("•••d", "abcd", True),
        ("•••", "abcd", False),
        ("1.00", "100", False),
        ("0.01", "1", False),
        ("5", "-5", False),
        ("-5", "5", False),
        ("oldnew", "new", False),
        ("", " ", False),
    ],
)
def test_formatting_is_allowed_and_another_value_is_not(shown, text, is_right):
    assert shows(shown, text) is is_right


@given(st.text("ab1 2好", min_size=1).map(str.strip).filter(bool), st.sampled_from("xy9"))
def test_a_field_with_a_character_more_or_less_does_not_show_the_text(text, extra):
    assert shows(text, text)
    assert not any(shows(shown, text) for shown in (text[:-1], text + extra, extra + text))
