"""Place and lift holds, which keep the planner from repeating a failure or undoing a person's decision."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.models import Exists, OuterRef

from core import clock
from core.access.actors import current_actor
from core.db import bulk
from core.phrases import Phrase, UserError, phrase
from library.models import Asset, Hold, Install, Slot, Subscription
from library.models.rollout import aim_of
from library.packages import releases
from library.rollouts import desired_state
from library.rollouts.desired_state import Desired, SlotKey

Cause = Hold.Cause


def place(lines: Iterable[Install], cause: Cause, why: Phrase) -> None:
    """Hold back what these lines were to do, and show their slots as stopped."""
    if not (placed := [draft(line, line.asset, cause, why) for line in lines]):
        return
    bulk.insert_instances(placed)
    stopped = [Slot(device_id=hold.device_id, item=hold.item, state=Slot.State.FAILED, reason=why) for hold in placed]
    unique = ["device", "item"] if connection.features.supports_update_conflicts_with_target else None
    Slot.objects.bulk_create(
        stopped, bulk.BATCH, update_conflicts=True, update_fields=["state", "reason"], unique_fields=unique
    )


def draft(line: Install, asset: Asset | None, cause: Cause, why: Phrase) -> Hold:
    version = {name: getattr(asset, name) for name in ("version_code", "version_name", "abis")} if asset else {}
    where = {"device_id": line.device_id, "item": line.item, "rollout_id": line.rollout_id}
    return Hold(cause=cause, reason=why, aim=aim_of(asset), at=clock.now(), **where, **version)


def by_slot() -> defaultdict[SlotKey, list[Hold]]:
    """Load every hold, the oldest first. `is_outdated` says that a later install has succeeded in its slot."""
    succeeded = Install.objects.filter(state__in=Install.SUCCEEDED).exclude(way=Install.Way.STORE)
    later = succeeded.filter(device=OuterRef("device"), item=OuterRef("item"), at__gt=OuterRef("at"))
    found = defaultdict[SlotKey, list[Hold]](list)
    for hold in Hold.objects.prefetch_related("rollout").annotate(is_outdated=Exists(later)).order_by("pk"):
        found[hold.device_id, hold.item].append(hold)
    return found


def make_way_for(lines: Sequence[Install]) -> None:
    """Let a person's request stand: lift the holds on its version, and hold back a subscription that would undo it."""
    wanted, held = _desired_for(lines), by_slot()
    why = phrase("%(person)s chose another version for this phone.", person=current_actor().name)
    builds = list(Asset.objects.filter(app__package=lines[0].item))
    for line in lines:
        assert line.asset
        slot = (line.device_id or 0, line.item)
        for hold in held[slot]:
            if releases.is_same(hold, line.asset, builds):
                hold.delete()
        if (desired := wanted.get(slot)) and _would_undo(desired, line):
            draft(line, desired.asset, Cause.OVERRIDDEN, why).save()


def drop_overrides(lines: Iterable[Install]) -> None:
    """Let the subscriptions go on, since the requests that overrode them came to nothing."""
    dropped = {(line.rollout_id, line.device_id) for line in lines}
    for hold in Hold.objects.filter(cause=Cause.OVERRIDDEN, rollout__in={rollout for rollout, _phone in dropped}):
        if (hold.rollout_id, hold.device_id) in dropped:
            hold.delete()


def rival_of(line: Install) -> Asset | None:
    """Return the version that a subscription would put in place of this line's, if no person has held it back."""
    desired = _desired_for([line]).get((line.device_id or 0, line.item))
    decisions = Hold.objects.filter(device=line.device_id, item=line.item).exclude(cause=Cause.FAILED)
    if desired and _would_undo(desired, line) and not any(map(desired.is_held_by, decisions)):
        return desired.asset
    return None


def require_lasting_result(line: Install) -> None:
    """Refuse to wipe an app for a version that a subscription would replace at once."""
    if rival := rival_of(line):
        raise UserError(
            phrase("Nothing was uninstalled: a subscription now asks for %(app)s on this phone.", app=rival)
        )


def _desired_for(lines: Sequence[Install]) -> dict[SlotKey, Desired]:
    subscriptions = Subscription.objects.filter(app__package=lines[0].item)
    return desired_state.current(list(subscriptions))


def _would_undo(desired: Desired, line: Install) -> bool:
    return bool(
        line.asset and desired.asset and not desired.obstacle and not desired.is_met_by(line.asset.version_code)
    )
