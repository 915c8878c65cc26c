import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from core import changes as feed
from core import clock
from core.models import Worker
from core.phrases import UserError, verbatim
from devices import reservations
from devices.models import Device, Group, Lease
from editor.trials import trying
from library import notifications, preferences, pulled
from library.models import Asset, Grant, Install, MediaSet, Rollout, Slot, Subscription
from library.operations import TAKE_APP
from library.rollouts import install_log, installer, planning, plans, scanning
from notify.inbox import settle
from simulator import faults
from tests.library.kit import DEMO, add, add_app, bundle, changes, open_items, picture, reach, start, subscribe
from tests.support.waiting import wait_until


def is_install(request):
    return request.kind == "shell" and request.params[0].startswith("pm install ")


def proposal():
    return wait_until(Rollout.objects.filter(state="proposed").first, "a plan", timeout=20)


def slot_becomes(state, phone):
    wait_until(Slot.objects.filter(device=phone.device, state=state).exists, state, timeout=20)


def test_a_canary_goes_first_and_then_waves(phones):
    preferences.WAVE_SIZE.set(2)
    fleet = [phones.add() for _ in range(5)]
    add_app(2)

    lines = reach(start())

    assert [(line.wave, line.state, line.from_code) for line in lines] == [(n, "done", 1) for n in (1, 2, 2, 3, 3)]
    assert [changes(phone) for phone in fleet] == [[("install", "2")]] * 5
    assert not Lease.objects.exists()
    assert not fleet[0].files.names_in("/data/local/tmp")
    told = [each.data for each in feed.read(None, 100)[0] if each.kind == "install" and each.data["state"] == "done"]
    assert sorted(each["device_id"] for each in told) == [phone.device.pk for phone in fleet]
    assert {line.state for line in reach(start())} == {"ok"}


def test_failures_halt_a_rollout_and_a_person_resumes_it(phones):
    fleet = [phones.add() for _ in range(4)]
    asset = add_app(2)
    for phone in fleet[:3]:
        phone.storage.free = asset.size + 1

    lines = reach(rollout := start(), "failed")

    assert [line.state for line in lines] == ["failed"] * 3 + ["queued"]
    assert "The phone is full" in str(lines[0].message)
    assert open_items(notifications.HALTED)
    assert changes(fleet[3]) == fleet[0].files.names_in("/data/local/tmp") == []
    plans.resume(rollout.pk)
    assert reach(rollout)[3].state == "done"
    assert not open_items(notifications.HALTED)


def test_a_paused_rollout_starts_nothing_more(phones):
    canary, other = phones.add(), phones.add()
    add_app(2)
    may_go_on = threading.Event()
    arrived = canary.on_next(is_install, lambda request: may_go_on.wait(20) and None)
    rollout = start()
    assert arrived.wait(20)

    plans.pause(rollout.pk)
    may_go_on.set()
    wait_until(rollout.installs.filter(state="done").exists)
    assert [line.state for line in reach(rollout, "paused")] == ["done", "queued"]

    plans.resume(rollout.pk)
    reach(rollout)
    assert changes(other) == [("install", "2")]


@pytest.mark.parametrize("fault", [faults.LOSE_REPLY, faults.LOSE_REQUEST])
def test_a_lost_message_neither_repeats_nor_loses_an_install(phones, fault):
    phone = phones.add()
    phone.on_next(is_install, fault)
    add_app(2)

    (line,) = reach(start())

    assert (line.state, line.from_code, changes(phone)) == ("done", 1, [("install", "2")])


def test_a_phone_that_is_away_or_reserved_holds_up_nobody_and_catches_up(phones):
    away, reserved, _ready = phones.add(), phones.add(), phones.add()
    away.drop_link()
    reservations.reserve(reserved.device)
    add_app(2)

    rollout = start()
    wait_until(rollout.installs.filter(state="done").exists)
    assert changes(away) == changes(reserved) == []

    away.restore_link()
    reservations.release(reserved.device)
    assert {line.state for line in reach(rollout)} == {"done"}


