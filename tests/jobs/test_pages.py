"""The job list, the board, the form, and the viewers, as a browser without scripts meets them."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.core.files.base import ContentFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml import html

from core import clock
from core.admin.changelist import LargeTableAdmin
from core.db import newest_rows
from core.phrases import verbatim
from dedup import admin as ledger
from devices.models import Device
from jobs.models import Job
from jobs.progress import progress_cache
from jobs.progress.board import Board
from tests.support.fleet import load
from tests.support.history import History

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]

JOBS, LEDGER, STEPS, RUNS = (
    f"/admin/{part}/" for part in ["jobs/job", "dedup/ledgerentry", "jobs/steprecord", "jobs/run"]
)


@pytest.fixture
def past():
    return History()


def rows(response):
    """The text of each row's heading cell."""
    assert response.status_code == 200
    return [" ".join(cell.text_content().split()) for cell in html.fromstring(response.text).xpath("//tbody/tr/th")]


def button(client, url, label, row=None):
    within = f"//tr[th[starts-with(normalize-space(), '{row}')]]" if row else ""
    (address,) = html.fromstring(client.get(url).text).xpath(f"{within}//button[text()='{label}']/@formaction")
    return address


def press(client, url, label, row=None):
    return client.post(button(client, url, label, row), headers={"Referer": f"http://testserver{url}"}, follow=True)


def standings(job):
    return {line.identity: line.status.value for line in Board(job).lines}


def test_the_board_puts_first_those_who_need_a_person_and_says_why(admin_client, past):
    past.act("a-done")
    past.act("c-doubt", in_doubt=True)
    past.meet("b-missing")
    past.run("failed", reason=verbatim("The app crashed."))

    response = admin_client.get(past.board)

    assert rows(response) == ["c-doubt", "b-missing", "a-done"]
    assert "The app crashed." in response.text
    assert rows(admin_client.get(past.board, {"standing": "missing"})) == ["b-missing"]
    assert rows(admin_client.get(past.board, {"q": "DONE"})) == ["a-done"]


def test_each_button_of_a_line_changes_only_that_account(admin_client, past):
    odd = '张三 & <b>"1"</b>/+?#%'
    past.act("done")
    past.act("doubt", in_doubt=True)
    past.meet(odd, "leaver", "other")

    for label, row in [("Forget", "done"), ("It happened", "doubt"), ("Excuse", "张三"), ("Retire", "leaver")]:
        press(admin_client, past.board, label, row)

    expected = {"done": "missing", "doubt": "done", odd: "excused", "leaver": "retired", "other": "missing"}
    assert standings(past.job) == expected
    assert odd in rows(press(admin_client, past.board, "Undo", "leaver"))
    assert standings(past.job) == expected | {"leaver": "missing"}


def test_a_page_left_open_past_midnight_cannot_forget_the_new_day(admin_client, past, set_clock):
    past.act("10001")
    forget = button(admin_client, past.board, "Forget")
    set_clock(clock.now() + timedelta(days=1))
    past.act("10001")

    assert "That period has ended" in admin_client.post(forget, follow=True).text
    assert standings(past.job) == {"10001": "done"}


def test_an_earlier_period_shows_how_it_ended_and_has_no_buttons(admin_client, past):
    past.act("10001", days_ago=1)
    (earlier,) = html.fromstring(admin_client.get(past.board).text).xpath("//a[@aria-label='Earlier']/@href")

    response = admin_client.get(past.board + earlier)

    assert response.context["board"].counts["done"] == 1
    assert "formaction" not in response.text


def test_the_calendar_leaves_blank_the_days_on_which_the_job_did_not_run(admin_client, past):
    past.act("10001", days_ago=4)
    past.act("10001", days_ago=3, in_doubt=True)
    past.run("failed", days_ago=1)
    past.act("10001")

    ((_line, cells),) = admin_client.get(f"{JOBS}{past.job.pk}/calendar/").context["rows"]

    assert [standing for standing, _label in cells] == [""] * 9 + ["done", "in_doubt", "", "missing", "done"]


