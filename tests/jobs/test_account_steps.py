"""`record`, `notify` and `mark_signed_out`, and what runs on simulated phones tell their account list."""

import pytest
from django.urls import reverse

from accounts import lists
from accounts.models import AccountValue
from accounts.presence import found
from accounts.sheets import editing
from core import clock
from core.secrets import vault
from editor.trials import trying
from jobs.progress import reports
from jobs.spec.errors import InvalidJob
from notify import channels, delivery
from notify.models import Channel, InboxItem
from tests.jobs.bench import Bench, alerts
from tests.jobs.test_visits import ACCOUNTS, CHECK_IN, _short_waits, job_of, visit  # noqa: F401
from tests.support.fleet import OPEN, check_in_job, load

POINTS = {"record": {"name": "points", "id": "points", "number": True}}
SIGN_IN = {"id": "sign_in"}


@pytest.fixture
def staff(db):
    staff = lists.make_list("Staff")
    editing.put_rows(staff, [{"identity": each, "owner": owner} for each, owner in zip(ACCOUNTS, "ABB", strict=True)])
    for name in ("A", "B", ""):
        url = f"http://127.0.0.1:9/{name}"
        channels.save(
            Channel(name=name or "all", service="webhook", url=url, owners=[name], muted_events=["run_failed"])
        )
    return staff


def told(name):
    delivery.route()
    deliveries = Channel.objects.get(name=name).deliveries.exclude(notice__event="job_complete")
    return [str(each.notice.text) for each in deliveries.order_by("notice")]


def open_items():
    return sorted(InboxItem.objects.open().values_list("kind", flat=True))


def test_a_visit_records_alerts_each_owner_and_finds_new_accounts(fleet, staff, admin_client):
    phone = fleet.add("10001", "10002", "20000", name="P1")
    vault.store("pin", "open-sesame")
    job = fleet.load(job_of(visit(CHECK_IN, POINTS, {"notify": "Hello ${account} ${secret.pin}"}), accounts="Staff"))

    (run,) = fleet.run(job)

    assert run.status == "success"
    assert sorted(AccountValue.objects.values_list("account__identity", "text")) == [("10001", "110"), ("10002", "110")]
    assert [text.partition(" •")[0].partition(" *")[0] for text in told("A")] == ["Round, 10001: Hello 10001"]
    assert "10001" not in str(told("B")) and "open-sesame" not in str(told("all"))
    assert [each.identity for each in found.find(staff)] == ["20000"]
    page = admin_client.get(staff.get_account("10001").get_absolute_url()).text
    assert all(text in page for text in ("check-in", "Done", "110", "P1"))
    page = admin_client.get(phone.device.get_absolute_url()).text
    assert staff.get_account("10002").get_absolute_url() in page and run.get_absolute_url() in page


@pytest.mark.parametrize("data", [job_of(accounts="Staff"), check_in_job(accounts="Staff")], ids=["visit", "for_each"])
def test_an_account_that_left_its_phone_is_reported_when_the_job_ends(fleet, staff, data):
    phone = fleet.add("10001", "10002", name="P1")
    job = fleet.load(data)
    fleet.run(job)
    phone.app.accounts[:], phone.app.account = ["10001", "20000"], "10001"

    fleet.run(job)

    assert open_items() == ["account_vanished", "accounts_found"]
    assert "Staff: 10002 is no longer on P1, and no other phone has shown it." in told("B")
    assert told("A") == []


def test_a_loop_with_a_limit_is_no_evidence_that_an_account_has_gone(fleet, staff):
    phone = fleet.add(*ACCOUNTS)
    staff.accounts.update(device=phone.device)
    data = check_in_job(accounts="Staff")
    data["steps"][2]["for_each"]["limit"] = 1

    fleet.run(fleet.load(data))

    assert (fleet.actions, open_items()) == ({"10001": 1}, [])


@pytest.mark.parametrize(("rows", "items"), [(["Ann"], ["account_vanished"]), (["Ann", "Add account"], [])])
def test_rows_that_are_nicknames_are_evidence_only_if_each_led_to_an_account(fleet, staff, rows, items):
    phone = fleet.add("10001")
    phone.app.account_rows = lambda: [("10001", label) for label in rows]
    staff.accounts.exclude(identity="10003").update(device=phone.device)
    block = {"once": CHECK_IN["once"] | {"identity": {"id": "account_id", "pattern": r"\d+"}}}
    switch = {"click_el": {"id": "account_row", "text": "${item}"}}
    only_accounts = {"group": {"steps": [switch, block]}, "when": {"value": "${item}", "equals": "Ann"}}

    loop = {"for_each": {"el": {"id": "account_row"}, "steps": [only_accounts]}}
    fleet.run_steps({"click_el": {"id": "switch_account"}}, loop, accounts="Staff")

    assert (fleet.actions, open_items()) == ({"10001": 1}, items)


