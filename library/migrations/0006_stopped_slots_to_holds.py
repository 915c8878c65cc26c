from django.db import migrations
from django.utils import timezone


def make_holds(apps, schema_editor):
    """Turn each stopped slot into a hold. A cancel gets a rollout to be lifted on, if its own has expired."""
    Asset, Hold, Install, Rollout, Slot = (
        apps.get_model("library", name) for name in ("Asset", "Hold", "Install", "Rollout", "Slot")
    )
    for slot in Slot.objects.exclude(gave_up_on=""):
        asset = Asset.objects.filter(sha256=slot.gave_up_on).first()
        if asset is None and slot.gave_up_on != "nothing":
            continue
        lines = Install.objects.filter(device=slot.device_id, item=slot.item, asset=asset, rollout__isnull=False)
        line = lines.filter(state__in=["failed", "cancelled"]).order_by("pk").last()
        is_cancel = line.state == "cancelled" if line else slot.reason.template.startswith("Cancelled by")
        at = line.at if line else timezone.now()
        rollout = line.rollout if line else None
        if is_cancel and not rollout:
            rollout = Rollout.objects.create(title=slot.reason, state="cancelled", created_at=at, finished_at=at)
        Hold.objects.create(
            device_id=slot.device_id,
            item=slot.item,
            cause="cancelled" if is_cancel else "failed",
            reason=slot.reason,
            rollout=rollout,
            at=at,
            aim=slot.gave_up_on,
            **({name: getattr(asset, name) for name in ("version_code", "version_name", "abis")} if asset else {}),
        )


def stop_slots(apps, schema_editor):
    for hold in apps.get_model("library", "Hold").objects.order_by("pk"):
        slot = apps.get_model("library", "Slot").objects.filter(device=hold.device_id, item=hold.item)
        slot.update(gave_up_on=hold.aim)


class Migration(migrations.Migration):
    dependencies = [("library", "0005_holds")]

    operations = [migrations.RunPython(make_holds, stop_slots)]
