"""A release is a set of files, one for each ABI."""

import pytest

from devices.models import Device
from library import preferences, store
from library.models import Asset, Grant, Install, Inventory, Rollout, Slot
from library.packages import assets, releases
from library.rollouts import planning, plans
from tests.library.kit import DEMO, FLUTTER, add_app, add_release, changes, reach, start, subscribe


def codes(builds):
    return sorted(build.version_code for build in builds)


def planned():
    return dict(Install.objects.filter(active=True).values_list("device__serial", "asset__version_code"))


@pytest.fixture
def _a_phone_of_each_abi(db):
    for serial, abis in {"v7": ["armeabi-v7a"], "v8": ["arm64-v8a", "armeabi-v7a"], "x64": ["x86_64"]}.items():
        Inventory.objects.create(device=Device.objects.create(serial=serial), traits={"abis": abis})


@pytest.mark.parametrize(
    "scheme", [lambda n, abi: abi * 1000 + n, lambda n, abi: n * 10 + abi, lambda n, abi: abi * 10**6 + n]
)
@pytest.mark.parametrize("naming", [str, lambda n: "nightly"])
def test_files_are_grouped_whatever_the_scheme_of_codes_and_names(scheme, naming):
    sets = [
        [
            Asset(
                pk=n * 10 + offset // 1000, version_code=scheme(n, offset // 1000), version_name=naming(n), abis=[abi]
            )
            for abi, offset in FLUTTER.items()
        ]
        for n in range(1, 5)
    ]
    builds = [build for files in sets for build in files]

    assert all(releases.files_of(build, builds) == files for files in sets for build in files)
    assert releases.newest(builds, 2) == sets[2] + sets[3]


def test_the_prune_keeps_the_newest_of_each_abi_and_all_of_a_pinned_or_kept_release(db):
    preferences.VERSIONS_KEPT.set(2)
    files = {number: add_release(number) for number in range(1, 6)}
    add_release(6, ["arm64-v8a"])
    subscribe(app=files[1][0].app, pinned=files[1][2])
    Asset.objects.filter(version_code=1002).update(keep=True)

    assets.prune()

    assert codes(Asset.objects.all()) == [1001, 1002, 1004, 1005, 2001, 2002, 2005, 2006, 4001, 4002, 4004, 4005]


def test_the_prune_spares_the_last_version_that_an_old_phone_can_run(db):
    preferences.VERSIONS_KEPT.set(1)
    Inventory.objects.create(device=Device.objects.create(serial="old"), traits={"sdk": 23})
    add_app(1), add_app(2)
    subscribe(app=add_app(3, min_sdk=30).app)
    plans.cancel(Rollout.objects.get().pk)

    assets.prune()

    assert codes(Asset.objects.all()) == [2, 3]


def test_the_store_and_the_install_page_offer_each_abi_and_each_release_once(admin_client):
    app = add_release(1)[0].app
    add_release(2, ["armeabi-v7a", "arm64-v8a"])
    store.reset_token()

    offered = admin_client.get(f"{store.address()}apps").json()["items"]
    page = admin_client.get(f"/admin/library/app/{app.pk}/install/")

    assert sorted(item["version_code"] for item in offered) == [1002, 2002, 4001]
    assert sorted(page.context["versions"].values()) == ["1.0", "2.0"]


@pytest.mark.usefixtures("_a_phone_of_each_abi")
def test_a_pin_or_a_code_gives_each_phone_its_own_file_of_that_release():
    first, _second = add_release(1), add_release(2)

    subscribe(app=first[0].app, pinned=first[2])
    subscribe(app=first[0].app, pinned=first[0])
    assert planned() == {"v7": 1001, "v8": 2001, "x64": 4001}

    start("4002")
    assert planned() == {"v7": 1002, "v8": 2002, "x64": 4002}


@pytest.mark.usefixtures("_a_phone_of_each_abi")
def test_a_cancel_covers_the_files_of_its_release_that_come_later_or_come_again():
    Grant.objects.create()
    subscribe(app=add_release(5, ["armeabi-v7a"])[0].app)
    plans.cancel(Rollout.objects.get().pk)

    Asset.objects.all().delete()
    add_release(5)
    planning.try_again()
    assert (planned(), Rollout.objects.latest("pk").state) == ({"x64": 4005}, "proposed")
    assert Slot.objects.filter(state="failed").count() == 2

    add_release(6)
    assert planned() == {"v7": 1006, "v8": 2006, "x64": 4006}


def test_a_phone_that_was_never_scanned_gets_the_file_for_its_processor(phones, monkeypatch):
    monkeypatch.setattr("library.rollouts.scanning._take_due", lambda worker: [])
    new, old = phones.add(), phones.add()
    old.properties["ro.product.cpu.abilist"] = "armeabi-v7a,armeabi"
    add_release(2)

    lines = reach(start())

    assert [changes(new), changes(old)] == [[("install", "2002")], [("install", "1002")]]
    assert [(line.item, line.asset.version_code) for line in lines] == [(DEMO, 2002), (DEMO, 1002)]
