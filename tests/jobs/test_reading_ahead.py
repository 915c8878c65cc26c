"""One request carries the reads of several steps, and none of them may see a screen that has gone."""

import pytest

from benchmarks import flow
from devices.driver import duplicates, hit_testing
from simulator import faults
from simulator.screen.nodes import FULL, widget
from tests.support.fleet import CHECK_IN

READ = "read_el: {id: account_id, as: who}"
BY_XPATH = """read_el: {xpath: '//*[contains(@resource-id, "account_id")]', as: who}"""


@pytest.fixture(autouse=True)
def _answers_never_age(monkeypatch):
    """So that only the rule under test can drop them, and a slow machine does not."""
    monkeypatch.setattr("devices.driver.read_ahead.MAX_AGE_SECONDS", 600)
    hit_testing.layouts.clear()
    duplicates.remembered.clear()


def requests(phone):
    return flow.batches([{"method": r.method, "params": r.params, "position": r.position} for r in phone.requests])


def names(phone):
    return [[flow.name_of(call) for call in request] for request in requests(phone)]


def texts_read(stage):
    return [detail.removeprefix("who = ID: ") for kind, _result, detail in stage.log if kind == "read_el"]


def switch_after_the_first_read(phone):
    def reads_account(request):
        return request.method == "count" or is_dump(request)

    phone.on_next(reads_account, faults.after(lambda: setattr(phone.app, "account", "b")))


@pytest.mark.parametrize(("pointed", "dumps"), [(False, 1), (True, flow.SCREENS)])
def test_twenty_steps_take_twelve_requests_and_an_input_is_only_ever_first(fleet, pointed, dumps):
    phone, job = fleet.add("a"), fleet.load(flow.as_job(pointed=pointed))
    fleet.run(job)
    job.ledger.all().delete()
    fleet.world.backend._done.clear()
    phone.requests.clear()

    (run,) = fleet.run(job)

    assert (run.status, fleet.actions) == ("success", {"a": 2})
    assert flow.count(requests(phone)) == {"requests": 12, "beyond": 12, "dumps": dumps}
    assert not {name for request in names(phone) for name in request[1:]} & {
        "click",
        "swipe",
        "setText",
        "pressKeyCode",
    }
    commit = next(at for at, request in enumerate(phone.requests) if request.is_tap and request.name == "checkin")
    assert phone.requests[commit].position == phone.requests[commit + 1].position == 0


@pytest.mark.parametrize("read", [READ, BY_XPATH], ids=["lookup", "dump"])
def test_a_read_sees_the_screen_anew_after_anything_that_may_have_changed_it(stage, web, read):
    fresh = {
        "nothing": f"[{read}, {read}]",
        "a tap": f"[{read}, click_el: {{id: water}}, {read}]",
        "a double tap": f"[{read}, double_tap: {{id: water}}, {read}]",
        "a key": f"[{read}, press_key: menu, {read}]",
        "a command": f"[{read}, stop_app: com.android.settings, {read}]",
        "a request": f"[{read}, http: {{url: '{web.url}', timeout: 60}}, {read}]",
        "a sleep": f"[{read}, wait: 0, {read}]",
        "a round": f"[loop: {{times: 2, steps: [{read}]}}]",
        "a failure": f"[{read}, {{assert: {{value: a, equals: b, timeout: 0}}, optional: true}}, {read}]",
    }
    seen = {}
    for between, steps in fresh.items():
        stage.phone.app.account = "a"
        switch_after_the_first_read(stage.phone)
        stage.succeed(steps)
        seen[between] = texts_read(stage)

    assert seen == {between: ["a", "a" if between == "nothing" else "b"] for between in fresh}


def test_an_answer_that_has_aged_is_asked_for_again(stage, monkeypatch):
    monkeypatch.setattr("devices.driver.read_ahead.MAX_AGE_SECONDS", -1)
    switch_after_the_first_read(stage.phone)

    stage.succeed(f"[{READ}, {READ}]")

    assert texts_read(stage) == ["a", "b"]


def test_a_read_is_never_older_than_the_wait_before_it(stage):
    switch_after_the_first_read(stage.phone)

    stage.succeed(f"[{READ}, wait_el: {{text: 'ID: b'}}, {READ}]")

    assert texts_read(stage) == ["a", "b"]


