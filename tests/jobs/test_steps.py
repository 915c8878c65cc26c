"""Each step through the real driver, judged by what the simulated phone recorded."""

import base64
import io
from datetime import datetime

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from core import clock
from core.secrets import vault
from simulator import PACKAGE, faults


def test_taps_land_on_points_elements_and_points_within_elements(stage):
    stage.phone.display.natural_size = (720, 1280)

    stage.succeed("""
    - tap: 360, 427
    - tap: [0.5, 0.3333]
    - tap: 50%, 33.33%
    - click_el: {id: checkin, at: [0.0, 1.0]}
    """)

    assert stage.taps == ["checkin"] * 4
    assert [event.points[0] for event in stage.phone.events] == [(360, 427)] * 3 + [(40, 465)]
    assert "off this 720×1280 screen" in stage.fail("- tap: 1000, 5")


def test_long_press_and_double_tap(stage):
    stage.succeed("[long_press: {text: Post 1, duration: 0.5}, double_tap: {text: Post 2}]", screen="feed")

    first, second = stage.phone.app.posts[:2]
    assert (first.saved, first.liked, second.saved, second.liked) == (True, False, False, True)


def test_drag_pinch_and_swipes(stage):
    stage.succeed(
        """
        - drag: {from: {id: drag_source}, to: {id: drop_target}}
        - pinch: {direction: out, el: {id: pinch_target}, factor: 4}
        - pinch: {direction: in, el: {id: pinch_target}}
        - swipe: {from: "100, 200", to: [0.5, 0.5]}
        - swipe: {direction: left, el: {id: pinch_target}, distance: 0.5}
        - swipe: up
        """,
        screen="settings",
    )

    assert stage.phone.app.dropped
    assert stage.phone.app.zoom == pytest.approx(2, 0.01)
    lines = [(event.points[0], event.points[-1]) for event in stage.phone.events if event.kind == "swipe"]
    assert lines == [((100, 200), (540, 960)), ((780, 1570), (300, 1570)), ((540, 1344), (540, 576))]


def test_scrolling_finds_an_element_and_stops_at_the_end_of_the_list(stage):
    stage.succeed(
        """
        - scroll_to: {text: Post 20}
        - long_press: {text: Post 20}
        - scroll_to: {text: Post 2, direction: up, list: {id: feed}}
        """,
        screen="feed",
    )
    assert stage.phone.app.posts[19].saved

    assert "The list ended without" in stage.fail("- scroll_to: {text: Post 99}", screen="feed")
    assert len(stage.events("swipe")) < 15
    assert "not ended after 2 swipes" in stage.fail("- scroll_to: {text: Post 30, max_swipes: 2}", screen="feed")


def test_a_ticking_label_is_not_taken_for_a_moving_list(stage):
    assert "The list ended" in stage.fail("- scroll_to: {text: Nothing}", screen="settings")
    assert len(stage.events("swipe")) == 2


def test_for_each_scrolls_through_a_list_and_back(stage):
    accounts = stage.phone.app.accounts = [f"user{number}" for number in range(40)]

    stage.succeed(
        """
        - for_each: {el: {id: account_row}, scroll: true, steps: [set_var: {as: seen, value: "${item}"}]}
        - wait_el: {text: user0}
        """,
        screen="accounts",
    )

    assert [detail for kind, _, detail in stage.log if kind == "set_var"] == [f"seen = {name}" for name in accounts]


def test_text_is_typed_cleared_and_copied_in_any_script(stage):
    stage.succeed(
        """
        - input_text: {id: password, value: x}
        - clear_text: {id: password}
        - set_clipboard: 早上好 é
        - read_clipboard: copied
        - click_el: {id: nickname}
        - type_text: old
        - clear_text
        - type_text: "${copied} 🌱"
        - hide_keyboard
        - hide_keyboard
        """,
        screen="settings",
    )

    app = stage.phone.app
    assert (app.nickname.text, app.password.text, app.screen) == ("早上好 é 🌱", "", "settings")
    assert not stage.phone.display.keyboard_shown


def test_apps_links_and_the_screen(stage):
    stage.succeed(f"""
    - grant_permission: {{package: {PACKAGE}, permissions: camera}}
    - stop_app: {PACKAGE}
    - clear_app: {PACKAGE}
    - open_app: {PACKAGE}
    - set_var: {{as: q, value: "a&b=c d"}}
    - open_link: demo://profile?q=${{q}}
    - wait_el: {{id: profile_name}}
    - press_key: back
    - wait_gone: {{id: profile_name}}
    - rotate: left
    - screen_off
    - unlock
    """)

    kinds = [kind for kind, _ in stage.events("grant", "clear", "link", "rotate", "screen_off", "screen_on")]
    assert kinds == ["grant", "clear", "link", "rotate", "screen_off", "screen_on"]
    assert any("demo://profile?q=a%26b%3Dc%20d" in command for command in stage.phone.commands)
    assert stage.phone.display.rotation == 1


