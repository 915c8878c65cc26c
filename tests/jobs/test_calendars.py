"""Named calendars, days off, and the next start."""

import io
import json
from datetime import UTC, date, datetime, time, timedelta

import pytest
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from core import clock
from core.phrases import UserError
from jobs.calendars import dates, editing, public_holidays, unknown_years
from jobs.models import Calendar
from jobs.publishing import saving
from jobs.scheduling import scheduler
from jobs.scheduling.timetable import Timetable
from jobs.spec import document
from jobs.spec.dedup import Dedup
from jobs.spec.errors import InvalidJob
from jobs.spec.schedule import DAYS, Schedule
from notify.models import InboxItem
from tests.jobs.bench import Bench, alerts
from tests.jobs.test_api import Api
from tests.support.fleet import check_in_job

WORKDAYS = {"daily": "09:00", "calendar": "Workdays"}
CHASING = WORKDAYS | {"until_done": {"every": "10m"}}


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=clock.zone()).astimezone(UTC)


@pytest.fixture
def at(db, set_clock):
    def move(text):
        set_clock(local(text) + timedelta(seconds=1))
        scheduler.tick()
        scheduler.review_jobs()

    move("2027-01-08 08:00")  # A Friday.
    return move


@pytest.fixture
def workdays(at):
    return Calendar.objects.get(name="Workdays")


def is_off(job, text):
    return Timetable.of(job).is_period_off(job.period(local(text)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-10-01\r\n2027/10/3\t2027.10.5;20271007", "2027-10-01 2027-10-03 2027-10-05 2027-10-07"),
        ("\ufeff２０２７－１０－０１ 00:00:00", "2027-10-01"),
        ("2027-10-01 - 2027-10-07, 2027/2/5~2027/2/12", "2027-10-01..2027-10-07 2027-02-05..2027-02-12"),
        ("10月1日（周五）至7日（周四）、2028年5月1号", "2027-10-01..2027-10-07 2028-05-01"),
        ("12月30日到1月2日", "2027-12-30..2028-01-02"),
        ("Oct 1-7, 2029 and Friday, 24 December", "2029-10-01..2029-10-07 2027-12-24"),
        ("Dec 30 to Jan 2, 2029", "2028-12-30..2029-01-02"),
        ("Sept. 1st, 2028-01-03", "2027-09-01 2028-01-03"),
    ],
)
def test_dates_are_read_as_people_spell_them(text, expected):
    assert " ".join(map(str, dates.parse_ranges(text, 2027))) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("01/02/2027", "Write the year first"),
        ("2027-02-30", "no such date"),
        ("2027-10-07..2027-10-01", "ends before it begins"),
        ("10月1日", "needs its year"),
        ("2027-10-09 上班", "“上班” is no date"),
        ("2027-01-01..2031-01-01", "at most 1000 days"),
        ("0000-01-01", "not between"),
        (" ", "at least one date"),
    ],
)
def test_what_is_no_date_is_refused_with_the_cause(text, reason):
    with pytest.raises(UserError, match=reason):
        dates.parse_ranges(text)


@given(
    st.lists(st.sampled_from(["2027", "10", "1", "-", "/", "..", " ", "\n", "月", "至", "oct", "(", "٣"]), max_size=9)
)
def test_any_text_gives_dates_that_read_back_the_same_or_a_refusal(parts):
    try:
        ranges = dates.parse_ranges("".join(parts), 2027)
    except UserError:
        return
    assert dates.parse_ranges(", ".join(map(str, ranges))) == ranges


SOME_DAYS = st.sets(st.dates(date(2027, 1, 25), date(2027, 2, 28)), max_size=6)


@settings(max_examples=60)
@given(
    weekdays=st.sets(st.integers(0, 6), min_size=1),
    listed=st.sets(st.integers(0, 6), min_size=1),
    excepted=SOME_DAYS,
    added=SOME_DAYS,
    hour=st.integers(0, 23),
    starts_at=st.sampled_from([0, 4]),
    minutes=st.integers(0, 20 * 1440),
    as_cron=st.booleans(),
)
@pytest.mark.django_db
def test_the_next_start_is_the_first_time_on_a_working_day(
    weekdays, listed, excepted, added, hour, starts_at, minutes, as_cron
):
    added -= excepted
    cron = f"0 {hour} * * {','.join(str(day + 1) for day in listed)}"
    kind = {"cron": cron} if as_cron else {"weekly": {"days": [DAYS[day] for day in listed], "at": time(hour)}}
    schedule = Schedule.model_validate(kind | {"calendar": "c", "except": list(excepted), "also": list(added)})
    timetable = Timetable(schedule, Dedup(starts_at=time(starts_at)))
    calendar = timetable.calendar = Calendar(weekdays=sorted(weekdays), country="CN")
    moment = local("2027-01-25 00:00") + timedelta(minutes=minutes)

    def starts(wall):
        day = (wall - timedelta(hours=starts_at)).date()
        if day in added or day in excepted or calendar.kind_of(day) == "off":
            return day in added
        return wall.weekday() in listed or (calendar.kind_of(day) == "make_up" and listed >= weekdays)

    walls = (datetime.combine(date(2027, 1, 25) + timedelta(days=n), time(hour), clock.zone()) for n in range(1800))
    expected = next((wall for wall in walls if wall > moment and starts(wall)), None)

    assert timetable.next_start(moment) == expected
    assert not (expected and any(timetable.status(timetable.day_of(expected))))