def test_what_was_read_behind_a_wait_that_missed_is_not_used(stage):
    switch_after_the_first_read(stage.phone)

    stage.succeed(f"[click_el: {{id: water}}, wait_el: {{text: 'ID: b', timeout: 0.2}}, {READ}]")

    assert texts_read(stage) == ["b"]


def test_what_was_read_under_a_pop_up_is_not_used_once_it_is_dismissed(stage):
    stage.phone.popup(buttons=["Later"], modal=False)
    stage.phone.on_next_tap("button1", faults.after(lambda: setattr(stage.phone.app, "account", "b")))
    steps = f"[{BY_XPATH}, wait_el: {{text: 'ID: b', timeout: 0.1}}, {BY_XPATH}]"

    stage.succeed(steps, watchers="- el: {text: Later}")

    assert texts_read(stage) == ["a", "b"]


@pytest.mark.parametrize("target", ["id: collect", "text: Collect, below: {id: note}"])
def test_a_cover_that_comes_with_the_screen_is_caught_by_the_checks_that_were_read_ahead(stage, target):
    steps, home = f"[click_el: {{id: water}}, click_el: {{{target}, timeout: 0.1}}]", stage.phone.app._home
    stage.succeed(steps)
    advert = widget("ImageView", "advert", FULL, clickable=True)
    stage.phone.on_next_tap("water", faults.after(lambda: setattr(stage.phone.app, "_home", lambda: [*home(), advert])))

    assert "Something covers" in stage.fail(steps)
    assert stage.taps == ["water"]


def is_dump(request):
    return request.method == "dumpWindowHierarchy" and request.params[1] > 0


def test_a_pop_up_that_comes_during_a_commits_dump_is_dismissed_first(stage):
    stage.phone.on_next(is_dump, faults.after(lambda: stage.phone.popup(buttons=["Later"], modal=False)))

    stage.succeed("[once: {steps: [click_el: {id: checkin}]}]", watchers="- el: {text: Later}")

    assert stage.taps == ["button1", "checkin"]


@pytest.mark.parametrize("most_calls", [1, 16], ids=["not forecast", "forecast"])
def test_the_last_checks_of_a_commit_come_after_its_dump(fleet, monkeypatch, most_calls):
    monkeypatch.setattr("devices.driver.looks.MAX_CALLS", most_calls)
    phone = fleet.add("a", "b")
    phone.display.stale_cache = True
    phone.on_next(is_dump, faults.after(lambda: setattr(phone.app, "account", "b")))

    run = fleet.run_steps({"once": CHECK_IN["once"] | {"identity": {"id": "account_id"}}})

    assert (fleet.actions, "the screen now shows ID: b" in str(run.reason)) == ({}, True)


@pytest.mark.parametrize("fault", ["LOSE_REPLY", "CRASH_AFTER"])
def test_an_input_whose_reply_is_lost_behind_its_reads_has_an_unknown_outcome(stage, fault):
    stage.phone.on_next(lambda request: "points" in str(request.params), getattr(faults, fault))

    reason = stage.fail("[retry: {delay: 0, steps: [click_el: {id: water}, wait_el: {id: points}]}]")

    assert ("may or may not have happened" in reason, stage.taps) == (True, ["water"])


def test_a_read_that_throws_behind_an_input_is_only_asked_again(stage):
    stage.phone.on_next(lambda request: request.method == "count" and stage.taps, faults.DEAD_OBJECT)

    stage.succeed(f"[click_el: {{id: water}}, {READ}]")

    assert (stage.taps, texts_read(stage)) == (["water"], ["a"])


def test_nothing_comes_between_the_two_taps_of_a_double_tap(stage):
    stage.succeed("[double_tap: {id: water}, wait_el: {id: points}]")

    assert names(stage.phone)[-2:] == [["click"], ["click", "waitForExists", "roots", "objInfo"]]


def test_no_input_waits_for_an_element_that_may_not_come(stage):
    absent = "id: absent, timeout: 0.05"
    maybe = [f"wait_el: {{{absent}, optional: true}}", f"if_el: {{{absent}}}", f"wait_el: {{{absent}, probability: 0}}"]

    stage.succeed("[" + ", ".join(f"press_key: menu, {step}" for step in maybe) + "]")

    assert not any("waitForExists" in request for request in names(stage.phone) if request[0] == "pressKeyCode")
