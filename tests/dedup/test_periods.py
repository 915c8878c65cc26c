from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedup.periods import Reset, period_at

TICK = timedelta(microseconds=1)
# Clocks change by an hour, at midnight, by half an hour, by two hours, by a whole day, and not at all.
CHANGES = [
    ("America/New_York", "2031-03-09T07:00Z"),
    ("America/New_York", "2031-11-02T06:00Z"),
    ("America/Havana", "2025-03-09T05:00Z"),
    ("America/Havana", "2025-11-02T05:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Antarctica/Troll", "2025-03-30T01:00Z"),
    ("Antarctica/Troll", "2025-10-26T01:00Z"),
    ("Pacific/Chatham", "2025-09-27T14:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
    ("Asia/Shanghai", "2030-12-31T16:00Z"),
]
KINDS = st.tuples(st.sampled_from([Reset.DAY, Reset.WEEK, Reset.MONTH]), st.none()) | st.tuples(
    st.just(Reset.HOURS), st.sampled_from([1, 1, 2, 3, 5, 6, 36])
)
STARTS = st.sampled_from([time(), time(), time(0, 30), time(1, 30), time(2, 30), time(4), time(23, 59, 30)])


@settings(max_examples=600)
@given(st.sampled_from(CHANGES), st.integers(-12, 12) | st.integers(-5000, 5000), KINDS, STARTS)
def test_periods_follow_each_other_with_no_gap_or_overlap(change, quarters, kind, starts_at):
    kind = (*kind, starts_at)
    zone, moment = ZoneInfo(change[0]), datetime.fromisoformat(change[1]) + quarters * timedelta(minutes=15)

    period = period_at(moment, zone, *kind)

    before, first, last, after = (
        period_at(at, zone, *kind) for at in (period.start - TICK, period.start, period.end - TICK, period.end)
    )
    assert period.holds(moment)
    assert first == period == last
    assert (before.end, after.start) == (period.start, period.end)
    assert before.label < period.label < after.label


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        ((Reset.DAY,), "2027-01-01"),
        ((Reset.WEEK,), "2026-W53"),
        ((Reset.MONTH,), "2027-01"),
        ((Reset.HOURS, 6), "2027-01-01 00:00 +6h"),
        ((Reset.ALL,), "all"),
        ((Reset.DAY, None, time(4)), "2026-12-31 04:00"),
        ((Reset.WEEK, None, time(4)), "2026-W53 04:00"),
        ((Reset.MONTH, None, time(4)), "2026-12 04:00"),
        ((Reset.HOURS, 6, time(4)), "2026-12-31 22:00 +6h"),
    ],
)
def test_a_period_goes_by_the_sites_time_zone(kind, label):
    assert period_at(datetime(2026, 12, 31, 16, tzinfo=UTC), ZoneInfo("Asia/Shanghai"), *kind).label == label


@pytest.mark.parametrize(("change", "hours"), [(CHANGES[0], 23), (CHANGES[1], 25), (CHANGES[2], 23), (CHANGES[3], 25)])
def test_the_day_that_clocks_change_is_one_period(change, hours):
    day = period_at(datetime.fromisoformat(change[1]), ZoneInfo(change[0]), Reset.DAY)

    assert day.end - day.start == timedelta(hours=hours)