def test_an_element_that_stays_fails_the_wait_for_it_to_go(stage):
    assert "id=checkin still showed" in stage.fail("- wait_gone: {id: checkin, timeout: 0.1}")


def test_a_screen_that_never_settles_holds_up_nothing(stage):
    stage.succeed("[wait_still: {quiet: 0.1, timeout: 30}, wait_still: {quiet: 0.1, compare: picture, timeout: 30}]")
    assert [detail for *_, detail in stage.log] == ["", ""]

    stage.succeed("[wait_still: {quiet: 0.2, timeout: 0.3}, click_el: {id: dark_mode}]", screen="settings")
    assert stage.log[0][2] == "The screen kept changing."
    assert stage.phone.app.switches["dark_mode"]


def test_counts_are_read_as_numbers_and_variables_are_set(stage):
    stage.succeed(
        """
        - read_el: {above: {text: Likes}, as: likes, number: true}
        - read_el: {id: followers_count, as: fans, number: true}
        - set_var: {as: sum, value: "${likes}", add: "${fans}"}
        - set_var: {as: sum, add: -0.5}
        - pick: {as: word, values: [a, b]}
        - wait: {seconds: 0, up_to: 0.01}
        """,
        screen="profile",
    )

    details = [detail for *_, detail in stage.log]
    assert details[:4] == ["likes = 53000", "fans = 15000", "sum = 68000", "sum = 67999.5"]
    assert details[4] in {"word = a", "word = b"}
    assert "“Demo” is not one number" in stage.fail("- read_el: {id: title, as: n, number: true}")


def test_conditions(stage, set_clock):
    set_clock(datetime(2030, 1, 7, 23, 30, tzinfo=clock.zone()))
    expected = {
        "visible: {id: checkin}": True,
        "not_visible: {id: checkin}": False,
        "text: [签到, checked in]": True,
        "text: Nothing": False,
        f"app: {PACKAGE}": True,
        "app: com.other": False,
        "value: 1.2万, at_least: 12000, less_than: 1.3w": True,
        "value: '9', more_than: 10": False,
        "value: abc, equals: [x, abc], contains: b": True,
        "value: abc, matches: '${dot}+'": False,
        "read: {id: account_id}, matches: 'ID: .'": True,
        "read: {id: absent}, equals: ''": False,
        "count: {class: Button}, equals: 9": True,
        "after: '22:00', before: '02:00', days: mon": True,
        "after: '09:00', before: '18:00'": False,
        "any: [{app: com.other}, {not: {text: Nothing}}]": True,
        "all: [{text: Demo}, {days: 周二}]": False,
    }

    steps = [f"- wait: {{seconds: 0, when: {{{condition}}}}}" for condition in expected]
    stage.succeed("\n".join(["- set_var: {as: dot, value: .}", *steps]))

    assert dict(zip(expected, (result == "ok" for _, result, _ in stage.log[1:]), strict=True)) == expected


def test_if_while_break_and_end(stage):
    stage.succeed("""
    - set_var: {as: n, value: 0}
    - while: {value: "${n}", less_than: 2, steps: [click_el: {id: checkin}, set_var: {as: n, add: 1}]}
    - if: {text: Checked in today, then: [click_el: {id: note}], else: [click_el: {id: open_feed}]}
    - loop: {forever: true, steps: [{group: {steps: [break]}}, {click_el: {id: checkin}}]}
    - for_each: {values: [a, b, c], steps: [{break: {when: {value: "${item}", equals: b}}}, {click_el: {id: note}}]}
    - end
    - click_el: {id: checkin}
    """)

    assert stage.taps == ["checkin", "checkin", "note", "note"]


def test_a_while_whose_condition_never_ends_fails(stage, monkeypatch):
    monkeypatch.setattr("jobs.steps.checks.MAX_ROUNDS", 3)

    assert "still holds after 3 rounds" in stage.fail("- while: {text: Demo, steps: [click_el: {id: checkin}]}")
    assert len(stage.taps) == 3


def test_an_assertion_says_what_it_saw(stage):
    assert "Too few. The value was “3”." in stage.fail("- assert: {value: 3, at_least: 5, message: Too few.}")


