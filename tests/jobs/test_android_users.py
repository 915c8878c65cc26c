"""App steps on phones that have a second copy of an app, or a user that adb may not touch."""

import pytest

from core.phrases import UserError
from devices.driver import AppMissing, Phone, Refused
from simulator import PACKAGE, PROFILES, Costs, World
from tests.support.fleet import check_in_job, load

CAMERA = "android.permission.CAMERA"
CHECK_IN = {"once": {"identity": {"id": "account_id", "pattern": r"\d+"}, "steps": [{"click_el": {"id": "checkin"}}]}}


@pytest.fixture
def xiaomi(fleet):
    return fleet.add("10001", profile="xiaomi-clone")


def app(user, **more):
    return {"package": PACKAGE, "user": user, **more}


def succeed(fleet, *steps):
    run = fleet.run_steps(*steps)
    assert run.status == "success", str(run.reason)


def test_a_job_without_a_user_meets_no_chooser_and_leaves_the_second_copy_alone(fleet, xiaomi):
    fleet.run(fleet.load(check_in_job()))

    assert fleet.actions == {"10001": 1}


def test_each_copy_acts_once_though_the_other_is_still_on_the_screen_when_it_is_asked_for(fleet, xiaomi, monkeypatch):
    monkeypatch.setattr("jobs.runner.reading.SETTLE_SECONDS", 0)
    xiaomi.costs = Costs(transition=0.3)
    loop = {"values": [0, 999], "as": "copy", "steps": [{"open_app": app("${copy}")}, CHECK_IN]}

    for _ in range(2):
        succeed(fleet, {"for_each": loop})

    assert fleet.actions == {"10001": 1, "910001": 1}


@pytest.mark.parametrize("user", [0, 999])
@pytest.mark.parametrize("step", ["stop_app", "clear_app", "open_app"])
def test_stopping_clearing_or_restarting_one_copy_leaves_the_other(fleet, xiaomi, step, user):
    copies = xiaomi.display.copies
    for copy in copies.values():
        copy.note.text = "draft"

    only = {step: app(user, **({"restart": True} if step == "open_app" else {}))}
    (run,) = fleet.run(fleet.load({"name": "One copy", "steps": [only]}))

    assert run.status == "success"
    assert {owner: copy.note.text for owner, copy in copies.items()} == {0: "draft", 999: "draft"} | {user: ""}


def test_a_link_and_a_permission_go_to_the_copy_that_is_named(fleet, xiaomi):
    succeed(
        fleet, {"grant_permission": app(999, permissions="camera")}, {"open_link": {"url": "demo://feed", "user": 999}}
    )

    assert (xiaomi.display.user, xiaomi.display.copies[999].screen, xiaomi.app.screen) == (999, "feed", "home")
    assert [xiaomi.packages[PACKAGE].permissions_of(user)[CAMERA] for user in (0, 999)] == [False, True]


@pytest.mark.parametrize(("optional", "status"), [(False, "failed"), (True, "success")])
def test_a_refused_permission_holds_up_no_other_and_may_be_optional(fleet, xiaomi, optional, status):
    run = fleet.run_steps({"grant_permission": app(0, permissions=["READ_SMS", "CAMERA"], optional=optional)})

    assert (run.status, xiaomi.packages[PACKAGE].permissions[CAMERA]) == (status, True)
    assert optional or "has not requested permission" in str(run.reason)


def test_the_values_in_a_link_or_a_command_stay_out_of_adbds_log(fleet):
    phone = fleet.add(profile="android-17")
    token = {"set_var": {"as": "token", "value": "hunter2"}}

    succeed(fleet, token, {"open_link": "demo://feed?t=${token}"}, {"shell": "echo ${token}"})

    assert ["echo", "hunter2"] in phone.commands
    assert [line for line in phone.logcat if "hunter2" in line] == [] != phone.logcat


@pytest.mark.parametrize("user", [-1, "all", "current", 1.5, True, "9 9", 100_000])
def test_a_user_that_is_no_number_is_refused_when_the_job_is_saved(db, user):
    with pytest.raises(UserError, match="not the number of an Android user"):
        load({"name": "Bad", "steps": [{"stop_app": app(user)}]})


def test_a_variable_that_is_no_user_sends_nothing(fleet, xiaomi):
    run = fleet.run_steps({"set_var": {"as": "copy", "value": "all"}}, {"clear_app": app("${copy}")})

    assert "“all” is not the number of an Android user" in str(run.reason)
    assert "clear" not in [event.kind for event in xiaomi.events]


class TestDriver:
    @pytest.fixture
    def make(self):
        with World() as world:
            port = world.serve_adb_server()
            yield lambda profile: (world.add_phone("p", profile=profile), Phone("p", port))

    @pytest.mark.parametrize("profile", PROFILES)
    def test_an_app_with_two_icons_opens_without_turning_auto_rotate_on(self, make, profile):
        sim, phone = make(profile)
        sim.packages[PACKAGE].second_activity = ".Leaks"
        sim.settings["system"]["accelerometer_rotation"] = "0"

        phone.open_app(PACKAGE)

        assert (sim.display.foreground, sim.display.popups) == (PACKAGE, [])
        assert sim.settings["system"]["accelerometer_rotation"] == "0"

    def test_miui_asks_which_copy_is_meant_unless_it_is_told_not_to(self, make):
        sim, phone = make("xiaomi-clone")

        phone.shell(["am", "start", "--user", "0", "-n", f"{PACKAGE}/.MainActivity"])

        assert len(sim.display.popups) == 1

    def test_a_missing_copy_is_named_with_the_users_that_there_are(self, make):
        with pytest.raises(AppMissing, match=r"user 95\. Its users are: 0, 999"):
            make("xiaomi-clone")[1].open_app(PACKAGE, user=95)

    def test_secure_folder_is_refused_in_androids_words(self, make):
        with pytest.raises(Refused, match="does not have permission to access user 150"):
            make("samsung-secure-folder")[1].open_app(PACKAGE, user=150)

    def test_a_makers_restriction_comes_with_its_switch(self, make):
        sim, phone = make("android-13")
        sim.canned["pm"] = "java.lang.SecurityException: adb clearing user data is forbidden.\n"

        with pytest.raises(Refused, match=r"“pm clear”.*forbidden.*Disable permission monitoring"):
            phone.clear_app_data(PACKAGE)

    @pytest.mark.parametrize(("live", "copy"), [("false", "true"), ("true", "false")])
    def test_the_keyguards_own_word_counts_over_a_stale_copy(self, make, live, copy):
        sim, phone = make("android-7")
        sim.canned["dumpsys"] = (
            f"KeyguardServiceDelegate\n showing={copy}\n KeyguardStateMonitor\n  mIsShowing={live}\n"
        )

        assert phone.is_locked() == (live == "true")
