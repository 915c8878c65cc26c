"""Derive each phone's desired state from the subscriptions, and compare slots with it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from core.phrases import Phrase, phrase
from devices.driver.package_manager import Traits
from devices.models import Device
from library.models import App, Asset, Inventory, Slot, Subscription
from library.models.rollout import aim_of
from library.packages import compatibility

SlotKey = tuple[int, str]  # A phone's id and an item.


@dataclass(frozen=True)
class Desired:
    """The desired state of one slot. With no asset, the app must not be there."""

    asset: Asset | None
    exactly: bool = False
    obstacle: Phrase = field(default_factory=Phrase)

    @property
    def aim(self) -> str:
        return "" if self.obstacle else aim_of(self.asset)


def known_traits() -> defaultdict[int, Traits]:
    return defaultdict(Traits, {pk: Traits(**data) for pk, data in Inventory.objects.values_list("pk", "traits")})


def builds_of(app: App) -> list[Asset]:
    """List an app's builds by the trusted signer. A build by an earlier one is used only where it is named."""
    return list(app.assets.usable().filter(signer=app.signer))


def current(subscriptions: Sequence[Subscription]) -> dict[SlotKey, Desired]:
    by_slot: dict[SlotKey, Desired] = {}
    rules: defaultdict[tuple[int, App], list[Subscription]] = defaultdict(list)
    for subscription in subscriptions:
        phones = subscription.group.devices.all() if subscription.group else Device.objects.all()
        media = list(subscription.media_set.assets.usable()) if subscription.media_set else []
        for phone in phones.filter(retired_at=None).values_list("pk", flat=True):
            by_slot |= {(phone, asset.item): Desired(asset) for asset in media}
            if subscription.app:
                rules[phone, subscription.app].append(subscription)
    traits, builds = known_traits(), {app: builds_of(app) for app in {app for _phone, app in rules}}
    return by_slot | {
        (phone, app.package): _desired_build(own, builds[app], traits[phone]) for (phone, app), own in rules.items()
    }


def _desired_build(subscriptions: list[Subscription], builds: list[Asset], traits: Traits) -> Desired:
    rules, pins = {each.rule for each in subscriptions}, [each.pinned for each in subscriptions if each.pinned]
    if len(rules) > 1 or len({pin.version_code for pin in pins}) > 1:
        return Desired(None, obstacle=phrase("This phone's subscriptions contradict each other."))
    if rules == {Subscription.Rule.LACK}:
        return Desired(None)
    if pins:
        builds = [each for each in (*pins, *builds) if each.version_code == pins[0].version_code]
    if not (builds := [each for each in builds if each.presence != Asset.Presence.MISSING]):
        return Desired(None, obstacle=phrase("The library has no usable file of this version."))
    asset = compatibility.best_build(builds, traits)
    return Desired(asset, bool(pins), compatibility.incompatibility(asset, traits))


def evaluate(slot: Slot, desired: Desired | None) -> tuple[Slot.State, Phrase]:
    if desired is None:
        return Slot.State.UNMANAGED, Phrase()
    if desired.obstacle:
        return Slot.State.BLOCKED, desired.obstacle
    state = _compare(slot, desired)
    if state != Slot.State.OK and slot.gave_up_on == desired.aim:
        return Slot.State.FAILED, slot.reason
    return state, Phrase()


def _compare(slot: Slot, desired: Desired) -> Slot.State:
    if slot.seen == Slot.Seen.UNKNOWN:
        return Slot.State.UNKNOWN
    if desired.asset is None:
        return Slot.State.UNWANTED if slot.seen == Slot.Seen.PRESENT else Slot.State.OK
    if slot.seen != Slot.Seen.PRESENT:
        return Slot.State.SUSPECTED if slot.seen == Slot.Seen.SUSPECTED else Slot.State.MISSING
    has, needs = slot.version_code or 0, desired.asset.version_code or 0
    # A phone that is ahead of "the latest" is left alone: going back would wipe the app.
    return Slot.State.OK if has == needs or (has > needs and not desired.exactly) else Slot.State.DIFFERENT
