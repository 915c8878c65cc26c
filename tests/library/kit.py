import io

from PIL import Image

from core.phrases import verbatim
from library.models import App, Rollout, Subscription
from library.packages import assets
from library.rollouts import planning, plans
from notify.models import InboxItem
from simulator import apks
from tests.support.waiting import wait_until

DEMO = "com.example.demo"
FLUTTER = {"armeabi-v7a": 1000, "arm64-v8a": 2000, "x86_64": 4000}


def add(content, name="file.apk", **options):
    return assets.add(io.BytesIO(content), name, verbatim("test"), **options)[0]


def add_app(version=2, package=DEMO, **options):
    return add(apks.build(version, package, **options))


def add_release(number, abis=tuple(FLUTTER), name=""):
    """Adds a file for each ABI, with the version codes that Flutter gives."""
    return [add_app(FLUTTER[abi] + number, abis=[abi], version_name=name or f"{number}.0") for abi in abis]


def subscribe(**fields):
    subscription = Subscription.objects.create(**fields)
    planning.refresh()
    return subscription


def picture(colour="red"):
    Image.new("RGB", (64, 64), colour).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def bundle(version=2):
    parts = {"base.apk": apks.build(version)}
    for option in ("arm64_v8a", "armeabi_v7a", "x86_64", "hdpi", "xxhdpi", "xxxhdpi", "zh", "fr"):
        parts[f"config.{option}.apk"] = apks.build(version, split=f"config.{option}")
    return apks.zipped(parts | {"manifest.json": b"{}", f"Android/obb/{DEMO}/main.2.{DEMO}.obb": b"levels"})


def start(version="", package=DEMO):
    return plans.install_now(App.objects.get_by_name(package), plans.select_phones(), version)


def reach(rollout, state=Rollout.State.FINISHED):
    wait_until(lambda: Rollout.objects.filter(pk=rollout.pk, state=state).exists(), state, timeout=20, every=0.02)
    return list(rollout.installs.order_by("device"))


def changes(phone):
    return [(event.kind, event.text) for event in phone.events if event.kind in ("install", "uninstall")]


def open_items(kind):
    return list(InboxItem.objects.open().filter(kind=kind.name))
