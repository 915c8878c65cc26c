import io
import os
import re
import shutil
import subprocess
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from core import clock
from core.phrases import UserError, verbatim
from devices.driver.package_manager import Traits, install_error
from devices.models import Device
from library import notifications, preferences
from library.models import App, Asset, MediaSet, Slot, Subscription
from library.packages import assets, compatibility, file_reader
from library.rollouts import scanning
from notify.inbox import settle
from simulator import World, apks
from tests.library.kit import DEMO, add, add_app, bundle, open_items, picture

pytestmark = [pytest.mark.database, pytest.mark.slow]

FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples/shell"
MANIFEST = """<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="com.example.built"
    android:versionCode="2100000000" android:versionName="@string/version">
  <uses-sdk android:minSdkVersion="28" android:targetSdkVersion="29"/>
  <application android:label="@string/name" android:icon="@drawable/icon"/>
</manifest>"""

needs_tools = pytest.mark.skipif(
    not (all(map(shutil.which, ("aapt", "apksigner", "keytool"))) and FRAMEWORK.exists()),
    reason="aapt, apksigner and android-framework-res are not installed",
)


def tool(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8", check=True).stdout


def assert_read_as_the_tools_do(path):
    with path.open("rb") as file:
        ours = file_reader.read(file, path.name, 2**30)
    badging = tool("aapt", "dump", "badging", path)
    fields = ("package: name=", "versionCode=", "versionName=", "sdkVersion:", "application-label:")
    theirs = [re.search(f"{field}'(.*?)'", badging)[1] for field in fields]
    assert [ours.package, str(ours.version_code), ours.version_name, str(ours.min_sdk), ours.label] == theirs
    assert ours.abis == sorted(re.findall(r"'(.*?)'", " ".join(re.findall("native-code:(.*)", badging))))
    assert ours.signer == re.search(r"SHA-256 digest: (\w+)", tool("apksigner", "verify", "--print-certs", path))[1]
    assert ours.icon.startswith("data:image/png")


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apk")
    strings = '<resources><string name="name">{}</string><string name="version">1.2 β</string></resources>'
    files = {
        "AndroidManifest.xml": MANIFEST.encode(),
        "res/values/strings.xml": strings.format("签到 &amp; Co").encode(),
        "res/values-de/strings.xml": strings.format("Anmeldung").encode(),
        "res/drawable-hdpi/icon.png": picture(),
        "raw/lib/arm64-v8a/libx.so": b"x",
        "raw/lib/x86/libx.so": b"x",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    tool(
        "aapt",
        "package",
        "-M",
        "AndroidManifest.xml",
        "-S",
        "res",
        "-I",
        FRAMEWORK,
        "-F",
        "plain.apk",
        "raw",
        cwd=folder,
    )
    key = ["-keystore", "keys", "-storepass", "secret", "-alias", "a", "-keyalg", "EC", "-dname", "CN=Test"]
    tool("keytool", "-genkeypair", *key, cwd=folder)
    return folder


@needs_tools
def test_the_apk_inside_uiautomator2_reads_as_aapt_and_apksigner_say():
    assert_read_as_the_tools_do(Path(find_spec("uiautomator2").origin).parent / "assets/app-uiautomator.apk")


@needs_tools
@pytest.mark.parametrize("only", [1, 2, 3])
def test_a_built_apk_reads_as_they_say_with_each_signature_scheme_alone(workshop, only):
    schemes = [f"--v{number}-signing-enabled={str(number == only).lower()}" for number in (1, 2, 3)]
    out = workshop / f"v{only}.apk"
    tool(
        "apksigner",
        "sign",
        "--ks",
        "keys",
        "--ks-pass",
        "pass:secret",
        *schemes,
        "--out",
        out,
        "plain.apk",
        cwd=workshop,
    )

    assert_read_as_the_tools_do(out)


def test_the_real_adb_installs_on_a_simulated_phone(adb_server, tmp_path):
    parts = {"base.apk": apks.build(5), "config.zh.apk": apks.build(5, split="config.zh"), "one.apk": apks.build(4)}
    for name, content in parts.items():
        (tmp_path / name).write_bytes(content)
    with World() as world:
        phone = world.add_phone("sim-1")
        adb_server.run("connect", phone.listen())

        assert "Success" in adb_server.run("install", "-r", str(tmp_path / "one.apk"))
        adb_server.run("install-multiple", str(tmp_path / "base.apk"), str(tmp_path / "config.zh.apk"))
        with pytest.raises(subprocess.CalledProcessError) as refused:
            adb_server.run("install", str(tmp_path / "one.apk"))

        assert "VERSION_DOWNGRADE" in refused.value.stderr
        assert (phone.packages[DEMO].version_code, len(phone.packages[DEMO].apks)) == (5, 2)


@pytest.mark.skipif(not SAMPLES.exists(), reason="../shared is absent")
@pytest.mark.parametrize(
    ("name", "words"),
    [("no_storage", "is full"), ("signature_mismatch", "another signer"), ("already_exists", "already")],
)
def test_real_phones_install_errors_are_put_in_plain_words(name, words):
    assert words in str(install_error((SAMPLES / f"install_{name}.txt").read_text()))


@given(st.data())
def test_a_damaged_apk_is_read_or_refused_and_never_crashes(data):
    with zipfile.ZipFile(io.BytesIO(apks.build())) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    manifest = bytearray(members["AndroidManifest.xml"])
    for place in data.draw(st.lists(st.integers(0, len(manifest) - 1), min_size=1, max_size=3)):
        manifest[place] = data.draw(st.integers(0, 255))

    with suppress(file_reader.BadFile):
        found = file_reader.read(io.BytesIO(apks.zipped(members | {"AndroidManifest.xml": manifest})), "a.apk", 2**20)
        assert file_reader.PACKAGE.fullmatch(found.package)


def test_a_phone_gets_the_newest_build_that_fits_it():
    def build(pk, version, abis, min_sdk=21):
        return Asset(pk=pk, version_code=version, abis=abis, min_sdk=min_sdk)

    builds = [build(1, 2, ["arm64-v8a"]), build(2, 2, ["armeabi-v7a"]), build(3, 3, [], min_sdk=34)]
    phones = [Traits(33, ["arm64-v8a", "armeabi-v7a"]), Traits(33, ["armeabi-v7a"]), Traits(34, ["x86"])]

    assert [compatibility.best_build(builds, traits).pk for traits in phones] == [1, 2, 3]


def apk_set(packs):
    return apks.zipped({"splits/base-master.apk": apks.build(), "standalones/standalone.apk": apks.build(), **packs})


def stored_files():
    return default_storage.listdir("library")[1] if default_storage.exists("library") else []


@pytest.mark.django_db
class TestTheShelf:
    BAD = {
        "not an APK": b"<html>404</html>",
        "not an APK,": apks.zipped({"notes.txt": b""}),
        "is not an": b"",
        "cut short": apks.build(padding=9000)[:-3000],
        "damaged": picture()[:-40],
        "not signed": apks.build(signer=""),
        "one part": apks.build(split="config.zh"),
        "leads out": apks.zipped({"base.apk": apks.build(), "../../x.apk": b""}),
        "leads out of it": apks.zipped({"base.apk": apks.build(), "C:\\x.obb": b""}),
        "differ": apks.zipped({"base.apk": apks.build(), "b.apk": apks.build(split="config.zh", signer="other")}),
        "several apps": apks.zipped({"a.apk": apks.build(), "b.apk": apks.build(3)}),
        "asset pack": apk_set({"asset-slices/maps-master.apk": apks.build(0, split="maps")}),
        "Google Play": apk_set({"asset-slices/maps-astc.apk": apks.build(split="maps.config.astc")}),
        "over 1 MB": apks.build(padding=2**20),
    }

    @pytest.mark.parametrize("words", BAD)
    def test_a_bad_file_is_refused_by_name_and_leaves_nothing(self, words):
        preferences.LARGEST_MB.set(1)

        with pytest.raises(UserError, match=f"bad.apk.*{words}"):
            add(self.BAD[words], "bad.apk")

        assert (stored_files(), App.objects.count(), Asset.objects.count()) == ([], 0, 0)

    def test_an_install_time_asset_pack_is_installed_with_its_app(self):
        content = apk_set({"asset-slices/maps-master.apk": apks.build(split="maps")})
        assert compatibility.splits_for(add(content).splits, Traits(33, ["x86"], 480, "zh")) == ["", "maps"]

        Asset.objects.update(splits={"": "splits/base-master.apk"})
        assert "maps" in add(content).splits

    def test_a_file_is_kept_once_and_known_by_its_content(self):
        assert add(bundle(), "a.zip") == add(bundle(), "b.APKS")
        assert add(picture(), "photo.apk").extension == "png"
        assert len(stored_files()) == 2

    def test_what_a_person_has_edited_survives_a_new_version(self):
        App.objects.filter(pk=add_app(2).app_id).update(name="我们的应用")

        add_app(4, label="Demo Pro")
        add_app(3, label="Older")

        assert (str(App.objects.get()), App.objects.get().label) == ("我们的应用", "Demo Pro")

    @pytest.mark.parametrize(("choice", "usable"), [("accept", [2, 3]), ("reject", [2])])
    def test_a_changed_signer_stops_at_the_inbox(self, choice, usable):
        add_app(2)
        assert add_app(3, signer="stranger").held

        settle(*open_items(notifications.HELD), choice)

        assert sorted(Asset.objects.usable().values_list("version_code", flat=True)) == usable
        assert App.objects.get().signer == Asset.objects.newest_first()[0].signer

    def test_a_stranger_behind_the_trusted_certificate_stops_there_too_until_it_is_trusted(self):
        def cosigned(version):
            with zipfile.ZipFile(buffer := io.BytesIO(apks.build(version)), "a") as archive:
                archive.writestr("META-INF/OTHER.SF", b"")
                stranger = zipfile.ZipFile(io.BytesIO(apks.build(signer="stranger")))
                archive.writestr("META-INF/OTHER.EC", stranger.read("META-INF/CERT.EC"))
            return add(buffer.getvalue())

        trusted, forged = add_app(2), cosigned(3)
        assert (forged.signer, forged.held) == (trusted.signer, True)

        settle(*open_items(notifications.HELD), "accept")
        assert not cosigned(4).held

    def test_a_bad_file_makes_no_media_set(self, tmp_path):
        (path := tmp_path / "a.png").write_bytes(b"<html>")
        with pytest.raises(CommandError, match="not an APK"):
            call_command("app", "add", path, "--set", "covers")
        assert not MediaSet.objects.exists()

        path.write_bytes(picture())
        call_command("app", "add", path, "--set", "covers")
        assert MediaSet.objects.get().assets.count() == 1

    def test_pruning_spares_what_is_pinned_kept_or_on_a_phone(self, monkeypatch):
        preferences.VERSIONS_KEPT.set(2)
        versions = {code: add_app(code) for code in range(1, 8)}
        Subscription.objects.create(app=versions[1].app, pinned=versions[1])
        Asset.objects.filter(version_code=2).update(keep=True)
        Slot.objects.create(device=Device.objects.create(serial="a"), item=DEMO, version_code=3)
        tomorrow = clock.now() + timedelta(days=2)
        monkeypatch.setattr(clock, "now", lambda: tomorrow)

        assets.prune()

        assert sorted(Asset.objects.values_list("version_code", flat=True)) == [1, 2, 3, 6, 7]
        assert len(stored_files()) == 5

    def test_a_lost_file_is_suspected_then_missing_and_adding_it_again_mends_it(self, monkeypatch):
        monkeypatch.setattr(scanning, "SECOND_LOOK", timedelta(0))
        default_storage.delete(add_app().stored_as)

        scanning.check_storage()
        assert (Asset.objects.usable().count(), open_items(notifications.FILE_MISSING)) == (1, [])
        scanning.check_storage()
        assert (Asset.objects.usable().count(), len(open_items(notifications.FILE_MISSING))) == (0, 1)

        assert assets.is_stored(add_app())
        assert (Asset.objects.usable().count(), open_items(notifications.FILE_MISSING)) == (1, [])

    def test_a_large_file_never_sits_in_memory(self, tmp_path):
        add_app(1)
        (path := tmp_path / "large.apk").write_bytes(apks.build())
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("assets/video", os.urandom(2**20) * 48)

        tracemalloc.start()
        with path.open("rb") as file:
            assets.add(file, path.name, verbatim("test"))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

        assert peak < 24 * 2**20
