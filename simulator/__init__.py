"""Simulate Android phones at the wire, so that adb, adbutils and uiautomator2 run unchanged."""

from simulator import faults
from simulator.costs import APP_ONLY, ASSUMED, ZERO, Costs
from simulator.faults import Fault
from simulator.phone import Phone
from simulator.profiles import PROFILES
from simulator.records import Checkin, Event, Request
from simulator.screen.demo_app import PACKAGE
from simulator.shell import automator, procfs  # noqa: F401 - importing them fills PROGRAMS
from simulator.world import World

__all__ = [
    "APP_ONLY",
    "ASSUMED",
    "PACKAGE",
    "PROFILES",
    "ZERO",
    "Checkin",
    "Costs",
    "Event",
    "Fault",
    "Phone",
    "Request",
    "World",
    "faults",
]
