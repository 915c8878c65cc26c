import base64
import io
import threading
from uuid import uuid4

import pytest
from django.urls import reverse
from PIL import Image, ImageChops
from playwright.sync_api import expect

from core.secrets import vault
from core.worker import services
from devices import connections, reservations
from devices.models import Device, Frame, Group, Lease, State
from devices.tasks import operations
from devices.wall import camera, dragging, frames
from editor.inspector.snapshots import WATCH_SCREEN
from jobs.scheduling import queueing
from tests.support.browser import assert_accessible, log_in, screenshot
from tests.support.fleet import OPEN
from tests.support.waiting import wait_until

LONG = 30_000


@pytest.fixture
def wall(fleet, monkeypatch, admin_client):
    """Asks what the page's script asks, with this host's camera at work."""
    monkeypatch.setattr(camera, "GAP_SECONDS", dict.fromkeys(camera.GAP_SECONDS, 0.2))
    monkeypatch.setattr(camera, "STORE_SECONDS", 0)
    worker_context = services.WorkerContext()
    thread = threading.Thread(target=camera.serve, args=(worker_context,))
    thread.start()

    def ask(name, **question):
        return admin_client.post(reverse(f"admin:devices_device_{name}"), question, "application/json").json()

    yield ask
    worker_context.ending.set()
    thread.join()


def tile(wall, phone, digest="", **options):
    return wall("look", tiles={phone.device.pk: digest}, **options)["tiles"][str(phone.device.pk)]


def pictured(wall, phone, **options):
    return wait_until(lambda: (found := tile(wall, phone, **options)).get("picture") and found, "a picture")


def ended(wall, phone, **gesture):
    sent = wall("touch", phone=phone.device.pk, gesture=gesture)["gesture"]
    return outcome(wall, sent)


def outcome(wall, sent):
    return wait_until(lambda: (found := wall("follow", gesture=sent))["ended"] and found, "the gesture")["problem"]


def motions(phone):
    """Each event of a finger that the phone was sent, as Android's action."""
    return [request.params[0] for request in phone.requests if request.method == "injectInputEvent"]


def test_only_wanted_phones_are_pictured_and_no_server_is_started_for_it(fleet, wall):
    seen, unseen = fleet.add(), fleet.add()
    asked_before = len(unseen.requests)

    first = pictured(wall, seen)

    assert max(Image.open(io.BytesIO(base64.b64decode(first["picture"]))).size) == camera.TILE_SIDE
    assert "picture" not in tile(wall, seen, first["digest"])
    assert len(unseen.requests) == asked_before
    assert not seen.server_running
    seen.open("feed")
    assert pictured(wall, seen, digest=first["digest"])["digest"] != first["digest"]


def test_viewers_share_a_frame_and_a_silent_phone_holds_up_nobody(fleet, wall, monkeypatch):
    monkeypatch.setattr(camera, "GAP_SECONDS", dict.fromkeys(camera.GAP_SECONDS, 600))
    silent, phone = fleet.add(), fleet.add()
    silent.freeze()

    assert "picture" not in tile(wall, silent)
    for _viewer in range(5):
        pictured(wall, phone)

    assert sum(command[0] == "screencap" for command in phone.commands) == 1
    silent.thaw()


def test_a_host_leaves_another_host_s_phone_to_it_and_old_pictures_go(fleet, wall):
    far, near = fleet.add(), fleet.add()
    Device.objects.filter(pk=far.device.pk).update(host="elsewhere")

    assert not tile(wall, far)["live"]
    pictured(wall, near)

    assert list(camera._wanted("elsewhere")[0]) == [far.device.pk]
    assert not Frame.objects.get(pk=far.device.pk).digest
    Frame.objects.update(wanted_until=None)
    frames.purge()
    assert not Frame.objects.exists()


def test_a_phone_in_a_run_shows_its_step_and_is_view_only(fleet, wall):
    phone = fleet.add()
    job = fleet.load({"name": "Slow", "steps": [OPEN, {"wait": {"seconds": 300, "label": "Resting"}}]})
    queueing.run_now(job)

    wait_until(lambda: tile(wall, phone)["step"] == "Step 2: Resting", "the step")

    assert pictured(wall, phone)["note"] == "Running Slow"
    assert "is busy" in wall("take_over", phone=phone.device.pk)["problem"]
    assert "is busy" in wall("touch", phone=phone.device.pk, gesture={"kind": "tap"})["problem"]
    assert not [event for event in phone.events if event.kind == "tap"]