def test_an_install_waits_for_the_job_on_its_phone(phones):
    from jobs.scheduling import queueing

    phone = phones.add()
    add_app(2)
    job = phones.load({"name": "Slow", "steps": [{"wait": 0.5}, {"open_app": DEMO}]})
    queueing.run_now(job)
    wait_until(Lease.objects.exists, every=0.01)

    reach(start())

    assert [event.kind for event in phone.events if event.kind in ("launch", "install")] == ["launch", "install"]


@pytest.mark.parametrize(
    ("there", "words"), [({"version_code": 9}, "newer version"), ({"signer": "x"}, "another signer")]
)
def test_nothing_is_uninstalled_until_a_person_approves_just_that(phones, there, words):
    phone = phones.add()
    vars(phone.packages[DEMO]).update(there)
    add_app(2)

    (line,) = reach(start())
    assert (line.state, changes(phone)) == ("failed", [])
    assert words in str(line.message)

    settle(*open_items(notifications.NEEDS_WIPE), "wipe")
    reach(Rollout.objects.latest("pk"))
    assert changes(phone) == [("uninstall", ""), ("install", "2")]


def test_an_approved_wipe_does_not_cover_a_version_that_came_later(phones):
    phone = phones.add()
    phone.packages[DEMO].version_code = 9
    add_app(2)
    reach(start())
    phone.packages[DEMO].version_code = 10

    settle(*open_items(notifications.NEEDS_WIPE), "wipe")

    assert (reach(Rollout.objects.latest("pk"))[0].state, changes(phone)) == ("failed", [])


@pytest.mark.parametrize(
    ("prompt", "state", "words"),
    [("confirm", "done", ""), ("password", "failed", "请输入账号密码"), ("refuse", "failed", "Install via USB")],
)
def test_a_makers_prompt_is_accepted_or_named(phones, prompt, state, words):
    phones.add().installer.prompt = prompt
    add_app(2)

    (line,) = reach(start())

    assert line.state == state
    assert words in str(line.message)


def test_each_phone_gets_its_own_splits_and_they_can_be_taken_back(phones):
    new, old = phones.add(), phones.add()
    old.properties |= {"ro.product.cpu.abilist": "armeabi-v7a,armeabi", "persist.sys.locale": "fr-FR"}
    add(bundle(), "demo.xapk")

    reach(start())

    def options(phone):
        return {name.split(".")[-2] for name in phone.packages[DEMO].apks}

    assert options(new) == {"base", "arm64_v8a", "xxhdpi", "zh"}
    assert options(old) == {"base", "armeabi_v7a", "xxhdpi", "fr"}
    assert new.files.read(f"/sdcard/Android/obb/{DEMO}/main.2.{DEMO}.obb") == b"levels"
    taken = Asset.objects.get(pk=TAKE_APP.ask(new.device, package=DEMO).data["id"])
    assert sorted(taken.splits) == ["", "config.arm64_v8a", "config.xxhdpi", "config.zh"]


def test_a_subscription_makes_a_plan_that_waits_for_its_approval(phones):
    behind, ahead, outside = phones.add(), phones.add(), phones.add()
    ahead.packages[DEMO].version_code = 7
    (group := Group.objects.create(name="shelf")).devices.add(behind.device, ahead.device)
    subscribe(app=add_app(2).app, group=group)
    slot_becomes("ok", ahead)
    slot_becomes("different", behind)

    plan = proposal()
    assert [line.device for line in plan.installs.all()] == [behind.device]
    assert open_items(notifications.PROPOSED)
    assert changes(behind) == []

    reach(plans.approve(plan.pk, plan.digest))
    slot_becomes("ok", behind)
    assert [changes(phone) for phone in (behind, ahead, outside)] == [[("install", "2")], [], []]
    assert not open_items(notifications.PROPOSED)


def test_an_app_that_updated_itself_since_the_plan_is_left_alone(phones):
    phone = phones.add()
    subscribe(app=add_app(2).app)
    slot_becomes("different", phone)
    phone.packages[DEMO].version_code = 7

    (line,) = reach(plans.approve(proposal().pk, proposal().digest))

    assert (line.state, Slot.objects.get().version_code, open_items(notifications.NEEDS_WIPE)) == ("ok", 7, [])
    assert phones.run_steps({"install_app": DEMO}).status == "success"
    assert changes(phone) == []