def loop_with_a_mark():
    data = check_in_job(accounts="Staff")
    data["steps"][2]["for_each"]["steps"][0]["once"]["steps"].insert(
        3, {"mark_signed_out": None, "when": {"visible": SIGN_IN, "within": 0}}
    )
    return data


@pytest.mark.parametrize(
    "data", [job_of(visit(signed_out=SIGN_IN), accounts="Staff"), loop_with_a_mark()], ids=["visit", "for_each"]
)
def test_a_signed_out_account_is_reported_once_and_recovers_by_itself(fleet, staff, data):
    phone = fleet.add(*ACCOUNTS, signed_out=["10002"], name="P1")
    job = fleet.load(data)

    fleet.run(job), fleet.run(job)
    assert (fleet.actions, open_items()) == ({"10001": 1, "10003": 1}, ["account_signed_out"])
    assert alerts("account_signed_out") == ["Staff: 10002 is signed out on P1. Sign it in again."]
    assert (staff.get_account("10002").state, told("A")) == ("signed_out", [])

    phone.app.signed_out.clear()
    fleet.run(job)
    assert (fleet.actions["10002"], open_items(), staff.get_account("10002").state) == (1, [], "active")


def test_a_loop_cannot_flood_the_channels(fleet):
    fleet.add()
    steps = [{"set_var": {"as": "n", "add": 1}}, {"notify": "Same"}, {"notify": "Round ${n}"}]

    run = fleet.run_steps({"loop": {"times": 15, "steps": steps}})

    assert run.status == "success"
    assert [text.partition(": ")[2] for text in alerts("notify_step")] == [
        "Same",
        *(f"Round {n}" for n in range(1, 10)),
    ]


def test_a_trial_records_nothing_sends_nothing_and_changes_no_account(fleet, staff):
    phone = fleet.add("10001", "20000")
    data = job_of(visit(POINTS, {"notify": "Hello"}, "mark_signed_out"), accounts="Staff")

    trial = trying.wait(trying.start(phone.device, data, job=fleet.load(data), confirmed=True))

    assert trial.status == "success" and "points = 100. A trial records nothing." in str(trial.to_data()["steps"])
    assert not (AccountValue.objects.exists() or staff.sightings.exists() or told("all"))
    assert staff.get_account("10001").state == "active"


def test_a_value_that_is_no_number_misses_and_records_nothing(fleet, staff):
    fleet.add()
    record = {"name": "points", "id": "checkin", "number": True, "account": "10001", "timeout": 0}

    run = fleet.run_steps({"record": record}, accounts="Staff")

    assert run.status == "failed" and "is not one number" in str(run.reason)
    assert not AccountValue.objects.exists()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (job_of(visit(POINTS)), "Values are kept in an account list"),
        ({"name": "A", "accounts": "Staff", "steps": [OPEN, POINTS]}, "Which account is this for"),
        ({"name": "A", "steps": ["mark_signed_out"]}, "Which account is this for"),
        ({"name": "A", "steps": [{"mark_signed_out": "${secret.pin}"}]}, "A secret can't be"),
    ],
)
def test_a_step_that_has_no_account_or_list_is_refused_when_saved(staff, data, reason):
    with pytest.raises(InvalidJob, match=reason):
        load(data)


def test_a_doubt_and_the_deadline_tell_each_owner_only_of_their_own(staff):
    bench = Bench("P1", accounts="Staff")
    bench.work("P1", doubted=["10001"], done=["10002"])
    reports.report_deadline(bench.board, clock.now())

    assert "10001 may or may not have acted" in told("A")[0]
    assert told("A")[-1].endswith("Missing: —. In doubt: 10001.")
    assert told("B")[-1].endswith("Missing: 10003. In doubt: —.")
    assert "10003" not in str(told("A")) and "10001" not in str(told("B"))
    assert not any(text.endswith("In doubt: —.") for text in told("all"))


def test_the_state_buttons_of_an_accounts_page_set_the_state(staff, admin_client):
    account = staff.get_account("10001")

    admin_client.post(reverse("admin:accounts_account_state", args=[account.pk]), {"state": "paused"})

    assert "Make active" in admin_client.get(account.get_absolute_url()).text
    assert staff.get_account("10001").state == "paused"
