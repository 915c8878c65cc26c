from core import clock
from devices.models import Device
from library import planning
from library.models import App, Asset, Feed, Grant, MediaSet, Subscription


def make():
    app = App.objects.create(package="com.example.demo", label="Demo", signer="a")
    file = {"sha256": "0" * 64, "name": "demo.apk", "extension": "apk", "size": 1, "stored_as": "library/demo.apk"}
    Asset.objects.create(app=app, version_code=2, signer="a", added_at=clock.now(), **file)
    MediaSet.objects.create(name="封面")
    Feed.objects.create(name="Demo", address="https://github.com/example/demo", enabled=False)
    Grant.objects.create(revoked=True)
    Subscription.objects.create(app=app)
    assert Device.objects.in_pool().exists()
    planning.refresh()