def test_the_question_of_a_wipe_goes_when_its_pin_does(phones):
    phone = phones.add()
    phone.packages[DEMO].version_code = 7
    asset = add_app(2)
    Grant.objects.create()
    subscribe(app=asset.app, pinned=asset)
    slot_becomes("failed", phone)
    wait_until(lambda: Slot.objects.get().version_code == 7)
    assert (len(open_items(notifications.NEEDS_WIPE)), changes(phone)) == (1, [])

    Subscription.objects.update(pinned=None)
    planning.refresh()

    assert open_items(notifications.NEEDS_WIPE) == []


def test_a_wipe_whose_install_fails_says_that_the_app_is_gone(phones):
    phone = phones.add()
    phone.packages[DEMO].version_code, phone.installer.prompt = 9, "refuse"
    add_app(2)
    reach(start())

    settle(*open_items(notifications.NEEDS_WIPE), "wipe")

    assert "The app is uninstalled" in str(reach(Rollout.objects.latest("pk"))[0].message)


def test_a_large_install_that_was_cut_short_gets_longer_to_end(db):
    asset = add_app(2)
    Asset.objects.update(size=2**30)
    line = install_log.draft(Device.objects.create(serial="a").pk, DEMO, asset, state="working", sent=True, active=True)
    line.rollout = Rollout.objects.create(state="paused", created_at=clock.now())
    line.save()

    installer._end_orphans(Worker(pk=1), set())

    line.refresh_from_db()
    assert (line.state, round((line.not_before - line.at).total_seconds() / 60)) == ("queued", 4)


def test_a_failed_install_is_not_planned_again_until_a_person_asks(phones):
    phone = phones.add()
    phone.installer.prompt = "refuse"
    Grant.objects.create()
    subscribe(app=add_app(2).app)
    slot_becomes("failed", phone)
    planning.refresh()
    assert Install.objects.count() == 1

    phone.installer.prompt = None
    planning.try_again()

    slot_becomes("ok", phone)


def test_a_grant_keeps_a_gallery_filled_and_missing_is_suspected_first(phones, monkeypatch):
    phone, covers = phones.add(), MediaSet.objects.create(name="covers")
    asset = add(picture(), "it's 封面; $(reboot).png", media_set=covers)
    Grant.objects.create()
    subscribe(media_set=covers)
    reach(Rollout.objects.get())
    (path,) = phone.gallery
    assert phone.files.read(path) == picture()
    assert path.endswith(f"/it_s_封面____reboot_-{asset.sha256[:12]}.png")

    phone.files.remove(path)
    scanning.start(read_only=False)
    slot_becomes("in_doubt", phone)
    assert Rollout.objects.count() == 1

    monkeypatch.setattr(scanning, "SECOND_LOOK", timedelta(0))
    scanning.start(read_only=False)
    wait_until(lambda: phone.files.get(path), "the picture to return", timeout=20)


def test_a_phone_that_does_not_answer_or_lists_nothing_loses_no_app(phones):
    away, starting, witness = phones.add(), phones.add(), phones.add()
    subscribe(app=add_app(1).app)
    for phone in (away, starting, witness):
        slot_becomes("ok", phone)
    away.drop_link()
    starting.canned["pm"] = "cmd: Can't find service: package\n"
    witness.packages[DEMO].version_code = 0

    scanning.start(read_only=True)

    slot_becomes("different", witness)
    assert Slot.objects.filter(state="ok").count() == 2
    assert not Rollout.objects.exists()
    scanning.start(read_only=False)
    assert proposal().installs.get().device == witness.device


def test_no_grant_covers_an_uninstall(phones):
    phone = phones.add()
    Grant.objects.create()
    subscribe(app=add_app(2).app, rule="lack")

    plan = proposal()
    assert changes(phone) == []

    reach(plans.approve(plan.pk, plan.digest))
    assert changes(phone) == [("uninstall", "")]


