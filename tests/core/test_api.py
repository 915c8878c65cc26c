import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.staticfiles import finders
from django.db import connection
from django.urls import path
from django.utils import timezone
from ninja import Schema

from autocontrol.api import build
from core.access import apikeys, audit
from core.api.rest import IdempotencyKey, idempotently, needs
from core.models import AuditEntry, RememberedReply
from core.phrases import UserError, phrase
from core.worker import retention

pytestmark = [pytest.mark.django_db, pytest.mark.database]
JSON = "application/json"

trial = build("trial")


class Order(Schema):
    what: str


@trial.get("/forgotten")
def forgotten(request):
    return "open"


@trial.post("/orders", auth=needs("run"))
def place(request, order: Order, key: IdempotencyKey = None):
    def work():
        entry = audit.record(phrase("Ordered"), "order")
        if order.what == "nothing":
            raise UserError(phrase("Order something."))
        return {"id": entry.pk, "at": entry.at}

    return idempotently(request, key, work)


urlpatterns = [path("api/", trial.urls)]
on_trial = pytest.mark.usefixtures("trial_urls")


@pytest.fixture
def trial_urls(settings):
    settings.API_URLCONF = __name__


def order(client, what="tea", key="k1"):
    return client.post("/api/orders", {"what": what}, JSON, headers={"Idempotency-Key": key} if key else {})


def orders():
    return AuditEntry.objects.filter(target="order").count()


@on_trial
def test_a_route_that_names_no_scope_is_closed_even_to_an_admin_key(api_client):
    assert api_client("admin").get("/api/forgotten").status_code == 403


def test_a_login_to_the_panel_is_no_key(admin_client):
    response = admin_client.get("/api/key")

    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"value": 1000}', 422, "less than or equal to 100"),
        ("{}", 422, "value: Field required"),
        ("{", 400, "line 1"),
        ('{"value": NaN}', 400, "float"),
        ('{"value": "\\ud800"}', 400, "surrogates"),
        ("[" * 101 + "]" * 101, 400, "nested"),
        ("[" * 100_000, 400, "recursion"),
        (" " * 3_000_000, 413, "larger than"),
    ],
    ids=range(8),
)
def test_a_bad_body_is_refused_with_its_cause(api_client, body, status, cause):
    response = api_client().put("/api/settings/core.login_attempts", body, JSON)

    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_missing_record_is_a_404(api_client):
    response = api_client().delete("/api/secrets/pin")

    assert (response.status_code, response.json()) == (404, {"detail": "There is no secret named pin."})


def test_pages_give_each_row_once_while_rows_are_added(api_client):
    client, seen, query = api_client(), [], {"limit": 2}
    for number in range(5):
        audit.record(phrase("Tried"), str(number))
    expected = list(AuditEntry.objects.order_by("-pk").values_list("pk", flat=True))

    while query.get("cursor", "first"):
        page = client.get("/api/audit", query).json()
        seen += [item["id"] for item in page["items"]]
        query["cursor"] = page["next"]
        audit.record(phrase("Tried"), "late")

    assert seen == expected
    assert client.get("/api/audit?limit=1001").status_code == 422


def test_the_reference_page_loads_only_our_own_files(client):
    files = re.findall(r'(?:src|href)="([^"]+)"', client.get("/api/docs").text)

    assert files
    assert all(finders.find(file.removeprefix("/static/")) for file in files)
    assert "`admin`" in client.get("/api/openapi.json").json()["paths"]["/api/audit"]["get"]["description"]


@on_trial
def test_a_repeat_gets_the_first_reply_and_does_nothing(api_client):
    client = api_client("run")

    assert order(client).json() == order(client).json()
    assert "different request" in order(client, "coffee").json()["detail"]
    assert orders() == 1


@on_trial
def test_another_key_another_client_or_no_key_is_a_new_request(api_client):
    client = api_client("run")

    order(client), order(client, key="k2"), order(api_client("admin")), order(client, key=None), order(client, key=None)

    assert orders() == 5


@on_trial
def test_a_request_that_failed_left_nothing_and_its_key_is_free(api_client):
    client = api_client("run")

    assert order(client, "nothing").status_code == 422
    assert order(client, "tea").status_code == 200
    assert orders() == 1


@on_trial
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("what", "status", "count"), [("tea", 200, 1), ("nothing", 422, 0)])
def test_repeats_at_the_same_moment_get_one_reply(api_client, what, status, count):
    token, together = apikeys.create("robot", ["run"])[1], threading.Barrier(8)

    def send(_):
        together.wait()
        try:
            response = order(api_client(token=token), what)
            return response.status_code, response.text
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        [(only_status, _text)] = set(pool.map(send, range(8)))

    assert (only_status, orders()) == (status, count)


@on_trial
def test_old_replies_are_forgotten(api_client):
    client = api_client("run")
    order(client)
    RememberedReply.objects.update(created_at=timezone.now() - timedelta(days=8))
    order(client, key="recent")

    retention.purge()

    assert RememberedReply.objects.count() == 1
