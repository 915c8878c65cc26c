"""Write, approve, pause, resume, halt, cancel and finish rollouts."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from core import changes, clock
from core.access import audit
from core.access.actors import current_actor
from core.phrases import NotFound, Phrase, UserError, phrase
from devices.models import Device, Group
from library import notifications, preferences
from library.models import App, Asset, Grant, Hold, Install, Rollout
from library.packages import compatibility, releases
from library.rollouts import desired_state, holds, install_log

State = Rollout.State
PERMISSION = "library.run_rollout"
STOPPED = (State.PAUSED, State.HALTED)
# A phone with several lines counts under the first of these states that any of them has.
_PHONE_STATES = ("failed", "working", "queued", "cancelled", "done", "ok")


class Line(NamedTuple):
    """A change that a plan should have. Most plans stay as they are, so an `Install` is built only for a new one."""

    device_id: int
    item: str
    asset: Asset | None
    from_code: int | None
    or_newer: bool
    action: str
    aim: str

    def as_install(self) -> Install:
        versions = {"from_code": self.from_code, "or_newer": self.or_newer}
        return install_log.draft(self.device_id, self.item, self.asset, **versions)


def digest_of(lines: Iterable[Install | Line]) -> str:
    content = sorted(f"{line.device_id} {line.action} {line.item} {line.aim} {line.or_newer}" for line in lines)
    return hashlib.sha256("\n".join(content).encode()).hexdigest()


def write_plan(lines: Sequence[Install], plan: Rollout | None = None, topic: str = "") -> Rollout:
    """Make a plan of these lines, or give them to one that is not approved yet."""
    plan = plan or Rollout(topic=topic, created_at=clock.now())
    plan.title, plan.digest = _title(lines), digest_of(lines)
    plan.save()
    plan.installs.all().delete()
    for line in lines:
        line.rollout, line.active = plan, True
    Install.objects.bulk_create(lines)
    changes.publish("rollout", plan.pk, {"state": plan.state})
    return plan


def _title(lines: Sequence[Install]) -> Phrase:
    if lines[0].action == Install.Action.PUSH:
        return phrase("Add pictures and videos to galleries")
    if not (builds := sorted({line.subject for line in lines if line.asset})):
        return phrase("Uninstall %(app)s", app=lines[0].subject)
    if any(line.asset is None for line in lines):
        return phrase("Install %(app)s on some phones, and uninstall it from others", app=", ".join(builds))
    return phrase("Install %(app)s", app=", ".join(builds))


def find(rollout_id: int, *, lock: bool = False) -> Rollout:
    rows = Rollout.objects.select_for_update() if lock else Rollout.objects.all()
    if rollout := rows.filter(pk=rollout_id).first():
        return rollout
    raise NotFound(phrase("There is no rollout %(id)s.", id=rollout_id))


def count_phones_by_state(rollout: Rollout) -> dict[str, int]:
    pairs = rollout.installs.values_list("device", "state").distinct()
    counts = Counter(dict(sorted(pairs, key=lambda pair: -_PHONE_STATES.index(pair[1]))).values())
    return {state: counts[state] for state in Install.State.values}


@transaction.atomic
def approve(rollout_id: int, digest: str, grant: Grant | None = None) -> Rollout:
    """Approve a plan, if `digest` shows that it is still the one which the person saw."""
    rollout = _lock_in_state(rollout_id, State.PROPOSED)
    if digest != rollout.digest or digest != digest_of(rollout.installs.select_related("asset")):
        raise UserError(phrase("The plan has changed since you saw it. Look at it again."))
    _set_state(rollout, State.RUNNING, grant=grant, approved_by="" if grant else current_actor().name[:200])
    action = phrase("A rollout was approved automatically") if grant else phrase("Approved a rollout")
    audit.record(action, rollout, after={"digest": digest, "grant": grant})
    return rollout


@transaction.atomic
def pause(rollout_id: int) -> Rollout:
    _set_state(rollout := _lock_in_state(rollout_id, State.RUNNING), State.PAUSED)
    audit.record(phrase("Paused a rollout"), rollout)
    return rollout


@transaction.atomic
def resume(rollout_id: int) -> Rollout:
    _set_state(rollout := _lock_in_state(rollout_id, *STOPPED), State.RUNNING, failures=0)
    audit.record(phrase("Resumed a rollout"), rollout)
    return rollout


@transaction.atomic
def cancel(rollout_id: int) -> Rollout:
    rollout = _lock_in_state(rollout_id, State.PROPOSED, State.RUNNING, *STOPPED)
    why = phrase("Cancelled by %(person)s.", person=current_actor().name)
    # Also the lines that have failed or may yet fail, or trying failures again would install it after all.
    unmet = rollout.installs.exclude(state__in=[*Install.SUCCEEDED, Install.State.CANCELLED])
    holds.place(unmet.select_related("asset"), Hold.Cause.CANCELLED, why)
    install_log.cancel(rollout.installs.all(), why)
    _set_state(rollout, State.CANCELLED, finished_at=clock.now())
    audit.record(phrase("Cancelled a rollout"), rollout)
    return rollout


def void(rollout: Rollout, why: Phrase) -> None:
    _drop_lines(rollout, rollout.installs.all(), why)
    _set_state(rollout, State.VOID, finished_at=clock.now())


def _drop_lines(rollout: Rollout, lines: QuerySet[Install], why: Phrase) -> None:
    """Cancel waiting lines. Those of a paused or halted rollout stay held, or a grant would start them anew."""
    cancelled = install_log.cancel(lines, why)
    if rollout.state in STOPPED:
        holds.place(cancelled, Hold.Cause.CANCELLED, why)


def void_if_grant_is_gone(rollout: Rollout) -> bool:
    if rollout.approved_by or (rollout.grant and rollout.grant.is_in_force):
        return False
    void(rollout, phrase("Its auto-approval was revoked or has expired."))
    return True


def note_failure(rollout: Rollout, line: Install) -> None:
    """Count a phone's first failure in a rollout, and halt the rollout if too many phones have failed."""
    failed = rollout.installs.filter(state=Install.State.FAILED)
    if failed.filter(device=line.device_id).exclude(pk=line.pk).exists():
        return
    rollout.failures += 1
    rollout.save(update_fields=["failures"])
    goes_on = rollout.state == State.RUNNING and rollout.installs.filter(state=Install.State.WAITING).exists()
    if goes_on and rollout.failures >= preferences.HALT_AFTER.get():
        _set_state(rollout, State.HALTED)
        text = phrase("%(plan)s halted. Phones that failed: %(count)s.", plan=rollout.title, count=rollout.failures)
        notifications.HALTED.open(str(rollout.pk), text, rollout.get_absolute_url())
        notifications.ROLLOUT_HALTED_EVENT.emit(f"{rollout.pk} {rollout.wave}", text, rollout.get_absolute_url())


