"""The shapes of site that `whole_site` can fill. Each is large in what the other has little of."""

from typing import NamedTuple


class Shape(NamedTuple):
    """How many there are of each kind. Those named `every` are rates: one in so many."""

    scale: int
    phones: int
    jobs: int
    accounts: int
    owners: int
    groups: int
    apps: int
    channels: int
    further_visits: int
    further_chores: int
    further_columns: int
    further_values: int
    causes: int
    fails_every: int
    in_doubt_every: int
    paused_every: int
    signed_out_every: int


def long(scale):
    """Many accounts, in one visit that mostly works."""
    return Shape(
        scale,
        phones=50 * scale,
        jobs=10 * scale,
        accounts=500 * scale,
        owners=25,
        groups=5 * scale,
        apps=9,
        channels=0,
        further_visits=0,
        further_chores=0,
        further_columns=0,
        further_values=0,
        causes=1,
        fails_every=41,
        in_doubt_every=997,
        paused_every=50,
        signed_out_every=100,
    )


def wide(scale):
    """Many phones, jobs, owners, chores, columns and apps, in a bad month."""
    return Shape(
        scale,
        phones=80 * scale,
        jobs=24 * scale,
        accounts=240 * scale,
        owners=90 * scale,
        groups=20 * scale,
        apps=6 * scale,
        channels=4 * scale,
        further_visits=2 * scale,
        further_chores=7,
        further_columns=17,
        further_values=9,
        causes=20,
        fails_every=7,
        in_doubt_every=59,
        paused_every=6,
        signed_out_every=12,
    )


SHAPES = {"long": long, "wide": wide}
