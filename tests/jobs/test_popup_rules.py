"""The site's pop-up rules: what can be typed in one, the common ones, and what none may press."""

import random
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse

from devices.screen.dump import Screen
from devices.screen.selectors import Selector
from jobs.models import Watcher
from jobs.popups import commit_steps, offers, syntax


def fits(selector, label):
    return bool(Screen.parse(f'<hierarchy><node text="{label}" bounds="[0,0][9,9]"/></hierarchy>').find(selector))


@pytest.mark.parametrize(
    ("typed", "fitting", "others"),
    [
        ("跳过", ["跳过", "跳过 5", "跳过(3s)", "5s | 跳过", "跳过5秒"], ["不跳过", "跳过并领取"]),
        ("允许", ["允许"], ["不允许"]),
        ("{text_contains: 跳过}", ["点击跳过"], ["关闭"]),
        ("text: [Later, 以后再说]", ["Later", "以后再说"], ["Later 5"]),
    ],
)
def test_a_button_is_given_by_its_words_or_by_a_selector(typed, fitting, others):
    assert [label for label in fitting + others if fits(syntax.button_selector(typed), label)] == fitting


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("{txt: a}", "Did you mean “text”"),
        ("text：a", "colon"),
        ("{}", "Say which element"),
        ("{text_matches: '('}", "regular expression"),
        ("{text: '${a}'}", "variables"),
        ("{toast: a}", "toast"),
        ("x" * 6000, "few"),
    ],
    ids=range(7),
)
def test_a_bad_selector_is_refused_with_its_cause(typed, cause):
    with pytest.raises(ValidationError, match=cause):
        Watcher(name="Bad", button=typed).clean()


def test_stored_rules_keep_their_meaning():
    spell_out = import_module("jobs.migrations.0025_watcher_selectors").spell_out
    rng, pieces = random.Random(1), [*"{}[]:：,#'\"\\&*!|- \t\x7f\u2028😀跳a5", "null", "text: ", "${a}", "010", "~"]
    for _ in range(200):
        shows, text = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2))
        old = SimpleNamespace(shows=shows, button_text=text, button_id=rng.choice(["", "ok"]), save=Mock())
        spell_out(Mock(**{"get_model.return_value.objects.using.return_value": [old]}), Mock())

        rule, named = Watcher(shows=old.shows, button=old.button).rule(), old.button_id or None

        assert rule.el == Selector(text_contains=shows, fallbacks=[{"desc_contains": shows}])
        assert (
            rule.tap.model_dump() == Selector(text=text, id=named, fallbacks=[{"desc": text, "id": named}]).model_dump()
        )


def test_common_rules_are_off_until_one_is_switched_on(admin_client):
    page = reverse("admin:jobs_watcher_changelist")
    assert "skip" in admin_client.get(page).context["common"]
    assert Watcher.objects.rules() == []

    admin_client.post(reverse("admin:jobs_watcher_common") + "?rule=skip")

    assert "skip" not in admin_client.get(page).context["common"]
    assert fits(Watcher.objects.rules()[0].tap, "跳过 5")
    for rule in offers.common_rules().values():
        rule.clean()


def test_a_sites_rule_never_presses_another_jobs_commit_step(stage):
    stage.fleet.load("{name: Other, steps: [open_app: com.example.demo, once: {steps: [click_el: {id: checkin}]}]}")
    Watcher.objects.create(name="Careless", button="Check in")

    stage.fail("- wait_el: {id: absent, timeout: 0.1}")

    assert stage.events() == []
    assert ("watcher", "skip", "Not done: it could have performed a commit step.") in stage.log


def test_a_commit_on_a_label_is_pressed_anywhere_on_its_button():
    screen = Screen.parse("""<hierarchy><node clickable="true" bounds="[0,0][300,90]">
        <node text="Claim" bounds="[120,30][180,60]"/></node></hierarchy>""")

    assert commit_steps.touch_area(screen, screen.find(Selector(text="Claim"))) == (0, 0, 300, 90)


def test_a_sites_rule_that_cannot_be_evaluated_is_passed_over(stage):
    Watcher.objects.create(name="Broken", button="{image: gone.png}")
    Watcher.objects.create(name="Skip", button="跳过")
    stage.phone.open("home")
    stage.phone.popup("Advert", ["跳过 5"])

    stage.succeed("- click_el: {id: checkin}", screen=None)

    assert stage.taps == ["button1", "checkin"]