def test_the_steps_install_push_pull_and_uninstall(phones, admin_client):
    phone = phones.add()
    add_app(3, "com.example.other")
    add(picture(), "cover.png")
    phone.files.write("/sdcard/Download/报告.csv", b"a,b" * 50_000)
    install = {"install_app": "com.example.other"}
    steps = [install, install, {"push_media": "cover.png"}, {"pull_file": "/sdcard/Download/报告.csv"}]

    run = phones.run_steps(*steps, {"uninstall_app": "com.example.other"})

    assert run.status == "success", run.reason
    assert changes(phone) == [("install", "3"), ("uninstall", "")]
    assert len(phone.gallery) == 1
    assert list(Install.objects.order_by("pk").values_list("state", flat=True)) == ["done", "ok", "done", "done"]
    copy = admin_client.get("/admin/library/asset/pulled/", {"name": f"{run.pk}_报告.csv"})
    assert copy.getvalue() == b"a,b" * 50_000


def test_the_steps_can_be_tried_in_the_editor(phones):
    phone = phones.add()
    add_app(3)
    add(picture(), "cover.png")
    phone.files.write("/sdcard/report.csv", b"a,b")
    steps = [{"install_app": DEMO}, {"push_media": "cover.png"}, {"pull_file": "/sdcard/report.csv"}]

    trial = trying.wait(trying.start_steps(phone.device, [*steps, {"uninstall_app": DEMO}]))

    assert (trial.status, changes(phone)) == ("success", [("install", "3"), ("uninstall", "")])
    assert (len(phone.gallery), pulled.names()) == (1, [f"trial-{trial.pk}_report.csv"])


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"install_app": "no.such"}, "has no app"),
        ({"pull_file": "/sdcard/x"}, "No such file"),
        ({"push_media": "x"}, "no picture"),
    ],
)
def test_a_step_says_what_it_lacks(phones, step, words):
    phones.add()

    run = phones.run_steps(step)

    assert run.status == "failed"
    assert words in str(run.reason)


