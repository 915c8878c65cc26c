import base64
import io
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from devices.screen import vision
from devices.screen.dump import Bounds
from devices.screen.selectors import BadSelector, Selector
from simulator import World

pytestmark = pytest.mark.slow

pytest.importorskip("cv2", reason="the extra “picture” is not installed")

PLAY = Bounds(320, 1080, 760, 1280)
SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples/hierarchies"


def encoded(image, kind="JPEG"):
    content = io.BytesIO()
    image.convert("RGB").save(content, kind, quality=80)
    return content.getvalue()


def inline(image):
    return "data:image/png;base64," + base64.b64encode(encoded(image, "PNG")).decode()


def scaled(image, scale):
    return image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)


@pytest.fixture(scope="module")
def screens():
    with World() as world:
        phone, shots = world.add_phone("sim-1"), {}
        for name in ("canvas", "home", "feed"):
            phone.open(name)
            shots[name] = Image.open(io.BytesIO(phone.display.screenshot())).convert("RGB")
        return shots


@pytest.mark.parametrize("scale", [0.5, 0.667, 1, 1.333, 2])
def test_a_picture_is_found_at_any_resolution(screens, scale):
    wanted = Selector(image=inline(screens["canvas"].crop(PLAY)))

    (found,) = vision.find_all(wanted, encoded(scaled(screens["canvas"], scale)))

    assert found.center == pytest.approx([coordinate * scale for coordinate in PLAY.center], abs=6)


def test_a_picture_is_not_found_on_other_screens_or_greyed_out(screens):
    wanted = Selector(image=inline(screens["canvas"].crop(PLAY)))

    for screen in (screens["home"], screens["feed"], ImageOps.grayscale(screens["canvas"])):
        assert vision.find_all(wanted, encoded(screen)) == []


def test_several_matches_come_in_reading_order_and_an_area_narrows_them(screens):
    screen, button = screens["canvas"].copy(), screens["canvas"].crop(PLAY)
    screen.paste(button, (600, 1500))
    screen.paste(button, (40, 1502))
    wanted = Selector(image=inline(button))

    assert [found.center[0] for found in vision.find_all(wanted, encoded(screen))] == pytest.approx(
        [540, 260, 820], abs=6
    )
    (found,) = vision.find_all(wanted, encoded(screen), Bounds(540, 1400, 1080, 1920))
    assert found.center == pytest.approx((820, 1600), abs=6)


@pytest.mark.django_db  # On MySQL, stored pictures are in the database.
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("data:image/png;base64,AAAA", "not a PNG"),
        (inline(Image.new("RGB", (50, 50))), "one colour"),
        (inline(Image.new("RGB", (5, 50))), "sides of"),
        ("absent.png", "no picture absent.png"),
    ],
)
def test_a_useless_picture_is_refused_with_its_cause(image, cause):
    with pytest.raises(BadSelector, match=cause):
        vision.load_picture(image)


@pytest.mark.parametrize("keys", [{"image": "../a.png"}, {"ocr": "a", "id": "b"}, {"below": {"ocr": "a"}}])
def test_a_picture_stays_in_its_folder_and_apart_from_other_keys(keys):
    with pytest.raises(ValueError, match=r"file name|go only with"):
        Selector(**keys)


@pytest.mark.skipif(not SAMPLES.exists(), reason="the shared samples are absent")
def test_chinese_on_a_real_screenshot_is_read_where_its_hierarchy_has_it():
    pytest.importorskip("rapidocr", reason="the extra “ocr” is not installed")
    from devices.screen.dump import Screen

    screen = Screen.parse((SAMPLES / "flutter_chinese_xiaomi.xml").read_text(encoding="utf-8"))
    picture = Image.open(SAMPLES / "flutter_chinese_xiaomi.png")
    scale = max(element.bounds.right for element in screen.elements) / picture.width
    labelled = {each.label: each for each in screen.elements if each.label.isalpha() and not each.label.isascii()}

    found = vision.find_all(Selector(ocr=list(labelled)), encoded(scaled(picture, scale)))

    placed = [labelled[each.text].bounds.contains(*each.center) for each in found if each.text in labelled]
    assert placed and all(placed)


@pytest.mark.django_db
def test_a_missing_picture_is_asked_for_where_this_site_can_take_it(settings, tmp_path):
    def advice(backend):
        settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": backend}}
        with pytest.raises(BadSelector) as refusal:
            vision.load_picture("absent.png")
        return str(refusal.value)

    settings.MEDIA_ROOT = tmp_path / "shared"

    assert str(tmp_path / "shared" / "pictures") in advice("django.core.files.storage.FileSystemStorage")
    assert "job load" in advice("core.db.file_storage.DatabaseStorage")
