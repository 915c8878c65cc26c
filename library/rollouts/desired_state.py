"""Derive each phone's desired state from the subscriptions, and compare slots with it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

from django.utils.functional import cached_property

from core.phrases import Phrase, phrase
from devices.driver.package_manager import Traits
from devices.models import Device
from library.models import App, Asset, Hold, Inventory, Slot, Subscription
from library.models.rollout import aim_of
from library.packages import compatibility, releases

SlotKey = tuple[int, str]  # A phone's id and an item.


class Observed(NamedTuple):
    """What a slot was seen to hold."""

    seen: str
    version_code: int | None


@dataclass(frozen=True)
class Desired:
    """The desired state of one slot. With no asset, the app must not be there."""

    asset: Asset | None
    exactly: bool = False
    obstacle: Phrase = field(default_factory=Phrase)
    # All of the app's usable files.
    builds: Sequence[Asset] = ()

    @cached_property
    def aim(self) -> str:
        return "" if self.obstacle else aim_of(self.asset)

    def is_met_by(self, version_code: int | None) -> bool:
        has, needs = version_code or 0, (self.asset and self.asset.version_code) or 0
        # A phone that is ahead of "the latest" is left alone: going back would wipe the app.
        return has == needs or (has > needs and not self.exactly)

    def is_held_by(self, hold: Hold) -> bool:
        """Tell whether a hold applies. A failure is of one file, and a person's decision of the whole release."""
        if hold.cause == Hold.Cause.FAILED or not self.asset:
            return hold.aim == self.aim
        return releases.is_same(hold, self.asset, self.builds)


def known_traits() -> defaultdict[int, Traits]:
    return defaultdict(Traits, {pk: Traits(**data) for pk, data in Inventory.objects.values_list("pk", "traits")})


def builds_of(app: App) -> list[Asset]:
    """List an app's builds by the trusted signer. A build by an earlier one is used only where it is named."""
    return list(app.assets.usable().filter(signer=app.signer))


def current(subscriptions: Sequence[Subscription]) -> dict[SlotKey, Desired]:
    by_slot: dict[SlotKey, Desired] = {}
    # For each app and phone, the positions of their subscriptions.
    rules: defaultdict[App, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    phones_in = cache(_phones_in)
    for position, subscription in enumerate(subscriptions):
        phones = phones_in(subscription.group_id)
        for asset in subscription.media_set.assets.usable() if subscription.media_set else ():
            by_slot |= dict.fromkeys(product(phones, [asset.item]), Desired(asset))
        if subscription.app:
            of_app = rules[subscription.app]
            for phone in phones:
                of_app[phone].append(position)
    traits = known_traits()
    for app, of_app in rules.items():
        builds = list(app.assets.usable())
        # Phones that are alike are worked out once.
        known: dict[tuple[object, ...], Desired] = {}
        for phone, own in of_app.items():
            if (kind := (tuple(own), traits[phone].sdk, *traits[phone].abis)) not in known:
                known[kind] = _desired_build(app, [subscriptions[each] for each in own], builds, traits[phone])
            by_slot[phone, app.package] = known[kind]
    return by_slot


def _phones_in(group_id: int | None) -> list[int]:
    phones = Device.objects.filter(groups=group_id) if group_id else Device.objects.all()
    return list(phones.filter(retired_at=None).values_list("pk", flat=True))


def _desired_build(app: App, subscriptions: list[Subscription], builds: list[Asset], traits: Traits) -> Desired:
    rules, pins = {each.rule for each in subscriptions}, [each.pinned for each in subscriptions if each.pinned]
    if len(rules) > 1 or not all(releases.is_same(pins[0], pin, builds) for pin in pins):
        return Desired(None, obstacle=phrase("This phone's subscriptions contradict each other."))
    if rules == {Subscription.Rule.LACK}:
        return Desired(None)
    signers = {app.signer, *(pin.signer for pin in pins)}
    offered = [each for each in (releases.files_of(pins[0], builds) if pins else builds) if each.signer in signers]
    if not offered:
        return Desired(None, obstacle=phrase("The library has no usable file of this version."))
    asset = compatibility.best_build(offered, traits)
    return Desired(asset, bool(pins), compatibility.incompatibility(asset, traits), builds)


def evaluate(slot: Observed, desired: Desired | None, holds: Sequence[Hold]) -> tuple[Slot.State, Phrase]:
    if desired and desired.obstacle:
        return Slot.State.BLOCKED, desired.obstacle
    state = _compare(slot, desired) if desired else Slot.State.UNMANAGED
    if desired and state != Slot.State.OK:
        stopping = [hold for hold in holds if desired.is_held_by(hold)]
    else:
        stopping = [hold for hold in holds if _is_unmet_request(hold, slot)]
    # A person's decision is named before a failure, since trying again does not lift it.
    if hold := max(stopping, key=lambda each: (each.cause != Hold.Cause.FAILED, each.pk), default=None):
        return Slot.State.FAILED, hold.reason
    return state, Phrase()


def _is_unmet_request(hold: Hold, slot: Observed) -> bool:
    """Tell whether a hold is of a one-off install that failed or was cancelled, and is still the slot's last news."""
    is_request = hold.rollout is not None and not hold.rollout.topic and hold.cause != Hold.Cause.OVERRIDDEN
    return is_request and not getattr(hold, "is_outdated", False) and slot.version_code != hold.version_code


def _compare(slot: Observed, desired: Desired) -> Slot.State:
    if slot.seen == Slot.Seen.UNKNOWN:
        return Slot.State.UNKNOWN
    if desired.asset is None:
        return Slot.State.UNWANTED if slot.seen == Slot.Seen.PRESENT else Slot.State.OK
    if slot.seen != Slot.Seen.PRESENT:
        return Slot.State.SUSPECTED if slot.seen == Slot.Seen.SUSPECTED else Slot.State.MISSING
    return Slot.State.OK if desired.is_met_by(slot.version_code) else Slot.State.DIFFERENT
