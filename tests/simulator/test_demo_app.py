import time
from datetime import date

import pytest

from simulator import PACKAGE, Costs

pytestmark = pytest.mark.slow


def element(d, name, **more):
    return d(resourceId=f"{PACKAGE}:id/{name}", **more)


def kinds(phone):
    return [(event.kind, event.name) for event in phone.events]


def test_every_tap_counts_and_the_status_is_shared_by_phones_until_the_day_ends(d, world):
    other = world.add_phone("sim-2", accounts=["10001"])
    other.open("home")
    world.today = lambda: date(2030, 1, 1)
    element(d, "checkin").click()
    element(d, "checkin").click()

    assert [(c.account, c.day) for c in world.checkins] == [("10001", date(2030, 1, 1))] * 2
    assert "Checked in today" in other.dump()
    world.today = lambda: date(2030, 1, 2)
    assert "Not checked in yet" in other.dump()


def test_a_signed_out_account_leads_to_the_sign_in_screen_and_blocks_no_other(d):
    d(text="Switch account").click()
    d(text="10003").click()
    assert element(d, "sign_in").exists
    assert not element(d, "checkin").exists

    d.app_start(PACKAGE, stop=True)
    assert element(d, "account_id").get_text() == "ID: 10001"


def test_the_old_screen_stays_during_a_transition_and_stopping_the_app_cancels_it(d, phone):
    phone.costs = Costs(transition=600)
    element(d, "open_feed").click()
    assert element(d, "checkin").exists

    d.app_stop(PACKAGE)
    phone.costs = Costs(transition=0.05, launch=0.05)
    d.app_start(PACKAGE)
    element(d, "open_settings").click()
    assert element(d, "dark_mode").wait()


def test_lists_scroll_to_their_end(d, phone):
    phone.app.accounts = [str(number) for number in range(40)]
    phone.open("accounts")
    assert element(d, "account_row").count == 12
    assert d(scrollable=True).scroll.to(text="39")

    d.open_url("demo://feed")
    assert element(d, "post_likes").get_text() == "1.2万"
    d(scrollable=True).scroll.toEnd()
    assert element(d, "feed_end").exists
    assert not d(scrollable=True).scroll.forward()


def test_posts_tell_a_double_tap_from_a_long_press(d, phone):
    phone.open("feed")
    d(text="Post 2").long_click()
    d.shell("input tap 300 300; input tap 300 300")

    assert [(post.liked, post.saved) for post in phone.app.posts[:2]] == [(True, False), (False, True)]
    assert [kind for kind, _ in kinds(phone)] == ["long_press", "tap", "tap", "double_tap"]


def test_the_settings_screen_reacts_to_each_gesture(d, phone):
    phone.open("settings")
    element(d, "dark_mode").click()
    element(d, "drag_source").drag_to(text="Drop here")
    element(d, "pinch_target").gesture((500, 1500), (600, 1500), (450, 1500), (650, 1500), steps=50)
    assert (phone.app.switches["dark_mode"], phone.app.dropped, phone.app.zoom) == (True, True, 2)

    element(d, "pinch_target").pinch_in()
    element(d, "password").set_text("abc")
    assert phone.app.zoom < 1
    assert (element(d, "password").get_text(), phone.app.password.text) == ("•••", "abc")


def test_a_finger_that_rests_before_moving_drags(d, phone):
    phone.open("settings")
    touch = d.touch.down(200, 1150)
    time.sleep(0.45)
    touch.move(500, 1150).up(800, 1150)

    assert kinds(phone) == [("drag", "drag_source")]
    assert phone.app.dropped


def test_the_canvas_has_a_button_in_its_picture_but_not_in_its_tree(d, phone):
    phone.open("canvas")
    phone.display.natural_size = (540, 960)
    red, green, _ = d.screenshot().getpixel((190, 590))
    d.click(190, 590)

    assert red > 180 > 80 > green
    assert "PLAY" not in d.dump_hierarchy()
    assert phone.app.score == 1


@pytest.mark.parametrize("modal", [True, False])
def test_a_popup_swallows_taps_until_it_is_dismissed(d, phone, world, modal):
    point = element(d, "checkin").center()
    phone.popup(buttons=["Update", "Later"], modal=modal)
    assert bool(element(d, "checkin").exists) is not modal
    d.click(*point)
    assert not world.checkins

    d(text="Later").click()
    d.click(*point)
    assert len(world.checkins) == 1


def test_the_keyboard_takes_the_first_back_and_the_app_the_second(d, phone):
    element(d, "note").click()
    assert "mInputShown=true" in d.shell("dumpsys input_method").output
    assert d.press("back")
    assert (phone.display.keyboard_shown, phone.display.foreground) == (False, PACKAGE)
    assert d.press("back")
    assert d.app_current()["package"] == "com.android.launcher3"
    assert not d.press("back")


def test_a_swipe_lock_opens_with_a_swipe(d, phone):
    phone.lock()
    d.swipe(500, 1700, 500, 300)
    assert phone.locked

    d.unlock()
    assert not phone.locked


def test_a_pin_lock_opens_only_with_its_pin(d, phone):
    phone.lock("2580")
    d.screen_on()
    d.shell("wm dismiss-keyguard; input text 1111; input keyevent ENTER")
    assert not element(d, "checkin").exists

    d.shell("input keyevent KEYCODE_2 KEYCODE_5; input text 80")
    d(text="Enter").click()
    assert element(d, "checkin").exists
    assert [kind for kind, _ in kinds(phone) if kind in ("wrong_pin", "unlock")] == ["wrong_pin", "unlock"]


def test_a_rotated_screen_is_laid_out_and_tapped_in_its_own_pixels(d, world):
    d.orientation = "left"
    element(d, "checkin").click()

    assert d.window_size() == d.screenshot().size == (1920, 1080)
    assert len(world.checkins) == 1