def test_china_s_holidays_and_make_up_workdays_move_the_start(at, workdays):
    editing.change(workdays, country="cn")
    at("2027-02-04 10:00")
    timetable = Timetable.of(Bench(schedule=WORKDAYS).job)

    assert timetable.next_start(clock.now()) == local("2027-02-14 09:00")  # A Sunday, after the Spring Festival.


def test_nothing_starts_reruns_or_alerts_on_a_day_off_but_run_works(at):
    at("2027-01-09 08:00")
    bench = Bench("one", schedule=CHASING)
    at("2027-01-09 09:00")
    assert bench.queued == []

    bench.work("one", done=["a"], met=["b"])
    at("2027-01-09 12:00")
    assert bench.queued == []

    at("2027-01-11 09:00")
    assert (bench.queued, alerts("deadline_missed"), alerts("schedule_missed")) == (["one"], [], [])


def test_a_job_without_phones_is_not_flagged_on_a_day_off(at):
    at("2027-01-09 08:00")
    bench = Bench(schedule=WORKDAYS)
    assert bench.board.warnings == []

    at("2027-01-11 08:00")
    assert bench.board.warnings


def test_the_day_off_is_the_app_s_day(at):
    job = Bench(schedule=WORKDAYS, dedup={"starts_at": "04:00"}).job

    assert [is_off(job, f"2027-01-{when}") for when in ("09 03:59", "09 04:00", "11 03:59")] == [False, True, True]


def test_weekdays_that_weekly_leaves_out_are_off_for_a_day_but_not_for_a_week(at):
    bench = Bench("one", schedule={"weekly": "fri 09:00", "until_done": {}})
    assert is_off(bench.job, "2027-01-09 12:00")

    bench.reload(dedup="week")
    at("2027-01-08 09:00")
    bench.work("one", miss="2")
    at("2027-01-09 09:00")

    assert bench.queued == ["one"]


def test_a_week_is_off_only_if_all_its_days_are(at, workdays):
    job = Bench(schedule=WORKDAYS, dedup="week").job
    editing.set_dates(workdays, "2027-01-11..2027-01-21", "off")

    assert (is_off(job, "2027-01-12 12:00"), is_off(job, "2027-01-19 12:00")) == (True, False)


def test_a_week_whose_only_start_is_a_holiday_is_reported(at, workdays):
    editing.set_dates(workdays, "2027-01-11", "off")
    bench = Bench("one", schedule={"weekly": "mon 09:00", "calendar": "Workdays"}, dedup="week")

    at("2027-01-11 09:00")
    assert bench.queued == []
    at("2027-01-18 00:00")

    assert len(alerts("deadline_missed")) == 1


def test_a_deadline_on_a_day_off_in_a_working_week_is_put_off(at):
    bench = Bench(
        "one", schedule={"daily": "23:00", "calendar": "Workdays", "until_done": {"until": "08:00"}}, dedup="week"
    )
    at("2027-01-08 23:00")

    at("2027-01-09 08:00")
    assert alerts("deadline_missed") == []
    at("2027-01-11 00:00")

    assert (len(alerts("deadline_missed")), bench.queued) == (1, [])


def test_until_done_comes_back_after_each_cooldown_without_using_up_its_attempts(at):
    chasing = {"daily": "09:00", "until_done": {"every": "2h", "max_attempts": 1}}
    bench = Bench("one", schedule=chasing, dedup={"cooldown": "150m"})
    at("2027-01-08 09:00")
    bench.work("one", done=["a"])
    at("2027-01-08 11:01")
    assert bench.queued == []

    at("2027-01-08 11:31")
    assert bench.queued == ["one"]
    bench.work("one", miss="2")
    at("2027-01-08 14:00")

    assert bench.queued == []


def test_until_done_goes_on_past_midnight_to_the_end_of_the_app_s_day(at):
    bench = Bench("one", schedule=CHASING, dedup={"starts_at": "04:00"})
    at("2027-01-08 09:00")
    bench.work("one", miss="2")

    at("2027-01-09 03:00")
    assert (bench.queued, alerts("deadline_missed")) == (["one"], [])
    at("2027-01-09 04:00")

    assert (bench.queued, len(alerts("deadline_missed"))) == ([], 1)


def test_past_days_keep_what_they_were(at, workdays):
    bench = Bench(schedule=WORKDAYS)
    at("2027-01-11 08:00")

    editing.change(workdays, weekdays=["sat", "sun"])
    assert [is_off(bench.job, f"2027-01-{day} 12:00") for day in ("08", "09", "11")] == [False, True, True]

    bench.reload(schedule={"daily": "09:00"})
    assert [is_off(bench.job, f"2027-01-{day} 12:00") for day in ("08", "09", "11")] == [False, True, False]