@pytest.mark.parametrize("rotation", [0, 1])
def test_a_click_lands_on_its_point_however_the_screen_is_turned(fleet, wall, rotation):
    phone = fleet.add()
    phone.open("canvas")
    phone.display.rotation = rotation
    width, height = phone.display.size

    assert "has turned" in ended(wall, phone, kind="tap", start=[0.5, 0.5], landscape=not rotation)
    assert ended(wall, phone, kind="tap", start=[0.9, 0.25], landscape=bool(rotation)) == ""

    ((x, y),) = (event.points[0] for event in phone.events if event.kind == "tap")
    assert (x, y) == pytest.approx((0.9 * width, 0.25 * height), abs=2)


def test_the_phone_follows_a_finger_that_is_still_down_and_gets_nothing_twice(fleet, wall, monkeypatch):
    monkeypatch.setattr(dragging, "SILENCE_SECONDS", 60)
    phone, path = fleet.add(), [[0.5, 0.5, 0], [0.5, 0.4, 0.01], [0.5, 0.3, 0.02]]
    phone.open("canvas")
    touch = {"phone": phone.device.pk, "gesture": {"kind": "drag", "path": path[:1]}, "key": uuid4().hex}

    (sent,) = {wall("touch", **touch)["gesture"] for _repeat in range(2)}
    wait_until(lambda: motions(phone) == [0], "the touch")
    for late_or_repeated in (path[:2], path[:1], path[:2]):
        wall("follow", gesture=sent, path=late_or_repeated)
    wait_until(lambda: motions(phone) == [0, 2], "the move")
    wall("follow", gesture=sent, path=path, lifted=True)

    assert outcome(wall, sent) == ""
    assert motions(phone) == [0, 2, 2, 1]
    assert phone.events[-1].points[-1] == pytest.approx((540, 0.3 * 1920), abs=2)


def test_a_finger_is_lifted_when_the_browser_goes_away(fleet, wall, monkeypatch):
    monkeypatch.setattr(dragging, "SILENCE_SECONDS", 0.05)
    phone = fleet.add()

    assert "went silent" in ended(wall, phone, kind="drag", path=[[0.5, 0.5, 0]])

    assert motions(phone) == [0, 1]
    assert "needs a path" in wall("touch", phone=phone.device.pk, gesture={"kind": "drag"})["problem"]


def test_a_phone_that_somebody_has_released_is_not_reserved_again(fleet, wall):
    phone = fleet.add()
    wall("take_over", phone=phone.device.pk)
    assert tile(wall, phone)["mine"]

    reservations.release(phone.device)
    wall("renew", phone=phone.device.pk)

    assert not tile(wall, phone)["mine"]


def test_letting_go_leaves_a_longer_reservation_and_somebody_else_s_phone_is_refused(fleet, wall):
    mine, theirs = fleet.add(), fleet.add()
    reservations.reserve(theirs.device)
    reservations.reserve(mine.device, 60)
    Device.objects.filter(pk=mine.device.pk).update(reserved_by="admin")

    assert "Reserved by system" in wall("take_over", phone=theirs.device.pk)["problem"]
    assert wall("take_over", phone=mine.device.pk) == {}
    for phone in (mine, theirs):
        wall("let_go", phone=phone.device.pk)

    assert Device.objects.reserved().count() == 2
    assert "gesture.start.0" in wall("touch", phone=1, gesture={"kind": "tap", "start": [7, 0]})["problem"]


