"""schemathesis makes requests from the API's own description, for every app's routes."""

import os
from contextlib import suppress

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from core.access import apikeys
from tests.core import walk

pytestmark = pytest.mark.slow

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("API_EXAMPLES", 10))


@pytest.fixture
def site(db, monkeypatch):
    values = walk.make_samples()
    walk.cut_off(monkeypatch)
    # As Django's test client does: closing the connection would end the test's transaction.
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield values
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_crashes_the_api_or_gets_an_undescribed_reply(site, mode):
    schema = schemathesis.openapi.from_wsgi("/api/openapi.json", get_wsgi_application())
    headers = {"Authorization": f"Bearer {apikeys.create('schemathesis', ['admin'])[1]}"}
    statuses = set()

    def send(case):
        with walk.undone():
            statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    def try_out(case):
        send(case)
        if case.path_parameters:  # Made-up ids get no further than "not found".
            case.path_parameters = {name: walk.value_of(name, None, site) for name in case.path_parameters}
            send(case)

    for result in schema.get_all_operations():
        operation = result.ok()
        with suppress(Unsatisfiable):  # A route that takes nothing can't be given anything wrong.
            given(operation.as_strategy(generation_mode=mode))(try_out)()

    assert (200 if mode == GenerationMode.POSITIVE else 422) in statuses
