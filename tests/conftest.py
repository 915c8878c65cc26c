import pytest
from hypothesis import HealthCheck, settings

from core import clock, secrets

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _no_time_zone_from_an_earlier_test():
    clock.forget()


@pytest.fixture(autouse=True)
def _no_secrets_from_an_earlier_test():
    secrets.forget()