def test_a_job_with_no_block_has_a_calendar_of_phones(admin_client, past):
    past.job = load({"name": "Plain", "steps": [{"wait": 1}]})
    past.run(days_ago=1)

    ((line, cells),) = admin_client.get(f"{JOBS}{past.job.pk}/calendar/").context["rows"]

    assert (line.name, cells[-2][0], cells[-1][0]) == ("Pixel", "done", "missing")


def test_a_large_board_is_built_once_for_its_pages_yet_shows_a_decision_at_once(admin_client, past):
    past.meet(*(f"{number:05}" for number in range(progress_cache.LARGE + 1)))
    first = admin_client.get(past.board)

    second = admin_client.get(past.board, {"page": 2})

    assert second.context["board"] is first.context["board"]
    assert rows(second) == [f"{number:05}" for number in range(50, 100)]
    assert press(admin_client, past.board, "Excuse", "00003").context["board"].counts["excused"] == 1


def test_a_job_is_run_stopped_disabled_archived_and_brought_back_from_the_list(admin_client, past):
    assert "Started on 1 phone." in press(admin_client, JOBS, "Run now").text
    press(admin_client, JOBS, "Stop")
    assert past.job.runs.get().status == "stopped"

    press(admin_client, JOBS, "Disable")
    assert rows(press(admin_client, JOBS, "Archive")) == []
    press(admin_client, f"{JOBS}?archived", "Enable")

    assert list(Job.objects.in_use()) == [past.job]
    assert admin_client.post(f"{JOBS}{past.job.pk}/delete/").status_code == 404


def test_run_missing_leaves_alone_a_phone_that_has_finished(admin_client, past):
    past.run(finished_pass=True)
    other = Device.objects.create(serial="other")

    press(admin_client, JOBS, "Run missing")

    assert [run.device for run in past.job.runs.unfinished()] == [other]


def test_a_paused_job_says_why_and_can_be_resumed(admin_client, past):
    Job.objects.update(paused_because=verbatim("Step 2 missed."))

    assert "Step 2 missed." in admin_client.get(past.board).text
    assert "Step 2 missed." not in press(admin_client, past.board, "Resume").text


def test_a_reader_is_offered_no_button(client, past):
    past.act("10001", in_doubt=True)
    reader = User.objects.create(username="reader", is_staff=True)
    reader.groups.add(Group.objects.get(name="Read-only"))
    client.force_login(reader)

    for url in [JOBS, past.board, f"{JOBS}{past.job.pk}/change/", LEDGER, past.run().get_absolute_url()]:
        response = client.get(url)
        assert (response.status_code, "formaction" in response.text) == (200, False)


@pytest.mark.parametrize("few", [0, ledger.FEW_MATCHES])
def test_the_ledger_is_searched_by_the_start_of_an_account(admin_client, past, monkeypatch, few):
    monkeypatch.setattr(ledger, "FEW_MATCHES", few)
    for identity in ["张三", "张😀", "李张", "%"]:
        past.act(identity, in_doubt=identity == "张😀")

    assert set(rows(admin_client.get(LEDGER, {"q": "张"}))) == {"张三", "张😀"}
    assert rows(admin_client.get(LEDGER, {"q": "张", "state": "done", "phone": past.phone.pk})) == ["张三"]
    assert rows(admin_client.get(LEDGER, {"q": "%"})) == ["%"]


def test_a_busy_ledger_shows_its_list_first_and_its_totals_at_the_next_update(admin_client, past, monkeypatch):
    monkeypatch.setattr(ledger, "COUNTED_AT_ONCE", 1)
    past.act("a"), past.act("b"), past.act("c", in_doubt=True)
    url = f"{LEDGER}?job={past.job.key}"

    first, update = admin_client.get(url), admin_client.get(url, headers={"X-Fragment": "1"})

    assert len(rows(first)) == 3
    assert (first.text.count('data-live="0.2"'), update.text.count('data-live="0.2"')) == (2, 0)
    assert (update.context["today"], update.context["doubts"]) == ({"phones": 1, "accounts": 2}, 1)
    for page, left in ((first, 3), (update, 0)):
        admin_client.post(re.search(r'formaction="([^"]+/clear/[^"]+)"', page.text)[1].replace("&amp;", "&"))
        assert past.job.ledger.exclude(state="open").count() == left


