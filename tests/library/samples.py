from core import clock
from devices.models import Device
from library.models import App, Asset, Feed, Grant, Hold, Inventory, MediaSet, Subscription
from library.rollouts import planning


def make():
    app = App.objects.create(package="com.example.demo", label="Demo", signer="a")
    file = {"sha256": "0" * 64, "name": "demo.apk", "extension": "apk", "size": 1, "stored_as": "library/demo.apk"}
    Asset.objects.create(app=app, version_code=2, signer="a", added_at=clock.now(), **file)
    cover = {"sha256": "1" * 64, "name": "封面.png", "extension": "png", "size": 1, "stored_as": "library/cover.png"}
    MediaSet.objects.create(name="封面").assets.add(Asset.objects.create(added_at=clock.now(), **cover))
    feed = Feed.objects.create(name="Demo", address="https://github.com/example/demo", enabled=False)
    feed.releases.create(key="1", title="2.0", state="done", first_seen_at=clock.now(), last_seen_at=clock.now())
    Grant.objects.create(revoked=True)
    Subscription.objects.create(app=app)
    Inventory.objects.create(device=Device.objects.in_pool().first())
    failure = {"item": app.package, "cause": "failed", "aim": "2" * 64, "version_code": 1, "at": clock.now()}
    Hold.objects.create(device=Device.objects.in_pool().first(), **failure)
    planning.refresh()