def finish_if_over(rollout: Rollout) -> None:
    if rollout.finished_at or rollout.installs.filter(active=True).exists():
        return
    _set_state(rollout, State.FINISHED, finished_at=clock.now())
    counts = count_phones_by_state(rollout)
    text = phrase(
        "%(plan)s has finished. Changed: %(done)s. Failed: %(failed)s.",
        plan=rollout.title,
        done=counts[Install.State.DONE],
        failed=counts[Install.State.FAILED],
    )
    notifications.ROLLOUT_FINISHED_EVENT.emit(str(rollout.pk), text, rollout.get_absolute_url())


def find_builds(app: App, version: str = "") -> list[Asset]:
    """Find the files of a release by its name, or by the code of one. With none, return all by the trusted signer."""
    usable = list(app.assets.usable())
    named = [each for each in usable if version in (each.version_name, str(each.version_code))]
    files = [file for file in usable if any(_is_alternative(each, file, usable) for each in named)]
    if builds := files if version else desired_state.builds_of(app):
        return builds
    raise NotFound(phrase("The library has no usable file of %(app)s.", app=f"{app.package} {version}".strip()))


def alternatives_to(asset: Asset) -> list[Asset]:
    """List the files of an asset's release, of which a phone gets the one for its processor."""
    usable = list(Asset.objects.usable().filter(app=asset.app_id).select_related("app"))
    return [file for file in usable if _is_alternative(asset, file, usable)]


