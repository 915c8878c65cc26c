"""Send a battery alert for each crossing of a threshold, and check the level that a job requires."""

from core import clock
from core.phrases import UserError, phrase
from devices import driver, notifications, preferences
from devices.driver.commands import Command
from devices.health import device_info
from devices.health.device_info import Battery
from devices.models import Device

FINE, LOW, CRITICAL = range(3)
# A level that wavers around the threshold is no recovery.
RECOVERY_MARGIN = 5


def alarm_after(alarm: int, battery: Battery, *, low: int, critical: int, skip_charging: bool) -> int:
    if battery.level is None:
        return alarm
    if battery.level >= min(max(low, critical) + RECOVERY_MARGIN, 100):
        return FINE
    if battery.charging and skip_charging:
        return alarm
    return max(alarm, CRITICAL if battery.level <= critical else LOW if battery.level <= low else FINE)


def announce(device: Device, battery: Battery) -> None:
    """Send the alert that a new reading calls for, if any. Call it in a transaction."""
    alarm = alarm_after(
        device.battery_alarm,
        battery,
        low=preferences.BATTERY_LOW.get(),
        critical=preferences.BATTERY_CRITICAL.get(),
        skip_charging=preferences.BATTERY_SKIP_CHARGING.get(),
    )
    row = Device.objects.filter(pk=device.pk, battery_alarm=device.battery_alarm)
    if alarm == device.battery_alarm or not row.update(battery_alarm=alarm):
        return
    device.battery_alarm = alarm
    words = {"phone": device, "level": battery.level}
    event, text = {
        FINE: (
            notifications.BATTERY_RECOVERED_EVENT,
            phrase("The battery of %(phone)s is back at %(level)s%%.", **words),
        ),
        LOW: (notifications.BATTERY_LOW_EVENT, phrase("The battery of %(phone)s is low: %(level)s%%.", **words)),
        CRITICAL: (
            notifications.BATTERY_CRITICAL_EVENT,
            phrase("The battery of %(phone)s is nearly flat: %(level)s%%.", **words),
        ),
    }[alarm]
    event.emit(f"{device.pk}:{clock.now().isoformat()}", text, device.get_absolute_url())


def require(phone: driver.Phone, minimum: int) -> None:
    """Raise unless the level, read now, is at least `minimum`. One that can't be read holds nothing up."""
    level = device_info.battery(phone.read(Command.BATTERY()).output).level
    if level is not None and level < minimum:
        raise UserError(
            phrase("The battery is at %(level)s%%, and the job needs %(minimum)s%%.", level=level, minimum=minimum)
        )
