"""Seed the demo with an update of the simulated app, whose plan waits for approval."""

import io

from core.phrases import phrase
from library.models import Subscription
from library.packages import assets
from library.rollouts import planning
from simulator import apks


def install() -> None:
    if not Subscription.objects.exists():
        asset, _is_new = assets.add(io.BytesIO(apks.build(2)), "demo-2.0.apk", phrase("Made for the simulated phones"))
        Subscription.objects.create(app=asset.app)
        planning.refresh()
