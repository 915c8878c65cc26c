"""What pointing puts in a step, on screens that an app update has changed."""

import pytest

from core.phrases import UserError
from devices.screen.proposals import as_data, propose
from devices.screen.selectors import Selector
from editor.inspector import matching, selector_fields, selector_repair
from editor.inspector.selector_repair import Purpose
from editor.recording import recorded_steps
from tests.devices.test_proposals import chats, labelled, node, screen_of


def label(text, id="renamed", top=0, **more):
    return node((0, top, 900, top + 90), text=text, id=f"app:id/{id}", **more)


def point(step, slot, screen, text):
    ((kind, settings),) = step.items()
    element = labelled(screen, text)
    return selector_fields.fill(
        kind, settings, slot, selector_fields.Choice(as_data(propose(screen, element)), screen, element)
    ).settings


def found(screen, keys, **values):
    return screen.find_all(matching.read(keys).fill(values.__getitem__))


def posts(*titles):
    def post(top, title):
        like = node((500, top, 900, top + 90), kind="Button", text=f"Like {title}", id="app:id/heart", clickable="true")
        return node((0, top, 1000, top + 100), label(title, "name", top), like, kind="LinearLayout", id="app:id/card")

    return screen_of(*(post(100 * number, title) for number, title in enumerate(titles)))


@pytest.mark.parametrize(
    ("old", "shown", "new"),
    [
        (
            {"id": "old", "text": "ID: ${a}", "timeout": 3},
            "ID: 10001",
            {"id": "renamed", "text": "ID: ${a}", "timeout": 3},
        ),
        ({"id": "old", "text": "ID: ${a}"}, "账号：10001", {"id": "renamed", "text": "账号：${a}"}),
        ({"id": "old", "text_matches": "ID.*${a}"}, "ID 10001", {"id": "renamed", "text_matches": "ID.*${a}"}),
        ({"id": "old", "index": "${n}"}, "Any", {"id": "renamed", "index": "${n}"}),
        ({"id": "old", "text": "Signed in"}, "Signed in", {"id": "renamed", "text": "Signed in"}),
        ({"id": "old", "text": "Signed in"}, "Welcome", {"id": "renamed", "text": "Welcome"}),
        ({"id": "old", "text_matches": "Sign.*"}, "Signed in", {"id": "renamed", "text_matches": "Sign.*"}),
        ({"id": "old", "is_checked": True}, "Dark", {"id": "renamed", "is_checked": True}),
        ({"id": "old", "below": {"id": "gone"}, "index": 2}, "Any", {"id": "renamed"}),
    ],
)
def test_only_how_the_element_is_found_changes(old, shown, new):
    assert point({"wait_el": old}, "", screen_of(label(shown)), shown) == new


@pytest.mark.parametrize(
    "old",
    [
        {"id": "like", "inside": {"id": "post", "containing": {"id": "title", "text": "${title}"}}},
        {"id": "like", "right_of": {"id": "title", "text": "${title}"}},
    ],
)
def test_a_variable_inside_another_selector_still_picks_each_row(old):
    screen = posts("Tea", "Rice")

    new = point({"click_el": old}, "", screen, "Like Tea")

    assert [found(screen, new, title=title)[0].text for title in ("Tea", "Rice")] == ["Like Tea", "Like Rice"]


@pytest.mark.parametrize("part", [0, 1, 2], ids=["the row", "its name", "its other label"])
def test_a_row_that_has_become_a_layout_is_still_found_by_the_variable(part):
    screen = chats(("10001", "Ann"), ("10002", "Bob"), listed=True)
    element = [screen.around(labelled(screen, "10001"))[0], labelled(screen, "10001"), labelled(screen, "Ann")][part]

    new = selector_repair.repoint({"id": "account_row", "text": "${account}"}, Purpose.TARGET, screen, element)

    assert [each.bounds.top // 100 for each in found(screen, new, account="10002")] == ([] if part == 2 else [1])
    assert not found(screen, new, account="10003")


def test_a_variable_is_never_dropped():
    screen, step = screen_of(label("Help")), {"id": "old", "text": "ID: ${account}"}

    with pytest.raises(UserError, match="account"):
        point({"click_el": step}, "", screen, "Help")
    with pytest.raises(UserError, match="is a variable"):
        point({"once": {"identity": [{"value": "${account}"}]}}, "identity", screen, "Help")
    for typed in ({"text": "Help"}, {"image": "help.png"}):
        with pytest.raises(UserError, match="account"):
            selector_fields.fill("click_el", step, "", selector_fields.Choice(typed, screen, None))


def test_a_new_identity_gets_its_number_and_a_mended_one_reads_as_it_did():
    screen = screen_of(label("ID: 10001 · 120 pts"))

    def identity(old):
        return point({"once": old}, "identity", screen, "ID: 10001 · 120 pts")["identity"]

    assert recorded_steps.text_on(screen, identity({})) == "10001"
    assert identity({"identity": {"id": "old"}}) == {"id": "renamed"}
    assert identity({"identity": [{"id": "old", "pattern": "1.{4}"}, "${item}"]}) == [
        {"id": "renamed", "pattern": "1.{4}"},
        "${item}",
    ]


def test_a_check_that_is_spelled_with_if_el_is_mended_too():
    step = {"if_el": {"dedup": {"id": "old", "pattern": r"\d+"}}}

    assert point(step, "dedup", screen_of(label("ID: 1")), "ID: 1") == {"dedup": {"id": "renamed", "pattern": r"\d+"}}


def test_a_loop_gets_every_row_and_keeps_its_filter():
    screen = chats(("10001", "Hi"), ("10002", "Yes"), ("Add an account", "Free"))

    el = point({"for_each": {"el": {"id": "old", "text_matches": r"\d+"}}}, "el", screen, "10002")["el"]

    assert [each.text for each in screen.find_all(Selector.model_validate(el))] == ["10001", "10002"]


def test_inside_a_loop_a_row_s_button_is_proposed_for_the_loop_s_item():
    screen = posts("Tea", "Rice")

    keys, values = selector_repair.in_loop({"el": {"id": "name"}}, screen, labelled(screen, "Like Tea"))

    assert values == {"item": "Tea"}
    assert [each.text for each in found(screen, keys, item="Rice")] == ["Like Rice"]