def test_the_ledger_counts_today_and_corrects_one_entry_or_one_job(admin_client, past):
    other = History(name="Other", key="other")
    entries = [past.act("a"), past.act("b", in_doubt=True), past.act("c", days_ago=1), other.act("d"), other.act("a")]
    assert admin_client.get(LEDGER).context["today"] == {"phones": 1, "accounts": 2}

    press(admin_client, LEDGER, "It happened", "b")
    press(admin_client, LEDGER, "Forget", "d")
    assert "Entries forgotten: 2" in press(admin_client, f"{LEDGER}?job={past.job.key}", "Clear this period").text

    for entry in entries:
        entry.refresh_from_db()
    assert [entry.state for entry in entries] == ["open", "open", "done", "open", "done"]
    assert admin_client.post(f"{LEDGER}{entries[0].pk}/change/").status_code == 405


def ticked(client, url, action, *records):
    """What the list's form posts for an action on these rows."""
    (form,) = html.fromstring(client.get(url).text).xpath("//form[@id='changelist-form']")
    assert action in form.inputs["action"].value_options
    return dict(form.form_values()) | {"action": action, "index": 0, "_selected_action": [row.pk for row in records]}


def states(past):
    return list(past.job.ledger.order_by("identity").values_list("state", flat=True))


def test_the_ledgers_actions_change_only_the_ticked_entries(admin_client, past):
    done, doubt, _other = past.act("a"), past.act("b", in_doubt=True), past.act("c", in_doubt=True)

    admin_client.post(LEDGER, ticked(admin_client, LEDGER, "confirm_selected", done, doubt))
    assert states(past) == ["done", "done", "in_doubt"]
    admin_client.post(LEDGER, ticked(admin_client, LEDGER, "forget_selected", doubt))
    assert states(past) == ["done", "open", "in_doubt"]
    whole_table = ticked(admin_client, LEDGER, "forget_selected", doubt) | {"select_across": 1}
    assert (admin_client.post(LEDGER, whole_table).status_code, states(past)) == (403, ["done", "open", "in_doubt"])


def test_an_action_from_a_stale_ledger_page_changes_nothing(admin_client, past):
    url = f"{LEDGER}?state=in_doubt"
    stale = ticked(admin_client, url, "forget_selected", past.act("a", in_doubt=True), past.act("b", in_doubt=True))
    press(admin_client, url, "It happened", "b")
    before = states(past)

    assert "nothing was changed" in admin_client.post(url, stale, follow=True).text
    assert states(past) == before == ["in_doubt", "done"]


def test_ticked_runs_are_stopped_and_run_again(admin_client, past):
    tablet = Device.objects.create(serial="tablet")
    Device.objects.create(serial="other")
    failed, running = past.run("failed", device=tablet), past.run("running")

    admin_client.post(RUNS, ticked(admin_client, RUNS, "stop_selected", failed, running))
    assert list(past.job.runs.filter(stop_requested=True)) == [running]
    admin_client.post(RUNS, ticked(admin_client, RUNS, "run_selected_again", failed))
    assert [run.device for run in past.job.runs.filter(status="queued")] == [tablet]


def test_a_reader_can_export_ticked_rows_but_change_none(client, past):
    entry, run = past.act("a"), past.run("running")
    past.log(run, "1")
    reader = User.objects.create(username="reader", is_staff=True)
    reader.groups.add(Group.objects.get(name="Read-only"))
    client.force_login(reader)

    client.post(LEDGER, {"action": "forget_selected", "index": 0, "_selected_action": entry.pk})
    client.post(RUNS, {"action": "stop_selected", "index": 0, "_selected_action": run.pk})
    assert (states(past), past.job.runs.filter(stop_requested=True).exists()) == (["done"], False)
    assert ".xlsx" in client.post(RUNS, ticked(client, RUNS, "export_selected", run))["Content-Disposition"]


