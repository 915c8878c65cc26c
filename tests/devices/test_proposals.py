import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devices.screen.dump import Screen
from devices.screen.label_patterns import for_account
from devices.screen.proposals import as_data, element_at, for_reading, for_rows, for_sign, proposals, propose
from devices.screen.selectors import Selector
from jobs.steps.texts import extract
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
@pytest.mark.slow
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


def labelled(screen, label):
    return next(element for element in screen.elements if element.label == label)


def chats(*rows, ids=("k1a", "k1b"), listed=False):
    """A chat list. A row is a name, its latest message and perhaps a count of unread ones."""

    def chat(top, name, message, unread=None):
        parts = [
            *([node((0, top, 40, top + 40), text=unread, id="app:id/unread")] if unread else []),
            node((100, top, 600, top + 50), text=name, id=ids[0] and f"app:id/{ids[0]}"),
            node((100, top + 50, 900, top + 100), text=message, id=ids[1] and f"app:id/{ids[1]}"),
        ]
        return node((0, top, 1000, top + 100), *parts, kind="RelativeLayout", clickable="true")

    shown = [chat(100 * number, *row) for number, row in enumerate(rows)]
    return screen_of(*([node((0, 0, 1000, 900), *shown, kind="RecyclerView")] if listed else shown))


def name_beside(screen, element):
    row = next(each for each in (element, *screen.around(element)) if "clickable" in each.states)
    return next(each.text for each in screen.within(row) if each.bounds.left == 100)


NAMES = ["Ann", "Annie", "Team 18", "Team 19", "18班", "张三", "张三(销售)", "小明..", "小明明", "10001", "100012"]
ROWS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(["See you", "[Photo]", "At 5"]), st.sampled_from([None, "3"])),
    min_size=2,
    max_size=4,
    unique_by=lambda row: row[0],
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(today=ROWS, later=ROWS, listed=st.booleans())
def test_nothing_in_a_chat_s_row_is_later_found_in_another_person_s(today, later, listed):
    before, after = chats(*today, listed=listed), chats(*later, ids=("m2c", "m2d"), listed=listed)
    row = next(each for each in before.elements if "clickable" in each.states)

    for element in (row, *before.within(row)):
        found = after.find(propose(before, element))

        assert found is None or name_beside(after, found) == today[0][0]
        if element.short_id != "unread":
            assert (found is not None) == (today[0][0] in [each[0] for each in later])


@pytest.mark.parametrize(
    ("today", "later"),
    [
        ("Calls, 1 new notification", "Calls"),
        ("消息(3)", "消息(99+)"),
        ("喜欢 86", "喜欢 1.2万"),
        ("3 unread messages", "12 unread messages"),
        ("Ann&#10;See you&#10;10:32", "2&#10;Ann&#10;Lunch?&#10;11:05"),
    ],
)
def test_a_count_or_a_latest_message_in_a_label_is_left_out(today, later):
    def tabs(label):
        return screen_of(*(node((x, 0, x + 99, 99), desc=d, clickable="true") for x, d in ((0, "Annie"), (100, label))))

    assert tabs(later).find(Selector.model_validate(proposed_at(tabs(today), 105, 5))).bounds.left == 100


@pytest.mark.parametrize(
    ("done", "also_done", "not_done"),
    [
        ("Checked in today", "Checked in today", "Not checked in yet"),
        ("已连续签到 3 天", "已连续签到 12 天", "已连续签到 0 天"),
        ("Tasks 1/1", "Tasks 1/1", "Tasks 0/1"),
        ("Checked in at 09:05", "Checked in at 10:41", "Not checked in"),
    ],
)
def test_a_sign_matches_its_words_on_another_day_and_not_their_opposite(done, also_done, not_done):
    def status(text):
        return screen_of(node((0, 0, 500, 100), id="app:id/status", text=text))

    sign = Selector.model_validate(for_sign(status(done), labelled(status(done), done)))

    assert status(also_done).find(sign)
    assert not status(not_done).find(sign)


def test_a_sign_in_a_list_is_about_its_own_row():
    today, later = chats(("Check in", "Done"), ("Share", "To do")), chats(("Check in", "To do"), ("Share", "Done"))

    assert not later.find(Selector.model_validate(for_sign(today, labelled(today, "Done"))))


@pytest.mark.parametrize(
    ("label", "account", "other_label", "other"),
    [
        ("ID: 10001", "10001", "ID: 7", "7"),
        ("ID: 10001 · 120 pts", "10001", "ID: 10002 · 123456 pts", "10002"),
        ("ID: 10001 · 120 pts", "10001", "ID: · 120 pts", None),
        ("Lv.3 · 99 pts · UID:10001", "10001", "Lv.4 · 100000 pts · UID:10002", "10002"),
        ("张三 (10001)", "10001", "李四2 (10002)", "10002"),
        ("手机 138****0001", "138****0001", "手机 138****0002", "138****0002"),
        ("Ann 138 0001 0001", "138 0001 0001", "Bob 138 0001 0002", "138 0001 0002"),
        ("账号：ann_01", "ann_01", "账号：bob_01", "bob_01"),
        ("Team 18", "Team 18", "Club 18", "Club 18"),
        ("ann20240", "ann20240", "bob20240", "bob20240"),
        ("Account settings", "Account settings", "Bob", "Bob"),
    ],
)
def test_an_identity_s_pattern_picks_the_account_and_tells_it_from_the_next(label, account, other_label, other):
    pattern = for_account(label)

    assert (extract(label, pattern), extract(other_label, pattern)) == (account, other)


@pytest.mark.parametrize(("text", "other"), [("ID: 10001", "ID: bob"), ("10001", "10002"), ("Ann", "Bob")])
def test_a_reading_finds_the_next_account_s_label(text, other):
    def profile(account):
        return screen_of(node((0, 0, 500, 100), text="Me"), node((0, 100, 500, 200), id="app:id/a1", text=account))

    reading = Selector.model_validate(for_reading(profile(text), labelled(profile(text), text)))

    assert profile(other).find(reading).text == other


@pytest.mark.parametrize("ids", [("name", "last"), ("k1a", "k1b"), ("", "")])
@pytest.mark.parametrize("count", [1, 2])
def test_a_loop_s_selector_finds_that_label_in_every_row_of_a_longer_list(ids, count):
    rows = [("Ann", "Hi"), ("Bob", "Yes"), ("Cy", "No")]
    today, later = chats(*rows[:count], ids=ids, listed=True), chats(*rows, ids=ids, listed=True)

    selector = Selector.model_validate(for_rows(today, labelled(today, "Ann")))

    assert [each.text for each in later.find_all(selector)] == ["Ann", "Bob", "Cy"]


def test_a_masked_account_s_row_is_found_by_its_number():
    today, later = (chats(*((f"138****000{n}", "Hi") for n in order)) for order in ("12", "21"))

    assert later.find(propose(today, labelled(today, "138****0001"))).text == "138****0001"


def test_an_element_outside_the_app_is_proposed_with_its_package():
    app = node((0, 100, 1000, 1000), node((0, 100, 99, 199), text="Back", package="app"), package="app")
    bar = node((0, 0, 1000, 100), node((0, 0, 99, 99), text="Back", package="bar"), package="bar")
    screen = Screen.parse(f"<hierarchy>{app}{bar}</hierarchy>")

    assert proposed_at(screen, 5, 5) == {"text": "Back", "package": "bar"}
    assert proposed_at(screen, 5, 105) == {"text": "Back"}