def _is_alternative(asset: Asset, file: Asset, builds: Sequence[Asset]) -> bool:
    return file.signer == asset.signer and releases.is_same(asset, file, builds)


def select_phones(groups: Sequence[str] = (), devices: Sequence[str] = ()) -> list[Device]:
    """Select the enabled phones by group and by name. With neither, return all."""
    enabled = Device.objects.filter(enabled=True)
    if unknown := set(groups) - set(Group.objects.values_list("name", flat=True)):
        raise NotFound(phrase("There is no phone group %(name)s.", name=min(unknown)))
    if not (groups or devices):
        return list(enabled)
    named = [Device.objects.get_by_name(reference).pk for reference in devices]
    return list((enabled.filter(groups__name__in=groups) | enabled.filter(pk__in=named)).distinct())


def install_now(app: App, phones: Sequence[Device], version: str = "") -> Rollout:
    """Start a rollout of an app at once: the request is its approval."""
    builds, traits = find_builds(app, version), desired_state.known_traits()
    if not phones:
        raise UserError(phrase("There is no enabled phone to install it on."))
    return _start(
        [
            install_log.draft(phone.pk, app.package, compatibility.best_build(builds, traits[phone.pk]))
            for phone in phones
        ]
    )


def replace(failed_id: int) -> Rollout:
    """Uninstall and reinstall on one phone, to get past a downgrade or a signature clash. It wipes the data."""
    failed = Install.objects.filter(pk=failed_id, asset__isnull=False).first()
    if not failed:
        raise UserError(phrase("That version is no longer in the library."))
    wiping = {"action": Install.Action.REPLACE, "from_code": failed.from_code}
    return _start([install_log.draft(failed.device_id, failed.item, failed.asset, **wiping)])


@transaction.atomic
def _start(lines: Sequence[Install]) -> Rollout:
    current_actor().require(PERMISSION)
    others = Install.objects.filter(active=True, item=lines[0].item, device__in=[line.device_id for line in lines])
    for other in Rollout.objects.select_for_update().filter(pk__in=set(others.values_list("rollout", flat=True))):
        if other.state == State.PROPOSED:
            notifications.PROPOSED.close(str(other.pk))
            other.delete()  # What remains of it is planned again.
        else:
            _drop_lines(other, others.filter(rollout=other), phrase("A later request took its place."))
            finish_if_over(other)
    try:
        plan = write_plan(lines)
    except IntegrityError:
        raise UserError(
            phrase("This app is being installed right now. Wait for that, or cancel its rollout.")
        ) from None
    holds.make_way_for(lines)
    return approve(plan.pk, plan.digest)


def _lock_in_state(rollout_id: int, *states: State) -> Rollout:
    rollout = find(rollout_id, lock=True)
    if rollout.state not in states:
        raise UserError(phrase("That can't be done with this rollout now. Look at it again."))
    return rollout


def _set_state(rollout: Rollout, state: State, **fields: Any) -> None:
    """Move a rollout to a state, and publish the change. The caller has locked the row."""
    for name, value in {"state": state, **fields}.items():
        setattr(rollout, name, value)
    rollout.save()
    changes.publish("rollout", rollout.pk, {"state": state})
    for kind in (notifications.PROPOSED, notifications.HALTED):
        kind.close(str(rollout.pk))