@pytest.mark.parametrize("url", [STEPS, RUNS])
def test_runs_and_steps_are_searched_by_run_number_job_or_phone(admin_client, past, url):
    other = History(name="Other", key="other")
    runs = [past.run(), past.run(device=Device.objects.create(serial="USB1", name="Tablet")), other.run()]
    for run in runs:
        past.log(run, "1") if run.job == past.job else other.log(run, "1")

    def found(term):
        return [getattr(row, "run_id", row.pk) for row in admin_client.get(url, {"q": term}).context["cl"].result_list]

    assert found(f"#{runs[0].pk}") == found(runs[0].pk) == [runs[0].pk]
    assert found("tablet") == found("USB1") == [runs[1].pk]
    assert found(" other ") == [runs[2].pk]
    assert found("nobody") == found("9" * 30) == []


def test_paging_shows_each_row_once_even_when_their_times_are_equal(admin_client, past):
    paths = [str(number) for number in range(2 * LargeTableAdmin.list_per_page + 3)]
    past.log(past.run(), *paths)
    seen, query = [], "?result=ok"

    while query:
        found = admin_client.get(STEPS + query).context["cl"]
        seen, query = seen + [row.path for row in found.result_list], found.next_page_url

    assert seen == paths[::-1]


def test_a_search_of_the_ledger_is_paged_and_filtered_by_time(admin_client, past, monkeypatch):
    monkeypatch.setattr(LargeTableAdmin, "list_per_page", 2)
    for days_ago in (4, 3, 2, 1):
        past.act(f"a{days_ago}", days_ago)

    first = admin_client.get(LEDGER, {"q": "a", "since": (clock.now() - timedelta(days=3)).date()})

    assert (rows(first), rows(admin_client.get(LEDGER + first.context["cl"].next_page_url))) == (["a1", "a2"], ["a3"])


def test_the_step_log_is_filtered_by_job_phone_run_result_and_time(admin_client, past):
    other, tablet = History(name="Other", key="other"), Device.objects.create(serial="tablet")
    old = past.run(days_ago=3)
    past.log(old, "1")
    past.log(past.run(device=tablet), "2")
    past.log(past.run(), "3", result="miss")
    other.log(other.run(), "4")

    def paths(**filters):
        return [row.split()[0] for row in rows(admin_client.get(STEPS, filters))]

    assert paths(job=other.job.pk) == ["4"]
    assert paths(phone=tablet.pk) == ["2"]
    assert paths(result="miss") == paths(job=past.job.pk, step="3") == ["3"]
    assert paths(run=old.pk) == paths(until=(clock.now() - timedelta(days=1)).date()) == ["1"]
    assert paths(run=10**9) == []


@pytest.mark.parametrize("query", ["since=soon", "until=0001-01-01", "job=9", f"last_id={10**30}", "phone=%00"])
@pytest.mark.parametrize("url", [STEPS, LEDGER, RUNS])
def test_a_filter_that_cannot_be_read_says_so_and_shows_no_rows(admin_client, url, query):
    response = admin_client.get(f"{url}?{query}")

    assert (rows(response), 'role="alert"' in response.text) == ([], True)


@pytest.mark.parametrize("query", ["at=x", "at=0001-01-01", "at=2999-01-01", "at=2002-01-01", "q=%00", "page=-1"])
@pytest.mark.parametrize("tab", ["board", "phones", "calendar"])
def test_a_mistyped_board_address_does_not_crash(admin_client, past, tab, query):
    assert admin_client.get(f"{JOBS}{past.job.pk}/{tab}/?{query}").status_code in (200, 302)


