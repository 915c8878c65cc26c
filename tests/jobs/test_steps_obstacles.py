"""Pop-ups, dark screens and locks, and how the steps that meet them keep to "once"."""

import pytest

from core.secrets import vault
from jobs.models import ScreenLock, Watcher
from jobs.preferences import UNLOCK_SECRET
from simulator import faults

LATER = "- {label: Update, el: {text: Later}}"
CHECK_IN = "- once: {identity: a, steps: [click_el: {id: checkin}]}"


def test_a_watcher_dismisses_a_popup_that_comes_between_steps_and_is_logged(stage):
    stage.phone.on_next_tap("open_settings", faults.after(lambda: stage.phone.popup("Update?", ["Now", "Later"])))

    stage.succeed("[click_el: {id: open_settings}, input_text: {id: nickname, value: x}]", watchers=LATER)

    assert stage.taps == ["open_settings", "button2", "nickname"]
    assert ("watcher", "ok", "Tapped id=button2 text=Later.") in stage.log


def test_the_sites_watchers_work_in_every_job_and_a_hidden_element_is_not_absent(stage):
    Watcher.objects.create(name="Rate", shows="Rate us")
    Watcher.objects.create(name="Allow", shows="camera", button="Allow", app="com.android.permissioncontroller")
    Watcher.objects.create(name="Off", button="Deny", enabled=False)
    Watcher.objects.create(name="Elsewhere", button="Deny", app="com.other")
    stage.phone.open("home")
    stage.phone.popup("Rate us!", ["OK"])
    stage.phone.popup("Use the camera?", ["Deny", "Allow"], package="com.android.permissioncontroller")

    stage.succeed("- click_el: {id: checkin, when: {visible: {id: checkin}, within: 0}}", screen=None)

    assert stage.events() == [("tap", "button2"), ("key", ""), ("tap", "checkin")]


def test_a_popup_that_keeps_coming_meets_the_cap_and_fails_with_a_screenshot(stage):
    stage.phone.open("home")
    for number in range(4):
        stage.phone.popup(f"Ad {number}", ["Later"])

    reason = stage.fail("- click_el: {id: checkin}", screen=None, watchers="- {el: {text: Later}, limit: 2}")

    assert stage.taps == ["button1"] * 2
    assert "Ad 1" in reason
    assert stage.last.screenshot


def test_steps_that_find_their_elements_make_no_call_beyond_their_own(stage, monkeypatch):
    monkeypatch.setattr("devices.driver.read_ahead.MAX_AGE_SECONDS", 60)
    stage.succeed("[click_el: {id: open_feed}, wait_el: {id: feed}]")

    stage.succeed("[click_el: {id: open_feed}, press_key: back, wait_el: {id: checkin}]", watchers=LATER)

    calls = [request.method for request in stage.phone.requests if request.kind == "rpc"]
    lookup = ["waitForExists", "dumpWindowHierarchy", "objInfo"]
    cover_checks = ["dumpWindowHierarchy", "objInfo", "count"]
    assert calls == [*lookup, *cover_checks, "click", "pressKeyCode", *lookup]
    assert all(request.params[1] == 0 for request in stage.phone.requests if request.method == "dumpWindowHierarchy")


@pytest.mark.parametrize(
    ("commit", "rule"),
    [
        ("click_el: {id: checkin}", "{el: {text: Check in}}"),
        (
            "click_el: {id: checkin, text: '${word}'}",
            "{el: {id: title}, tap: {class: Button, text_contains: in, index: 0}}",
        ),
        ("drag: {from: {id: checkin}, to: '5, 5'}", "{el: {text: Check in}}"),
        ("tap: 540, 640", "{el: {text: Check in}}"),
        ("press_key: back", "{el: {id: title}, press: back}"),
    ],
)
def test_a_watcher_never_performs_a_commit_step(stage, commit, rule):
    steps = f"""
    - wait_el: {{id: absent, timeout: 0.1}}
    - set_var: {{as: word, value: Check in}}
    - once:
        steps:
          - {commit}
    """

    stage.fail(steps, watchers=f"- {rule}")

    assert stage.events() == []
    assert ("watcher", "skip", "Not done: it could have performed a commit step.") in stage.log


