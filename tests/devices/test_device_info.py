from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devices.health import batteries, device_info
from devices.health.device_info import Battery

SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples/shell"


def sample(name):
    if not SAMPLES.is_dir():
        pytest.skip("../shared/samples/shell is absent")
    return (SAMPLES / f"{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("battery_old_aosp", (44, True, 28.0)),
        ("battery_xiaomi_android16", (14, False, 38.1)),
        ("battery_oplus_trimmed", (None, None, None)),
        ("reconstructed/battery_samsung", (73, True, 29.6)),
    ],
)
def test_vendors_battery_dumps_are_read(name, expected):
    assert device_info.battery(sample(name)) == expected


def test_an_overridden_screen_size_wins():
    assert [device_info.screen_size(sample(f"wm_size_{kind}")) for kind in ("plain", "override")] == [
        "1080x1920",
        "480x1024",
    ]


@pytest.mark.parametrize(
    ("dump", "expected"),
    [
        ("  level: 128\n  scale: 255\n", (50, None, None)),
        ("  level: 0\n  scale: 100\n  temperature: -50\n", (0, None, -5.0)),
        ("  present: false\n  level: 0\n  scale: 100\n", (None, None, None)),
        ("  USB powered: true\n  status: 3\n  level: -1\n", (None, False, None)),
    ],
)
def test_what_a_dump_does_not_say_is_unknown(dump, expected):
    assert device_info.battery(dump) == expected


@pytest.mark.parametrize(
    ("output", "free"),
    [
        ("Filesystem 1K-blocks Used Available Use% Mounted on\n/dev/block/dm-5 900 600 300 67% /data\n", 300 * 1024),
        ("Filesystem Size Used Free Blksize\n/data 12.5G 3.0G 9.5G 4096\n", 9.5 * 2**30),
        ("df: /data: Permission denied", None),
    ],
)
def test_free_storage_is_read_from_either_df(output, free):
    assert device_info.free_storage(output) == free


@given(st.dictionaries(st.sampled_from(["level", "scale", "status", "temperature"]), st.integers() | st.text()))
def test_any_dump_gives_a_percentage_or_nothing(fields):
    level = device_info.battery("".join(f"  {name}: {value}\n" for name, value in fields.items())).level

    assert level is None or 0 <= level <= 100


@given(st.lists(st.builds(Battery, st.none() | st.integers(0, 24), st.booleans())))
def test_a_battery_that_never_recovers_alerts_at_most_once_for_each_threshold(readings):
    alarms = [batteries.FINE]
    for reading in readings:
        alarms.append(batteries.alarm_after(alarms[-1], reading, low=20, critical=10, skip_charging=True))

    assert alarms == sorted(alarms)
