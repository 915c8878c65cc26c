"""The parts of reading ahead that need no run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devices.driver import Phone
from devices.driver.lookups import landmarks, native_query
from devices.driver.read_ahead import ReadAhead
from devices.screen.selectors import Selector
from simulator import World, faults

CALLS = st.sampled_from([(name, ()) for name in "abcd"])


@given(st.lists(CALLS), st.lists(st.lists(CALLS, min_size=1, max_size=3)))
def test_answers_are_their_calls_own_and_never_go_back_in_time(sent, asked):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("devices.driver.read_ahead.MAX_AGE_SECONDS", 600)
        kept, latest = ReadAhead(), 0
        kept.keep(sent, range(len(sent)))
        assert not any(map(kept.take, asked))
        kept.is_on = True
        for calls in asked:
            if moments := kept.take(calls):
                assert [sent[moment] for moment in moments] == calls
                assert min(moments) == moments[0] >= latest
                latest = moments[0]
        kept.drop()
        assert not any(map(kept.take, asked))


@pytest.mark.parametrize(
    ("keys", "awaited"),
    [
        ({"id": "a", "index": 2}, [{"id": "a"}]),
        ({"class": "Button", "below": {"text": "b"}}, [{"text": "b"}]),
        ({"text": "a", "inside": {"class": "View", "containing": {"desc": "b"}}}, [{"text": "a"}, {"desc": "b"}]),
        ({"xpath": """//*[@resource-id='p:id/a']/*[@text="it's"]"""}, [{"text": "it's"}, {"id": "p:id/a"}]),
        ({"xpath": '//*[@text="a" or @text="b"]'}, []),
        ({"xpath": '//*[not(@text="a")]'}, []),
        ({"id": "a", "fallbacks": [{"id": "b"}]}, []),
        ({"toast": "a"}, []),
    ],
)
def test_the_phone_waits_only_for_what_a_match_would_bring(keys, awaited):
    assert landmarks(Selector(**keys)) == [native_query(Selector(**each)) for each in awaited]


def test_a_phone_whose_wait_sees_a_cached_screen_is_polled_from_then_on(monkeypatch):
    monkeypatch.setattr("devices.driver.batching.PHONE_WAIT_SECONDS", 0.01)
    with World() as world:
        sim = world.add_phone("sim-1", profile="android-17")
        with Phone(sim.serial, world.serve_adb_server()) as phone:
            for screen, element in (("settings", "dark_mode"), ("feed", "post")):
                sim.requests.clear()
                change = faults.after(lambda screen=screen: sim.open(screen))
                sim.on_next(lambda request: request.method == "waitForExists", change)
                assert phone.find(Selector(id=element), 30)

        assert {request.params[1] for request in sim.requests if request.method == "waitForExists"} == {0}