def test_a_commit_is_not_sent_under_an_overlay_that_would_swallow_it(stage):
    stage.phone.open("home")
    stage.phone.popup("Update?", ["Later"], modal=False)

    assert "covers id=checkin" in stage.fail(CHECK_IN, screen=None)
    assert (stage.taps, stage.ledger) == ([], {"a": "open"})

    stage.succeed(CHECK_IN, screen=None, watchers=LATER)
    assert (stage.taps, stage.ledger) == (["button1", "checkin"], {"a": "done"})


def test_a_commit_on_the_overlay_itself_is_sent(stage):
    stage.phone.open("home")
    stage.phone.popup("Claim?", ["Claim"], modal=False)

    stage.succeed("- once: {identity: a, steps: [click_el: {text: Claim}]}", screen=None)

    assert (stage.taps, stage.ledger) == (["button1"], {"a": "done"})


def test_retry_repeats_the_way_to_a_commit_but_never_the_commit(stage):
    stage.fail("""
    - retry:
        delay: 0
        steps:
          - once:
              identity: a
              steps:
                - retry:
                    delay: 0
                    steps:
                      - set_var: {as: n, add: 1}
                      - assert: {value: "${n}", at_least: 2}
                      - click_el: {id: checkin}
                      - wait_el: {id: absent, timeout: 0}
    """)

    assert (stage.taps, stage.ledger) == (["checkin"], {"a": "in_doubt"})


@pytest.mark.parametrize(
    ("steps", "taps", "state"),
    [
        ("break, click_el: {id: checkin}", 0, "open"),
        ("end, click_el: {id: checkin}", 0, "open"),
        ("end: failure, click_el: {id: checkin}", 0, "open"),
        ("click_el: {id: checkin, when: {app: com.other}}", 0, "open"),
        ("click_el: {id: checkin}, break", 1, "done"),
        ("click_el: {id: checkin}, end", 1, "done"),
        ("click_el: {id: checkin}, end: failure", 1, "in_doubt"),
        ("click_el: {id: checkin}", 1, "done"),
    ],
)
def test_leaving_a_block_early_never_marks_what_did_not_act(stage, steps, taps, state):
    stage.run(f"- while: {{text: Demo, times: 2, steps: [once: {{identity: a, steps: [{steps}]}}]}}")

    assert (len(stage.taps), stage.ledger) == (taps, {"a": state})


def test_a_swipe_that_the_phone_cut_short_is_in_doubt(stage):
    stage.phone.on_next(lambda request: request.method == "swipe", faults.REFUSE)

    assert "did not take all of the input" in stage.fail("- once: {identity: a, steps: [swipe: up]}")
    assert stage.ledger == {"a": "in_doubt"}


@pytest.mark.parametrize("step", ["click_el: {id: checkin}", "tap: 540, 640"])
def test_a_sleeping_phone_is_woken_and_its_swipe_lock_dismissed(stage, step):
    stage.phone.open("home")
    stage.phone.lock()

    stage.succeed(f"- {step}", screen=None)

    assert stage.events("unlock", "tap") == [("unlock", ""), ("tap", "checkin")]


@pytest.mark.parametrize(
    "step", ["wait_el: {id: checkin, optional: true}", "if: {text: Demo}", "once: {steps: [press_key: enter]}"]
)
def test_a_phone_that_stays_locked_fails_as_locked(stage, step):
    stage.phone.lock("1234")

    assert "is locked" in stage.fail(f"- {step}", screen=None)
    assert "done" not in stage.ledger.values()


def test_a_phones_own_pin_comes_before_the_sites(stage):
    vault.store("site-pin", "1357")
    vault.store("own-pin", "2468")
    UNLOCK_SECRET.set("site-pin")
    stage.phone.open("home")

    for pin in ("1357", "1357", "2468"):
        if pin == "2468":
            ScreenLock.objects.update(secret_name="own-pin")
        stage.phone.lock(pin)
        stage.succeed("- click_el: {id: checkin}", screen=None)

    assert stage.fleet.actions == {"a": 3}


def test_a_wrong_pin_is_typed_once_until_it_is_saved_anew(stage):
    vault.store("pin", "0000")
    UNLOCK_SECRET.set("pin")
    stage.phone.lock("1234")

    stage.fail("- retry: {delay: 0, steps: [unlock]}", screen=None, **{"finally": "- unlock"})
    assert len(stage.events("wrong_pin")) == 1
    assert "not tried again" in stage.fail("- unlock", screen=None)
    assert stage.events("wrong_pin") == []

    vault.store("pin", "1234")
    stage.succeed("- unlock", screen=None)
    assert not stage.phone.locked
