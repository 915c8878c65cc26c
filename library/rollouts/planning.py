"""Plan rollouts from subscriptions and slots. It changes no phone, and may run at any time."""

from collections import defaultdict
from collections.abc import Callable

from django.db import transaction

from core.access import audit
from core.phrases import UserError, phrase
from devices.models import Device
from library import notifications, preferences
from library.models import Asset, Grant, Hold, Install, Rollout, Slot, Subscription
from library.models.slot import DRIFT
from library.rollouts import desired_state, holds, install_log, plans
from library.rollouts.desired_state import Desired, SlotKey
from notify.models import InboxItem

MEDIA = "media"


@transaction.atomic
def refresh() -> None:
    # Locking the subscriptions makes planners take turns.
    wanted = desired_state.current(list(Subscription.objects.select_for_update().order_by("pk")))
    unfinished = list(Rollout.objects.unfinished().select_for_update().order_by("pk"))
    for rollout in unfinished:
        if rollout.state != Rollout.State.PROPOSED:
            _review(rollout, wanted)
    slots = _evaluate_slots(wanted)
    proposed = {each.topic: each for each in unfinished if each.state == Rollout.State.PROPOSED}
    needed = {} if preferences.READ_ONLY.get() else _lines_by_topic(slots, wanted)
    for topic in proposed.keys() - needed.keys():
        proposed[topic].delete()
    plans = [_propose(topic, lines, proposed.get(topic), wanted) for topic, lines in needed.items()]
    notifications.PROPOSED.close_all_but(str(plan.pk) for plan in plans if plan)
    _withdraw_wipes(slots, wanted)
    notifications.HELD.close_all_but(map(str, Asset.objects.filter(held=True).values_list("pk", flat=True)))


@transaction.atomic
def try_again() -> int:
    """Plan anew for the phones whose install failed, and return how many those are. A person's cancel stays."""
    failures = Hold.objects.filter(cause=Hold.Cause.FAILED)
    phones = set(failures.values_list("device", flat=True))
    failures.delete()
    audit.record(phrase("Asked to try failed installs again"), "")
    refresh()
    planned = Install.objects.filter(active=True).exclude(rollout__topic="")
    return len(phones & set(planned.values_list("device", flat=True)))


@transaction.atomic
def allow_again(rollout_id: int) -> Rollout:
    """Lift what a rollout holds back, so that subscriptions may plan it again."""
    rollout = plans.find(rollout_id)
    if not rollout.holds.all().delete()[0]:
        raise UserError(phrase("This rollout holds nothing back."))
    audit.record(phrase("Allowed what a rollout held back"), rollout)
    refresh()
    return rollout


VERBS: dict[str, Callable[[int], Rollout]] = {
    "pause": plans.pause,
    "resume": plans.resume,
    "cancel": plans.cancel,
    "allow": allow_again,
}


def _evaluate_slots(wanted: dict[SlotKey, Desired]) -> list[Slot]:
    new = wanted.keys() - set(Slot.objects.values_list("device", "item"))
    Slot.objects.bulk_create([Slot(device_id=phone, item=item) for phone, item in new], ignore_conflicts=True)
    slots, held = list(Slot.objects.order_by("device", "item")), holds.by_slot()
    for slot in slots:
        desired, own = wanted.get((slot.device_id, slot.item)), held[slot.device_id, slot.item]
        state, reason = desired_state.evaluate(slot, desired, own)
        if (state, reason) != (slot.state, slot.reason):
            slot.state = state
            Slot.objects.filter(pk=slot.pk).update(state=state, reason=reason)
        if own and state in (Slot.State.OK, Slot.State.UNMANAGED):  # What failed no longer matters.
            Hold.objects.filter(pk__in=[hold.pk for hold in own if hold.cause == Hold.Cause.FAILED]).delete()
    return slots


def _review(rollout: Rollout, wanted: dict[SlotKey, Desired]) -> None:
    """Void or finish an approved rollout as needed: an approval holds only for what was approved."""
    waiting = rollout.installs.filter(state=Install.State.WAITING)
    install_log.cancel(waiting.filter(device__retired_at__isnull=False), phrase("The phone is no longer in use."))
    if rollout.topic and not all(_is_wanted(line, wanted) for line in waiting.select_related("asset")):
        plans.void(rollout, phrase("The plan changed after it was approved."))
    elif not plans.void_if_grant_is_gone(rollout):
        plans.finish_if_over(rollout)