@pytest.mark.parametrize("url", [STEPS, LEDGER, RUNS, JOBS + "{}/board/", JOBS + "{}/calendar/", JOBS + "{}/phones/"])
def test_more_rows_take_no_more_queries(admin_client, past, monkeypatch, url):
    monkeypatch.setattr(clock, "_tick", lambda: 0)

    def queries(accounts):
        for account in accounts:
            past.act(account)
            past.log(past.run(device=Device.objects.create(serial=account)), "1")
        with CaptureQueriesContext(connection) as made:
            admin_client.get(url.format(past.job.pk))
        return len(made)

    queries("a")
    assert queries("b") == queries("cdefgh")


def test_a_running_run_shows_the_steps_that_hold_the_logged_ones(admin_client, past):
    run = past.run("running", dropped_rows=7)
    past.log(run, "1", "3.1.1", "3.1.2")

    response = admin_client.get(run.get_absolute_url())

    assert [row.split()[0] for row in rows(response)] == ["1", "3", "3.1", "3.1.1", "3.1.2"]
    assert "could not keep up: 7" in response.text
    press(admin_client, run.get_absolute_url(), "Stop")
    assert past.job.runs.get().stop_requested


def test_run_again_leads_to_a_new_run_on_that_phone_alone(admin_client, past):
    Device.objects.create(serial="other")

    response = press(admin_client, past.run("failed").get_absolute_url(), "Run again")

    assert response.context["run"] == past.job.runs.unfinished().get(device=past.phone)
    assert past.job.runs.count() == 2


def test_a_failures_screen_is_a_download_for_those_who_may_see_runs(admin_client, client, past, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    run = past.run("failed", screenshot="gone.jpg")
    run.hierarchy.save("1.xml", ContentFile(b"<hierarchy/>"))
    client.force_login(User.objects.create(username="guest", is_staff=True))

    response = admin_client.get(f"{RUNS}{run.pk}/hierarchy/")

    assert (response.getvalue(), response["Content-Type"]) == (b"<hierarchy/>", "text/plain; charset=utf-8")
    assert client.get(f"{RUNS}{run.pk}/hierarchy/").status_code == 403
    assert admin_client.get(f"{RUNS}{run.pk}/screenshot/").status_code == 404
    assert "not on this host" in admin_client.get(run.get_absolute_url()).text


@pytest.mark.parametrize(
    ("url", "query", "columns"),
    [
        (STEPS, "phone={phone}", "device_id started_at"),
        (STEPS, "job={job}&result=miss&until=2030-01-01", "job_id result started_at id path"),
        (STEPS, "job={job}&run=1", "run_id"),
        (STEPS, "job={job}&phone={phone}&result=ok&step=9", "job_id device_id started_at id result path"),
        (STEPS, "q={name}&since=2020-01-01", "job_id started_at id path"),
        (RUNS, "", "queued_at"),
        (RUNS, "job={job}&status=failed", "status job queued_at"),
        (RUNS, "job={job}&phone={phone}&status=failed", "device queued_at id status job"),
        (LEDGER, "job={key}&state=open", "job_key counts_at id state evidence identity"),
        (LEDGER, "state=done&evidence=person", "evidence counts_at"),
        (LEDGER, "q=a&phone={phone}", "identity job_key counts_at state evidence device_id"),
    ],
)
def test_a_list_and_its_export_read_the_index_that_fits_the_filters(
    admin_client, past, monkeypatch, url, query, columns
):
    query = query.format(job=past.job.pk, key=past.job.key, name=past.job.name, phone=past.run().device_id)
    chosen, choose = [], newest_rows.best_index
    monkeypatch.setattr(newest_rows, "best_index", lambda *given: chosen.append(choose(*given)) or chosen[-1])

    model = admin_client.get(f"{url}?{query}").context["cl"].model
    admin_client.get(f"{url}export/?{query}").getvalue()

    assert len(chosen) >= 2
    assert {" ".join(index.fields) for index in model._meta.indexes if index.name in chosen} == {columns}


def test_the_ledger_has_evidence_only_for_what_is_done(admin_client, past):
    past.act("a")
    past.job.ledger.update(evidence="person")

    def found(state):
        return rows(admin_client.get(LEDGER, {"evidence": "person", "state": state}))

    assert (found(""), found("done"), found("open")) == (["a"], ["a"], [])