@pytest.mark.django_db
class TestPlans:
    @pytest.fixture(autouse=True)
    def _two_phones(self):
        self.phones = [Device.objects.create(serial=f"phone-{n}") for n in (1, 2)]
        self.app = add_app(2).app

    def test_an_approval_of_an_earlier_plan_is_refused(self):
        subscribe(app=self.app)
        seen = proposal()
        add_app(3)

        with pytest.raises(UserError, match="has changed"):
            plans.approve(seen.pk, seen.digest)

    def test_a_plan_shows_what_a_later_scan_found_and_stays_the_same_plan(self):
        subscribe(app=self.app)
        digest = proposal().digest

        Slot.objects.update(seen="present", version_code=1)
        planning.refresh()

        assert (proposal().digest, {line.from_code for line in proposal().installs.all()}) == (digest, {1})

    def test_a_new_version_voids_an_approval(self):
        subscribe(app=self.app)
        approved = plans.approve(proposal().pk, proposal().digest)

        newer = add_app(3)

        assert {line.state for line in reach(approved, "void")} == {"cancelled"}
        assert {line.asset for line in proposal().installs.all()} == {newer}

    def test_an_approval_does_not_stretch_to_a_new_phone(self):
        subscribe(app=self.app)
        plans.approve(proposal().pk, proposal().digest)
        late = Device.objects.create(serial="late")
        planning.refresh()

        assert proposal().installs.get().device == late

    def test_a_grant_keeps_to_its_scope_and_its_budget(self):
        Grant.objects.create(budget=1)
        Grant.objects.create(group=Group.objects.create(name="empty"))
        Grant.objects.create(app=add_app(1, "com.example.other").app)
        subscribe(app=self.app)
        assert Rollout.objects.get().state == "proposed"

        grant = Grant.objects.create(app=self.app, budget=2)
        planning.refresh()
        assert (Rollout.objects.get().state, grant.spent) == ("running", 2)

    def test_a_grant_starts_its_own_groups_share_and_the_rest_waits(self):
        subscribe(app=self.app)
        (group := Group.objects.create(name="test")).devices.add(self.phones[1])
        Grant.objects.create(group=group)

        planning.refresh()
        planning.refresh()

        states = dict(Install.objects.values_list("device__serial", "rollout__state"))
        assert (states, len(open_items(notifications.PROPOSED))) == ({"phone-1": "proposed", "phone-2": "running"}, 1)

    @pytest.mark.parametrize("state", plans.STOPPED)
    def test_a_grant_does_not_get_round_a_pause_or_a_halt(self, state):
        (group := Group.objects.create(name="shelf")).devices.set(self.phones)
        Grant.objects.create()
        subscribe(app=self.app, group=group)
        Rollout.objects.update(state=state)

        group.devices.add(late := Device.objects.create(serial="late"))
        planning.refresh()
        assert proposal().installs.get().device == late

        group.devices.remove(late, self.phones[0])
        planning.refresh()
        assert list(Rollout.objects.values_list("state", flat=True)) == ["void"]

        add_app(3)
        assert Rollout.objects.latest("pk").state == "running"

    def test_revoking_a_grant_stops_its_rollout(self):
        Grant.objects.create()
        subscribe(app=self.app)

        Grant.objects.update(revoked=True)
        planning.refresh()

        assert list(Rollout.objects.order_by("pk").values_list("state", flat=True)) == ["void", "proposed"]

    def test_a_grant_does_not_restart_what_a_person_cancelled(self):
        Grant.objects.create()
        subscribe(app=self.app)

        plans.cancel(Rollout.objects.get().pk)
        planning.refresh()

        assert Rollout.objects.get().state == "cancelled"

    def subscribe_to_pictures(self):
        media_set = MediaSet.objects.create(name="covers")
        media_set.assets.set([add(picture(colour), f"{colour}.png") for colour in ("red", "green", "blue")])
        subscribe(media_set=media_set)
        return plans.approve(proposal().pk, proposal().digest)

    @pytest.mark.database
    def test_a_cancel_holds_back_every_line_and_leaves_one_that_has_begun(self, monkeypatch):
        monkeypatch.setattr("core.db.bulk.BATCH", 2)
        rollout = self.subscribe_to_pictures()
        rollout.installs.filter(pk=rollout.installs.earliest("pk").pk).update(state="working")
        Slot.objects.update(seen="absent")
        Slot.objects.latest("pk").delete()

        plans.cancel(rollout.pk)

        lines = list(rollout.installs.order_by("pk").values_list("state", "active"))
        assert (lines, rollout.holds.count()) == ([("working", True)] + [("cancelled", None)] * 5, 6)
        slots = [(slot.seen, slot.state, str(slot.reason)[:12]) for slot in Slot.objects.order_by("pk")]
        assert slots == [(seen, "failed", "Cancelled by") for seen in ["absent"] * 5 + ["unknown"]]

    def test_planning_takes_no_more_queries_for_more_phones(self):
        def queries():
            planning.refresh()
            Slot.objects.update(seen="present", version_code=1, state="unknown")
            with CaptureQueriesContext(connection) as made:
                planning.refresh()
            assert set(Slot.objects.values_list("state", flat=True)) == {"ok"}
            return len(made)

        self.subscribe_to_pictures()
        few = queries()
        self.phones += [Device.objects.create(serial=f"late-{n}") for n in range(9)]
        planning.refresh()
        plans.approve(proposal().pk, proposal().digest)
        Rollout.objects.earliest("pk").delete()

        assert queries() == few

    def test_a_pin_beats_the_latest_and_contradictions_plan_nothing(self):
        pinned = Asset.objects.get()
        add_app(3)
        subscribe(app=self.app)
        subscribe(app=self.app, pinned=pinned)
        assert {line.asset for line in proposal().installs.all()} == {pinned}

        subscribe(app=self.app, rule="lack")
        assert not Rollout.objects.exists()
        assert set(Slot.objects.values_list("state", flat=True)) == {"blocked"}

    def test_a_slot_has_one_active_plan(self):
        subscribe(app=self.app)
        start()
        latest = start()
        planning.refresh()

        assert list(Install.objects.filter(active=True).values_list("rollout", flat=True)) == [latest.pk] * 2

    def test_after_a_restore_the_library_only_looks(self):
        from backup import hooks

        Grant.objects.create()
        subscribe(app=self.app)
        restoring = hooks.RestoreContext(clock.now(), True, [verbatim("earlier")])

        with next(hook for hook in hooks.restore_hooks if hook.__module__ == "library.backup_hooks")(restoring):
            pass
        planning.refresh()

        assert Rollout.objects.get().state == "void"
        assert "plans nothing" in str(restoring.findings[-1])
