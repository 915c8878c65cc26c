"""Plan rollouts from subscriptions and slots. It changes no phone, and may run at any time."""

from collections import defaultdict
from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet

from core.access import audit
from core.db import bulk
from core.phrases import UserError, phrase
from devices.models import Device
from library import notifications, preferences
from library.models import Asset, Grant, Hold, Install, Rollout, Slot, Subscription
from library.models.rollout import aim_of
from library.models.slot import DRIFT
from library.rollouts import desired_state, holds, install_log, plans
from library.rollouts.desired_state import Desired, Observed, SlotKey
from library.rollouts.plans import Line
from notify.models import InboxItem

MEDIA = "media"
# Each slot's state, and the version that it was seen to have.
Slots = dict[SlotKey, tuple[str, int | None]]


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


def _evaluate_slots(wanted: dict[SlotKey, Desired]) -> Slots:
    """Store each slot's state, and return those with the versions that were seen. It builds no model for a slot."""
    columns = ("pk", "device", "item", "seen", "version_code", "state", "reason")
    rows = Slot.objects.order_by("device", "item").values_list(*columns)
    if new := wanted.keys() - {row[1:3] for row in rows}:
        Slot.objects.bulk_create([Slot(device_id=phone, item=item) for phone, item in new], ignore_conflicts=True)
        rows = rows.all()
    slots: Slots = {}
    held, changed = holds.by_slot(), defaultdict(list)
    for pk, phone, item, seen, code, *before in rows:
        own = held.get(place := (phone, item), ())
        state, reason = desired_state.evaluate(Observed(seen, code), wanted.get(place), own)
        slots[place] = state, code
        if [state, reason] != before:
            changed[state, repr(reason)].append((pk, reason))
        if own and state in (Slot.State.OK, Slot.State.UNMANAGED):  # What failed no longer matters.
            Hold.objects.filter(pk__in=[hold.pk for hold in own if hold.cause == Hold.Cause.FAILED]).delete()
    for (state, _reason), alike in changed.items():
        for some in bulk.batched(alike):
            ids, reasons = zip(*some, strict=True)
            Slot.objects.filter(pk__in=ids).update(state=state, reason=reasons[0])
    return slots


def _review(rollout: Rollout, wanted: dict[SlotKey, Desired]) -> None:
    """Void or finish an approved rollout as needed: an approval holds only for what was approved."""
    waiting = rollout.installs.filter(state=Install.State.WAITING)
    install_log.cancel(waiting.filter(device__retired_at__isnull=False), phrase("The phone is no longer in use."))
    if rollout.topic and not _are_wanted(waiting, wanted):
        plans.void(rollout, phrase("The plan changed after it was approved."))
    elif not plans.void_if_grant_is_gone(rollout):
        plans.finish_if_over(rollout)


def _lines_by_topic(slots: Slots, wanted: dict[SlotKey, Desired]) -> dict[str, list[Line]]:
    approved = Install.objects.filter(active=True).exclude(rollout__state=Rollout.State.PROPOSED)
    taken, lines = set(approved.values_list("device", "item")), defaultdict(list)
    for place, (state, code) in slots.items():
        if place in taken or not (desired := wanted.get(place)):
            continue
        # A phone that has not been seen yet is in the plan too: every install looks before it acts.
        if state in DRIFT or (state == Slot.State.UNKNOWN and desired.asset):
            action = install_log.action_for(desired.asset)
            line = Line(*place, desired.asset, code, not desired.exactly, action, desired.aim)
            lines[MEDIA if action == Install.Action.PUSH else line.item].append(line)
    return lines


def _propose(topic: str, lines: list[Line], plan: Rollout | None, wanted: dict[SlotKey, Desired]) -> Rollout | None:
    """Start the lines that grants cover, and return the plan of the rest, which waits for a person."""
    grants = [grant for grant in Grant.objects.order_by("pk") if grant.is_in_force]
    stopped = _stopped_aims(lines, wanted) if grants else set()
    for grant in grants:
        if share := _share_of(grant, lines, stopped):
            granted, plan = plans.write_plan([line.as_install() for line in share], plan, topic=topic), None
            plans.approve(granted.pk, granted.digest, grant)
            started = {(line.device_id, line.item) for line in share}
            lines = [line for line in lines if (line.device_id, line.item) not in started]
    if not lines:
        return None
    if plan is None or plan.digest != plans.digest_of(lines):
        plan = plans.write_plan([line.as_install() for line in lines], plan, topic=topic)
    else:
        _show_versions(plan, lines)
    text = phrase("%(plan)s. Changes on phones: %(count)s.", plan=plan.title, count=len(lines))
    notifications.PROPOSED.open(str(plan.pk), text, plan.get_absolute_url())
    return plan


def _show_versions(plan: Rollout, lines: list[Line]) -> None:
    """Update the versions that a plan shows the phones as having. That is no change to the plan."""
    shown = set(plan.installs.values_list("device", "item", "from_code"))
    for line in lines:
        if (line.device_id, line.item, line.from_code) not in shown:
            plan.installs.filter(device=line.device_id, item=line.item).update(from_code=line.from_code)


def _stopped_aims(lines: list[Line], wanted: dict[SlotKey, Desired]) -> set[str]:
    """Pick the lines' aims whose release is cancelled, paused or halted on any phone. No grant covers those."""
    stopped = Install.objects.filter(rollout__state__in=plans.STOPPED).select_related("asset")
    stops = [
        *Hold.objects.filter(cause=Hold.Cause.CANCELLED),
        *(holds.draft(line, line.asset, Hold.Cause.CANCELLED, line.message) for line in stopped),
    ]
    distinct = {(stop.item, stop.aim): stop for stop in stops}.values()
    aims = {(line.item, line.aim): wanted[line.device_id, line.item] for line in lines}
    return {
        aim
        for (item, aim), desired in aims.items()
        if any(stop.item == item and desired.is_held_by(stop) for stop in distinct)
    }


def _share_of(grant: Grant, lines: list[Line], stopped: set[str]) -> list[Line]:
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


def _withdraw_wipes(slots: Slots, wanted: dict[SlotKey, Desired]) -> None:
    """Close the requests to wipe an app for a version that the subscriptions no longer ask for."""
    asked = InboxItem.objects.open().filter(kind=notifications.NEEDS_WIPE.name).values_list("cause", flat=True)
    for line in Install.objects.filter(pk__in=list(asked)).exclude(rollout__topic="").select_related("asset"):
        state, _code = slots.get(place := (line.device_id or 0, line.item), ("", None))
        if state == Slot.State.OK or not _is_wanted(place, line.aim, wanted):
            notifications.NEEDS_WIPE.close(str(line.pk))


def _are_wanted(lines: QuerySet[Install], wanted: dict[SlotKey, Desired]) -> bool:
    rows = lines.values_list("device", "item", "asset__sha256")
    return all(_is_wanted((phone, item), digest or aim_of(None), wanted) for phone, item, digest in rows)


def _is_wanted(place: SlotKey, aim: str, wanted: dict[SlotKey, Desired]) -> bool:
    return place in wanted and wanted[place].aim == aim