def _lines_by_topic(slots: list[Slot], wanted: dict[SlotKey, Desired]) -> dict[str, list[Install]]:
    approved = Install.objects.filter(active=True).exclude(rollout__state=Rollout.State.PROPOSED)
    taken, lines = set(approved.values_list("device", "item")), defaultdict(list)
    for slot in slots:
        if (place := (slot.device_id, slot.item)) in taken or not (desired := wanted.get(place)):
            continue
        # A phone that has not been seen yet is in the plan too: every install looks before it acts.
        if slot.state in DRIFT or (slot.state == Slot.State.UNKNOWN and desired.asset):
            line = install_log.draft(
                slot.device_id, slot.item, desired.asset, from_code=slot.version_code, or_newer=not desired.exactly
            )
            lines[MEDIA if line.action == Install.Action.PUSH else slot.item].append(line)
    return lines


def _propose(topic: str, lines: list[Install], plan: Rollout | None, wanted: dict[SlotKey, Desired]) -> Rollout | None:
    """Start the lines that grants cover, and return the plan of the rest, which waits for a person."""
    grants = [grant for grant in Grant.objects.order_by("pk") if grant.is_in_force]
    stopped = _stopped_aims(lines, wanted) if grants else set()
    for grant in grants:
        if share := _share_of(grant, lines, stopped):
            granted, plan = plans.write_plan(share, plan, topic=topic), None
            plans.approve(granted.pk, granted.digest, grant)
            lines = [line for line in lines if line.rollout_id is None]
    if not lines:
        return None
    if plan is None or plan.digest != plans.digest_of(lines):
        plan = plans.write_plan(lines, plan, topic=topic)
    else:
        _show_versions(plan, lines)
    text = phrase("%(plan)s. Changes on phones: %(count)s.", plan=plan.title, count=len(lines))
    notifications.PROPOSED.open(str(plan.pk), text, plan.get_absolute_url())
    return plan


def _show_versions(plan: Rollout, lines: list[Install]) -> None:
    """Update the versions that a plan shows the phones as having. That is no change to the plan."""
    shown = set(plan.installs.values_list("device", "item", "from_code"))
    for line in lines:
        if (line.device_id, line.item, line.from_code) not in shown:
            plan.installs.filter(device=line.device_id, item=line.item).update(from_code=line.from_code)


def _stopped_aims(lines: list[Install], wanted: dict[SlotKey, Desired]) -> set[str]:
    """Pick the lines' aims whose release is cancelled, paused or halted on any phone. No grant covers those."""
    stopped = Install.objects.filter(rollout__state__in=plans.STOPPED).select_related("asset")
    stops = [
        *Hold.objects.filter(cause=Hold.Cause.CANCELLED),
        *(holds.draft(line, line.asset, Hold.Cause.CANCELLED, line.message) for line in stopped),
    ]
    distinct = {(stop.item, stop.aim): stop for stop in stops}.values()
    aims = {(line.item, line.aim): wanted[line.device_id or 0, line.item] for line in lines}
    return {
        aim
        for (item, aim), desired in aims.items()
        if any(stop.item == item and desired.is_held_by(stop) for stop in distinct)
    }


def _share_of(grant: Grant, lines: list[Install], stopped: set[str]) -> list[Install]:
    """Pick the lines that a grant covers, or none if its budget is too small."""
    phones = set((grant.group.devices if grant.group else Device.objects).values_list("pk", flat=True))
    share = [
        line
        for line in lines
        if line.asset
        and line.device_id in phones
        and grant.app_id in (None, line.asset.app_id)
        and line.aim not in stopped
    ]
    return share if grant.spent + len(share) <= grant.budget else []


def _withdraw_wipes(slots: list[Slot], wanted: dict[SlotKey, Desired]) -> None:
    """Close the requests to wipe an app for a version that the subscriptions no longer ask for."""
    asked = InboxItem.objects.open().filter(kind=notifications.NEEDS_WIPE.name).values_list("cause", flat=True)
    met = {(slot.device_id, slot.item) for slot in slots if slot.state == Slot.State.OK}
    for line in Install.objects.filter(pk__in=list(asked)).exclude(rollout__topic="").select_related("asset"):
        if (line.device_id, line.item) in met or not _is_wanted(line, wanted):
            notifications.NEEDS_WIPE.close(str(line.pk))


def _is_wanted(line: Install, wanted: dict[SlotKey, Desired]) -> bool:
    desired = wanted.get((line.device_id or 0, line.item))
    return desired is not None and desired.aim == line.aim
