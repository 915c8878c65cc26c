import pytest

from tests.support.soak import Soak

pytestmark = pytest.mark.database


def test_no_account_acts_twice_or_goes_missing_under_mixed_faults_and_midnight(farm, adb_server):
    soak = Soak(farm, adb_server, seed=7, phones=6, accounts_each=3, fault_share=0.2)

    soak.day(0, host_faults=["kill_worker", "pause_worker", "swap_addresses", "kill_everything", "restart_adb"])

    assert not any(soak.verdict().values()), soak.verdict()
    assert soak.injected.total() > 10
    assert farm.world.backend.chores.total() >= 5 * len(soak.accounts) - soak.left_in_doubt > 40