def test_the_page_fetches_the_tiles_in_view_and_works_an_opened_phone(fleet, wall, strict_page, live_server):
    page, phones = strict_page, [fleet.add(str(10001 + n), name=f"Phone {n:02}") for n in range(30)]
    Device.objects.update(state=State.ONLINE, battery_level=80)
    Group.objects.create(name="Shelf A").devices.set([phone.device for phone in phones[:5]])
    for number, phone in enumerate(phones):
        phone.open(["home", "feed", "profile"][number % 3])
    first = phones[0]
    log_in(page, live_server.url, "password")

    page.goto(live_server.url + reverse("admin:devices_device_wall"))
    expect(page.locator(".wall-tile img:visible").nth(9)).to_be_visible(timeout=LONG)
    assert not Frame.objects.filter(pk=phones[-1].device.pk).exists()
    screenshot(page, "wall")
    assert_accessible(page)

    page.locator(".wall-tile").first.click()
    page.click("[data-does=take]")
    expect(page.locator("#wall-controls")).to_be_visible(timeout=LONG)
    assert Device.objects.reserved().get() == first.device
    picture, (width, height) = page.locator("#wall-phone img"), first.display.size
    x, y = next(node for root in first.display.windows().stack for node in root.walk() if node.entry).bounds.center
    box = picture.bounding_box()
    picture.click(position={"x": box["width"] * x / width, "y": box["height"] * y / height})
    assert box["height"] == pytest.approx(page.viewport_size["height"], abs=2)
    page.keyboard.type("a b12")
    page.keyboard.press("Backspace")
    input_method = page.context.new_cdp_session(page)
    input_method.send("Input.imeSetComposition", {"text": "zao", "selectionStart": 3, "selectionEnd": 3})
    page.keyboard.insert_text("早上好")
    wait_until(lambda: page.wait_for_timeout(20) or first.app.note.text == "a b1早上好", "the text")
    screenshot(page, "wall-phone")
    assert_accessible(page)

    def sent(kind):
        return lambda: page.wait_for_timeout(20) or [event for event in first.events if event.kind == kind]

    page.keyboard.press("Escape")
    wait_until(lambda: any(event.text == "back" for event in sent("key")()), "Back")
    first.open("feed")
    picture.hover()
    page.mouse.wheel(0, 200)
    (swipe,) = wait_until(sent("swipe"), "the swipe")
    assert swipe.points[0][1] > swipe.points[-1][1]
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["height"] / 4, steps=5)
    wait_until(lambda: page.wait_for_timeout(20) or 2 in motions(first), "the phone to follow")
    page.mouse.up()
    wait_until(lambda: page.wait_for_timeout(20) or motions(first)[-1] == 1, "the lift")

    reservations.release(first.device)
    expect(page.locator("#wall-refusal")).to_contain_text("was released", timeout=LONG)
    expect(page.locator("#wall-controls")).to_be_hidden()
    page.goto(f"{page.url}?phone={first.device.pk}")
    expect(page.locator("#wall-controls")).to_be_visible(timeout=LONG)
    page.click("[data-does=close]")
    wait_until(lambda: page.wait_for_timeout(20) or not Device.objects.reserved().exists(), "the release")
    wait_until(lambda: not Lease.objects.exists(), "the gestures to end")
    connections._close_unused_since(float("inf"))
    wait_until(lambda: not first.server_running, "the on-phone server to stop")
    page.goto("about:blank")


def detail(picture):
    """The sharpest step between two neighbouring pixels. Letters have steep edges."""
    image = Image.open(io.BytesIO(picture)).convert("L")
    steps = ImageChops.difference(image, ImageChops.offset(image, 1, 0))
    return steps.crop((1, 0, *image.size)).getextrema()[1]


@pytest.mark.parametrize("typed", [{"value": "${secret.word}"}, {"value": "hunter22", "sensitive": True}])
def test_a_phone_that_shows_a_typed_secret_is_blurred_until_its_screen_is_clean(fleet, wall, typed):
    phone = fleet.add()
    vault.store("word", "hunter22")

    fleet.run_steps({"input_text": {"id": "note", **typed}})
    connections._close_unused_since(float("inf"))
    shown = pictured(wall, phone)

    assert "Blurred" in shown["note"]
    others = [each.ask(phone.device).content for each in (operations.SCREENSHOT, WATCH_SCREEN)]
    assert max(map(detail, [base64.b64decode(shown["picture"]), *others])) < 30
    fleet.run_steps({"input_text": {"id": "note", **typed}}, {"clear_text": {"id": "note"}})
    assert detail(operations.SCREENSHOT.ask(phone.device).content) > 100
