from pathlib import Path

import pytest

from devices.screen.dump import BadDump, Screen
from devices.screen.selectors import Selector

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "hierarchies"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample hierarchies are not beside the checkout")

SHOP = Screen.parse("""<hierarchy>
<node class="android.widget.FrameLayout" resource-id="shop:id/page" bounds="[0,0][400,600]">
  <node class="android.widget.LinearLayout" resource-id="shop:id/row" bounds="[0,0][400,100]">
    <node class="android.widget.TextView" text="Tea" bounds="[0,0][200,100]"/>
    <node class="android.widget.Button" text="Buy" content-desc="Buy tea" enabled="true" bounds="[190,0][400,100]"/>
  </node>
  <node class="android.widget.LinearLayout" resource-id="shop:id/row" bounds="[0,100][400,200]">
    <node class="android.widget.TextView" text="Rice" bounds="[0,100][200,200]"/>
    <node class="android.widget.Button" text="Buy" content-desc="Buy rice" bounds="[200,100][400,200]"/>
  </node>
  <node class="android.widget.CheckBox" text="Gift&#10;wrap" checked="true" bounds="[0,200][150,300]"/>
  <node class="a.Bar$Field" resource-id="coupon" hint="Coupon code" focused="true" bounds="[0,300][150,400]"/>
  <node text="Flat" bounds="[0,400][400,400]"/>
  <node visible-to-user="false" bounds="[0,400][400,500]"><node text="Hidden" bounds="[0,400][400,500]"/></node>
  <node text="Hi .." bounds="[0,500][150,600]"/>
</node></hierarchy>""")


def sample(name):
    return Screen.parse((SAMPLES / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"id": "page"}, ["page"]),
        ({"id": ["shop:id/page", "coupon"]}, ["coupon", "page"]),
        ({"id": "age"}, []),
        ({"text": ["Rice", "Tea"]}, ["Tea", "Rice"]),
        ({"text": "tea"}, []),
        ({"text_contains": "ic"}, ["Rice"]),
        ({"text_matches": "Ri"}, []),
        ({"text_matches": "Gift.*"}, ["Gift\nwrap"]),
        ({"desc_contains": "rice", "text": "Buy"}, ["Buy rice"]),
        ({"label_matches": "(?i)tea|buy RICE|coupon.*"}, ["Tea", "Buy rice", "coupon"]),
        ({"class": "Button", "index": -1}, ["Buy rice"]),
        ({"class": "Button", "index": 2}, []),
        ({"class": "Button", "is_enabled": False}, ["Buy rice"]),
        ({"is_checked": True}, ["Gift\nwrap"]),
        ({"is_focused": True}, ["coupon"]),
        ({"text": ["Flat", "Hidden"]}, []),
        ({"xpath": "//*[@text='Flat' or @text='Hidden']"}, []),
        ({"xpath": "//android.widget.Button", "is_enabled": True}, ["Buy tea"]),
        ({"xpath": "//node[@text='Rice']/../node[2]/@text"}, ["Buy rice"]),
        ({"xpath": "//a.Bar.Field"}, ["coupon"]),
        ({"xpath": "/hierarchy"}, []),
        ({"right_of": {"text": "Tea"}}, ["Buy tea"]),
        ({"text": "Buy", "right_of": {"text": "Rice"}}, ["Buy rice"]),
        ({"left_of": {"desc": "Buy rice"}}, ["Rice"]),
        ({"above": {"is_checked": True}}, ["Rice", "Tea"]),
        ({"below": {"text": "Tea"}, "above": {"id": "coupon"}}, ["Rice", "Gift\nwrap"]),
        ({"below": {"text": "Absent"}}, []),
        ({"containing": {"text": "Rice"}}, ["row", "page"]),
        ({"text": "Buy", "inside": {"id": "row", "containing": {"text": "Rice"}}}, ["Buy rice"]),
        ({"text": "Absent", "fallbacks": [{"id": "absent"}, {"text": "Rice"}, {"text": "Tea"}]}, ["Rice"]),
        ({"text": "Rice", "fallbacks": [{"text": "Tea"}]}, ["Rice"]),
        ({}, []),
    ],
    ids=str,
)
def test_what_a_selector_matches(data, expected):
    found = SHOP.find_all(Selector.model_validate(data))

    assert [element.desc or element.text or element.short_id for element in found] == expected


def test_two_dots_may_be_an_emoji_until_the_true_label_is_known():
    element = SHOP.find(Selector(text="Hi 😀"))
    assert element.blurred

    known = SHOP.with_labels({element.position: ("Hi 🌱", "")})
    assert known.find(Selector(text="Hi 😀")) is None
    assert not known.find(Selector(xpath="//*[@text='Hi 🌱']")).blurred


def test_a_miss_is_explained_by_the_most_similar_elements():
    assert [str(element) for element in SHOP.nearest(Selector(text="rices"), 1)] == ["text=Rice"]
    assert [str(element) for element in SHOP.nearest(Selector(id="shop:id/cupon"), 1)] == ["id=coupon"]


@pytest.mark.parametrize("text", ["", "ERROR: could not get idle state.", "<html/>", "<hierarchy><node"])
def test_what_is_not_a_dump_is_not_an_empty_screen(text):
    with pytest.raises(BadDump):
        Screen.parse(text)


@needs_samples
@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.xml")))
def test_every_labelled_element_of_a_real_screen_can_be_singled_out(name):
    screen = sample(name)
    assert screen.elements

    for element in screen.elements:
        if element.label:
            data = {"text" if element.text else "desc": element.label}
            index = [match.position for match in screen.find_all(Selector(**data))].index(element.position)
            assert screen.find(Selector(**data, index=index)) is element


@needs_samples
@pytest.mark.parametrize(
    ("name", "relation", "counts"),
    [("douyin_profile.xml", "left_of", ["8", "119", "0"]), ("bilibili_profile.xml", "above", ["1288", "75", "4447"])],
)
def test_a_profiles_counts_are_read_by_their_labels(name, relation, counts):
    found = [sample(name).find(Selector(**{relation: {"text": label}})) for label in ("粉丝", "关注", "获赞")]

    assert [element.text for element in found] == counts


@needs_samples
def test_a_stack_trace_around_the_dump_changes_nothing():
    assert sample("bilibili_profile_miui_raw_stdout.txt").elements == sample("bilibili_profile.xml").elements


@pytest.mark.parametrize(
    ("order", "clickable", "covered"), [(3, "true", True), (1, "true", False), (3, "false", False)]
)
def test_an_apps_own_backdrop_covers_what_is_drawn_before_it(order, clickable, covered):
    screen = Screen.parse(f"""<hierarchy><node class="Frame" bounds="[0,0][100,200]">
        <node class="View" bounds="[0,0][100,200]" clickable="{clickable}" drawing-order="{order}"/>
        <node class="Button" text="Go" bounds="[10,10][50,30]" clickable="true" drawing-order="2"/>
    </node></hierarchy>""")

    assert bool(screen.cover_of(screen.find(Selector(text="Go")))) == covered