def test_ending_as_a_failure_passes_every_step_that_forgives(stage):
    reason = stage.fail("""
    - for_each:
        values: [a, b]
        on_error: continue
        steps:
          - retry: {optional: true, steps: [click_el: {id: checkin}, end: {result: failure, message: "No ${item}"}]}
    """)

    assert reason.endswith("No a")
    assert stage.taps == ["checkin"]


def test_retry_goes_round_until_its_steps_work(stage):
    tries = "- retry: {attempts: %s, delay: 0, steps: [set_var: {as: n, add: 1}, assert: {value: '${n}', equals: 3}]}"

    stage.succeed(tries % 3)
    assert "The value was “2”" in stage.fail(tries % 2)


def test_on_failure_and_finally_run_after_the_failed_screen_is_kept(stage):
    tidy = {
        "on_failure": "[set_clipboard: '${error}', click_el: {id: open_feed}, wait_el: {id: absent, timeout: 0}]",
        "finally": "- press_key: home",
    }

    reason = stage.fail("- wait_el: {id: nothing, timeout: 0}", **tidy)
    assert stage.phone.clipboard == reason
    assert stage.events() == [("tap", "open_feed"), ("key", "")]
    assert b"id/checkin" in default_storage.open(stage.last.hierarchy.name).read()

    stage.succeed("- wait: 0", **tidy)
    assert stage.events() == [("key", "")]

    assert "timeout" in stage.fail("- wait: 60", timeout="0.5", **tidy)
    assert ("key", "") in stage.events()


def test_a_failure_while_tidying_up_does_not_have_the_work_done_again(stage):
    run = stage.succeed(
        "- click_el: {id: checkin}", retry="{max_attempts: 2, delay: 0}", **{"finally": "- end: failure"}
    )

    assert str(run.reason).startswith("Tidying up failed")
    assert stage.taps == ["checkin"]


def test_a_miss_names_the_app_in_front_and_the_nearest_elements(stage):
    reason = stage.fail("- click_el: {text: Check In, timeout: 0}")

    assert f'In front: {PACKAGE}. On the screen: id=checkin text="Check in";' in reason


def test_a_slow_screen_gets_one_tap_and_a_lost_reply_no_second_one(stage):
    stage.phone.on_next_tap("dark_mode", faults.LOSE_REPLY)

    stage.fail("- retry: {delay: 0, steps: [click_el: {id: dark_mode}]}", screen="settings")

    assert stage.taps == ["dark_mode"]
    assert stage.log[-1][1] == "unknown"


def test_passwords_stay_out_of_the_log_the_hierarchy_and_the_screenshot(stage):
    secret = "it's <long> " + "x1" * 60
    vault.store("pw", secret)

    reason = stage.fail(
        """
        - input_text: {id: nickname, value: "${secret.pw}"}
        - read_el: {id: nickname, as: seen}
        - screenshot
        - wait_el: {id: nickname, text_matches: "${secret.pw}!", timeout: 0}
        """,
        screen="settings",
    )

    assert stage.phone.app.nickname.text == secret
    assert "x1x1" not in reason + str(stage.log) + default_storage.open(stage.last.hierarchy.name).read().decode()
    for name in (stage.last.screenshot.name, stage.log[2][2].split()[-1].rstrip(".")):
        assert Image.open(default_storage.open(name)).convert("L").crop((70, 530, 1010, 630)).getextrema()[1] < 20

    stage.fail("[input_text: {id: note, value: hunter22, sensitive: true}, end: failure]")
    assert b"hunter22" not in default_storage.open(stage.last.hierarchy.name).read()


def test_a_canvas_is_tapped_by_picture_and_read_by_ocr(stage):
    pytest.importorskip("rapidocr", reason="the extra “ocr” is not installed")
    stage.phone.open("canvas")
    button = io.BytesIO()
    Image.open(io.BytesIO(stage.phone.display.screenshot())).crop((320, 1080, 760, 1280)).save(button, "PNG")
    default_storage.save("pictures/play.png", ContentFile(button.getvalue()))
    data = base64.b64encode(button.getvalue()).decode()
    stage.phone.display.natural_size = (720, 1280)

    stage.succeed(
        f"""
        - click_el: {{image: play.png}}
        - click_el: {{id: absent, fallbacks: [image: "data:image/png;base64,{data}"]}}
        - click_el: {{ocr: play}}
        - read_el: {{ocr: Score, number: true, as: score}}
        """,
        screen="canvas",
    )

    assert stage.phone.app.score == 3
    assert stage.log[-1][2] == "score = 3"