def test_an_edit_moves_the_next_start_at_once_and_starts_nothing_again(at, workdays):
    bench = Bench("one", "two", schedule=WORKDAYS)
    at("2027-01-08 09:00")
    bench.work("one", done=["a"])

    editing.set_dates(workdays, "2027-01-08, 2027-01-11", "off")
    assert (bench.board.job.next_slot_at, bench.queued) == (local("2027-01-12 09:00"), [])

    editing.set_dates(workdays, "2027-01-08..2027-01-09", "workday")
    at("2027-01-08 10:00")
    assert (bench.board.job.next_slot_at, bench.queued) == (local("2027-01-09 09:00"), [])


def test_a_renamed_calendar_keeps_its_jobs_and_one_in_use_is_not_deleted(at, workdays):
    bench = Bench(schedule=WORKDAYS)

    editing.change(workdays, name="Office")

    assert saving.dump(bench.job)["schedule"]["calendar"] == "Office"
    assert bench.reload().published.number == 1
    with pytest.raises(UserError, match="still know Office"):
        editing.add("workdays")
    with pytest.raises(UserError, match="Daily check-in"):
        editing.delete(workdays)


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ({"calendar": "Workday"}, "Did you mean “Workdays”"),
        ({"except": "2027-10-01..2027-10-07", "also": "2027/10/3"}, "2027-10-03 is under both"),
        ({"except": ["tomorrow"]}, "is no date"),
    ],
)
def test_a_bad_schedule_is_refused(at, schedule, reason):
    with pytest.raises(InvalidJob, match=reason):
        Bench(schedule={"daily": "09:00", **schedule})


def test_a_year_that_the_library_only_guesses_is_flagged_in_good_time(at, workdays):
    year = next(year for year in range(2027, 2099) if not public_holidays.of_year("CN", year).is_known)
    assert year > 2027
    assert not public_holidays.of_year("CN", year).make_up_workdays
    editing.change(workdays, country="CN")
    Bench(schedule=WORKDAYS)
    items = InboxItem.objects.open().filter(kind="calendar_unknown_year")
    assert not unknown_years.warning(Calendar.objects.get())

    at(f"{year - 1}-11-20 08:00")
    unknown_years.review()
    unknown_years.review()
    warnings = saving.check(document.from_data(check_in_job(schedule=WORKDAYS))).warnings
    assert (items.count(), len(alerts("calendar_unknown_year"))) == (1, 1)
    assert any(f"official holidays of {year}" in str(warning) for warning in warnings)

    editing.mark_checked(workdays, year)
    assert not items.exists()


def test_the_month_view_sets_ticked_ranged_and_pasted_days_and_keeps_a_bad_paste(admin_client, workdays):
    url = f"{workdays.get_absolute_url()}dates/?month=2027-03"
    form = {"kind": "off", "day": ["2027-03-01"], "first": "2027-03-03", "last": "2027-03-04"}

    refused = admin_client.post(url, form | {"pasted": "3月8日, soon"}).text
    assert "“soon” is no date" in refused
    assert "3月8日, soon</textarea>" in refused
    assert Calendar.objects.get().dates == {}

    page = admin_client.post(url, form | {"pasted": "3月8日"}, follow=True).text
    assert list(Calendar.objects.get().dates) == ["2027-03-01", "2027-03-03", "2027-03-04", "2027-03-08"]
    assert page.count("Set by hand") == 4


def test_the_command_adds_edits_and_shows_a_calendar(at):
    def calendar(*arguments):
        call_command("calendar", *arguments, "--json", stdout=(out := io.StringIO()))
        return json.loads(out.getvalue())

    assert calendar("add", "Shop", "--weekdays", "周一，sat")["weekdays"] == ["mon", "sat"]
    assert calendar("dates", "Shop", "workday", "2027-03-02") == {"days": 1}
    assert calendar("show", "Shop")["days"] == [
        {"date": "2027-03-02", "kind": "make_up", "holiday": "", "by_hand": True}
    ]
    calendar("delete", "Shop")
    assert [each["name"] for each in calendar("list")] == ["Workdays"]


def test_the_api_adds_edits_and_shows_a_calendar(at):
    api = Api()
    path = f"/calendars/{api.send('/calendars', {'name': 'Shop'}).json()['id']}"

    assert api.send(path, {"country": "Atlantis"}, "PATCH").status_code == 422
    assert api.send(path, {"country": "China"}, "PATCH").json()["country"] == "CN"
    assert api.send(f"{path}/dates", {"dates": ["2027-01-01"], "kind": "workday"}).json() == {"days": 1}
    assert api.get(path).json()["days"][0] == {
        "date": "2027-01-01",
        "kind": "workday",
        "holiday": "New Year's Day",
        "by_hand": True,
    }
    assert api.send(path, method="DELETE").status_code == 204
