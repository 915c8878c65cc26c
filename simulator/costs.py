"""Define how long each operation takes on a phone."""

import asyncio
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Costs:
    """A delay profile, in seconds. docs/developers/simulator.md gives the source of each figure."""

    tap_hold: float = 0
    swipe_step: float = 0
    lookup: float = 0
    inject: float = 0
    key_wait: float = 0
    dump: float = 0
    root_dump: float = 0
    shell: float = 0
    system_tool: float = 0
    input_tool: float = 0
    screenshot: float = 0
    screencap: float = 0
    server_start: float = 0
    reused_connection: float = 0
    transition: float = 0
    launch: float = 0
    install: float = 0
    # The share by which each transition and launch may be shorter or longer.
    jitter: float = 0
    # Of the link to adbd's port.
    round_trip: float = 0

    def touch(self, seconds: float) -> float:
        """Return the time of a touch whose length the caller chose. It is zero where taps take no time."""
        return seconds if self.tap_hold else 0


ZERO = Costs()
APP_ONLY = Costs(transition=0.3, launch=0.8)
ASSUMED = Costs(
    tap_hold=0.1,
    swipe_step=1 / 60,
    lookup=0.02,
    inject=0.01,
    key_wait=1,
    dump=0.25,
    root_dump=0.01,
    shell=0.03,
    system_tool=0.04,
    input_tool=0.2,
    screenshot=0.2,
    screencap=0.6,
    server_start=1,
    reused_connection=0.04,
    transition=APP_ONLY.transition,
    launch=APP_ONLY.launch,
    install=1.5,
    jitter=0.4,
)
PROFILES = {"zero": ZERO, "app-only": APP_ONLY, "assumed": ASSUMED, "wifi": replace(ASSUMED, round_trip=0.02)}


async def spend(seconds: float) -> None:
    if seconds > 0:
        await asyncio.sleep(seconds)
