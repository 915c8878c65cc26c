import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml import html

from core import clock
from core.models import Worker
from core.phrases import verbatim
from devices.models import Device
from jobs.progress import progress_cache, statistics
from tests.support.history import History

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]

UPDATE = {"X-Fragment": "1"}


def links(client, **options):
    """Each link of the page's content, by its text."""
    found = html.fromstring(client.get("/admin/", **options).text).xpath("//main//a")
    return {" ".join(link.text_content().split()) or link.get("title"): link.get("href") for link in found}


def listed(client, url):
    return client.get(url).context["cl"].result_list


def test_an_empty_installation_shows_what_to_do_until_something_has_run(admin_client):
    assert {"Add a phone", "Make a job"} <= links(admin_client).keys()

    past = History()
    assert links(admin_client)["Run it"] == past.board

    past.run()
    assert "Three steps" not in admin_client.get("/admin/").text


def test_every_page_says_when_no_worker_is_alive(admin_client):
    pages = ["/admin/", "/admin/auth/user/", "/admin/jobs/run/"]
    assert all("No worker is running" in admin_client.get(page).text for page in pages)

    Worker.objects.create(host="here", pid=1, process_created=0, started_at=clock.now(), heartbeat_at=clock.now())

    assert not any("No worker is running" in admin_client.get(page).text for page in pages)


def test_the_numbers_link_to_exactly_their_rows(admin_client):
    past = History()
    failed, earlier = past.run("failed"), past.run("failed", days_ago=2)
    past.run("failed", days_ago=20)
    past.log(past.run(), "1", "2")
    past.log(failed, "2", result="miss")
    statistics.tally_steps()

    found = links(admin_client)

    assert listed(admin_client, found["1Runs that failed today"]) == [failed]
    assert listed(admin_client, found["Failed 2"]) == [failed, earlier]
    assert listed(admin_client, found[f"{earlier.queued_at.date()} · Failed 1"]) == [earlier]
    assert [(step.run_id, step.path) for step in listed(admin_client, found["1 of 2"])] == [(failed.pk, "2")]


def test_only_enabled_phones_in_trouble_need_attention(admin_client):
    Device.objects.create(serial="fine", state="online")
    Device.objects.create(serial="shelved", state="offline", enabled=False)
    Device.objects.create(serial="lost", state="offline", state_reason=verbatim("Plug it in."))
    Device.objects.create(serial="flat", state="online", battery_level=4, battery_alarm=2)

    found = links(admin_client)

    assert found.keys() & {"fine", "shelved", "lost", "flat"} == {"lost", "flat"}
    assert {phone.serial for phone in admin_client.get(found["Phones: 2"]).context["cl"].result_list} == {
        "lost",
        "flat",
    }


@pytest.mark.parametrize("role", ["Tasks", "Devices", "Logs", "Read-only", "no role"])
def test_each_role_is_shown_only_what_it_can_open(client, role):
    past = History()
    past.log(past.act("10001", in_doubt=True) and past.run("failed"), "2", result="miss")
    statistics.tally_steps()
    user = User.objects.create(username="someone", is_staff=True)
    user.groups.set(Group.objects.filter(name=role))
    client.force_login(user)

    assert {client.get(url).status_code for url in links(client).values()} <= {200}
    assert ("Daily check-in" in client.get("/admin/").text) == (role not in ("Devices", "no role"))


def test_many_jobs_cost_a_view_no_more_queries_and_its_updates_count_the_rest(admin_client, monkeypatch):
    monkeypatch.setattr(clock, "_tick", lambda: 0)
    monkeypatch.setattr(progress_cache, "SECONDS_PER_UPDATE", 60)

    def queries(numbers):
        for number in numbers:
            History(name=f"Job {number}", key=f"job-{number}").act("10001")
        with CaptureQueriesContext(connection) as made:
            admin_client.get("/admin/")
        return len(made)

    queries([0])
    assert queries(range(1, 5)) == queries(range(5, 12))
    assert "Counting…" in admin_client.get("/admin/").text
    update = html.fromstring(admin_client.get("/admin/", headers=UPDATE).text)
    assert update.xpath("//td[@data-label='Done']/a/text()") == ["1"] * 12


def test_a_count_follows_the_next_run(admin_client):
    past = History()
    past.act("10001")
    admin_client.get("/admin/")

    past.act("10002")

    assert links(admin_client)["2"] == f"{past.board}?standing=done"


def test_the_tallies_count_each_row_once_however_the_log_is_cut_up(monkeypatch):
    monkeypatch.setattr(statistics, "RECORDS_AT_ONCE", 2)
    past = History()
    past.log(past.run(days_ago=30), "1", "1", "1", "1")
    past.log(past.run(days_ago=1), "1", "3", "3.1", duration_ms=300)
    past.log(past.run(), "1", "1")
    statistics.tally_steps()
    past.log(past.run(), "1", result="miss", duration_ms=10_000)
    past.log(past.run(), "1", result="skip")

    statistics.tally_steps()
    statistics.tally_steps()

    figures = {step.path: (step.tries, step.misses, round(step.average_ms)) for step in statistics.steps()}
    assert figures == {"1": (4, 1, 167), "3.1": (1, 0, 300)}
