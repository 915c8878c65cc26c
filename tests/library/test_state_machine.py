"""Random days in the library: the real planner and installer, over phones that are only a version code."""

import random
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest

from core import clock
from core.phrases import UserError, verbatim
from core.worker.services import WorkerContext
from devices.driver.package_manager import install_error
from devices.models import Device
from library import notifications, preferences
from library.models import App, Asset, Grant, Install, Inventory, Rollout, Slot, Subscription
from library.packages import assets
from library.rollouts import delivery, installer, planning, plans
from notify.inbox import settle
from tests.library.kit import DEMO, FLUTTER, open_items

KEPT = 2


class Library:
    """Each `do_` method is a move. `forbidden` and `failed` model what must not be installed, by phone and release."""

    def __init__(self, seed):
        self.random, self.context, self.latest = random.Random(seed), WorkerContext(), 0
        self.app = App.objects.create(package=DEMO)
        self.abi = {Device.objects.create(serial=abi, state="online").pk: abi for abi in FLUTTER}
        self.has, self.full, self.forbidden, self.failed = {}, set(), {}, set()
        self.wiped_for, self.installs = {}, 0
        for phone, abi in self.abi.items():
            Inventory.objects.create(device_id=phone, traits={"abis": [abi]})
        preferences.VERSIONS_KEPT.set(KEPT)
        preferences.HALT_AFTER.set(2)
        Subscription.objects.create(app=self.app)
        Grant.objects.create(budget=10_000)
        self.do_release()

    def pick(self, rows):
        rows = sorted(rows, key=lambda row: row.pk)
        return self.random.choice(rows) if rows else None

    def deliver(self, phone, line, before_sending):
        number, key = line.asset.version_code % 1000, (phone, line.asset.version_code % 1000)
        assert line.asset.abis == [self.abi[phone]]
        if line.rollout.topic:
            assert not any(key in keys for keys in self.forbidden.values()), "a cancelled version"
            assert key not in self.failed, "a failure that nobody asked to repeat"
            assert phone not in self.wiped_for or number == self.wiped_for[phone], "a wipe that did not last"
        has = self.has.get(phone, 0)
        line.from_code = FLUTTER[self.abi[phone]] + has if has else None
        if has == number or (has > number and line.or_newer):
            return False
        try:
            if phone in self.full:
                raise UserError(verbatim("full"))
            if has > number and line.action != "replace":
                raise install_error(delivery.NEEDS_WIPE[0])
            before_sending()
        except UserError:
            self.failed.add(key)
            raise
        self.has[phone], self.installs = number, self.installs + 1
        self.wiped_for.pop(phone, None)
        if line.action == "replace":
            self.wiped_for[phone] = number
        return True

    def requested(self, rollout):
        asked = {(line.device_id, line.asset.version_code % 1000) for line in rollout.installs.all()}
        self.forbidden = {pk: keys - asked for pk, keys in self.forbidden.items()}
        self.failed -= asked

    def do_release(self):
        self.latest += 1
        self.wiped_for.clear()
        for abi in self.random.sample(list(FLUTTER), len(FLUTTER)):
            code = FLUTTER[abi] + self.latest
            file = {"sha256": str(code), "size": 1, "added_at": clock.now(), "version_name": f"{self.latest}.0"}
            Asset.objects.create(app=self.app, version_code=code, abis=[abi], **file)

    def do_pin(self):
        self.wiped_for.clear()
        Subscription.objects.update(pinned=self.random.choice([None, self.pick(Asset.objects.all())]))

    def do_toggle_grant(self):
        Grant.objects.update(revoked=self.random.random() < 0.3)

    def do_approve(self):
        if plan := self.pick(Rollout.objects.filter(state="proposed")):
            plans.approve(plan.pk, plan.digest)

    def do_cancel(self):
        if rollout := self.pick(Rollout.objects.unfinished()):
            lines = rollout.installs.filter(state__in=["queued", "failed"], asset__isnull=False)
            self.forbidden[rollout.pk] = {(line.device_id, line.asset.version_code % 1000) for line in lines}
            plans.cancel(rollout.pk)

    def do_pause_or_resume(self):
        if rollout := self.pick(Rollout.objects.unfinished().exclude(state="proposed")):
            (plans.pause if rollout.state == "running" else plans.resume)(rollout.pk)

    def do_allow(self):
        if rollout := self.pick(Rollout.objects.with_decisions()):
            self.forbidden.pop(rollout.pk, None)
            for line in rollout.installs.all():
                self.wiped_for.pop(line.device_id, None)
                self.failed = {key for key in self.failed if key[0] != line.device_id}
            planning.allow_again(rollout.pk)

    def do_retry(self):
        self.failed.clear()
        planning.try_again()

    def do_install_by_hand(self):
        version = str(self.pick(Asset.objects.all()).version_code)
        self.requested(plans.install_now(self.app, [self.pick(Device.objects.all())], version))

    def do_wipe(self):
        if question := self.pick(open_items(notifications.NEEDS_WIPE)):
            with suppress(UserError):
                settle(question, "wipe")
                self.requested(Rollout.objects.latest("pk"))

    def do_fill_or_free(self):
        self.full = set(self.random.sample(list(self.abi), self.random.choice([0, 0, 1, 2])))

    def do_prune(self):
        before = set(Asset.objects.values_list("version_code", flat=True))
        assets.prune()
        numbers = {*range(self.latest, 0, -1)[:KEPT]}
        numbers |= {code % 1000 for code in Subscription.objects.values_list("pinned__version_code", flat=True) if code}
        needed = {offset + number for offset in FLUTTER.values() for number in numbers}
        needed |= {FLUTTER[self.abi[phone]] + number for phone, number in self.has.items()}
        assert needed & before <= set(Asset.objects.values_list("version_code", flat=True))
        assert not Install.objects.filter(active=True, asset=None).exists()

    def do_work(self):
        for line in installer._claim_installs(self.context.worker, 10):
            installer._execute(line, self.context)

    def check(self):
        assert not Install.objects.filter(message__contains="internal error").exists()
        for rollout in Rollout.objects.unfinished():
            assert rollout.failures <= rollout.installs.filter(state="failed").values("device").distinct().count()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2, 28])
def test_decisions_hold_through_any_order_of_events(db, monkeypatch, seed):
    library = Library(seed)
    monkeypatch.setattr(delivery, "deliver", library.deliver)
    monkeypatch.setattr(installer.connections, "use", lambda device, checkpoint: nullcontext(device.pk))
    monkeypatch.setattr(installer, "_fit_to_processor", lambda line, phone: None)
    monkeypatch.setattr(
        installer, "executor", SimpleNamespace(call=lambda verb, *given, **named: verb(*given, **named))
    )
    moves = [getattr(library, name) for name in dir(library) if name.startswith("do_")]

    for move in library.random.choices([*moves, *[library.do_work] * 6, library.do_wipe], k=70):
        planning.refresh()
        library.failed -= {key for key in library.failed if Slot.objects.filter(device=key[0], state="ok").exists()}
        move()
        library.check()

    assert library.installs
