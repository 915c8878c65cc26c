"""Through a real `serve`, and a real browser."""

import io

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from core.phrases import UserError, verbatim
from notify.inbox import Choice, Kind
from tests.notify.stand_ins import TOKEN, WeCom
from tests.support.browser import log_in, screenshot
from tests.support.waiting import wait_until

CAUSE = """
from django.db import transaction
from core.phrases import phrase
from notify.events import Event
event = Event("sample", label="A run failed")
with transaction.atomic():
    for number in range(200):
        event.emit(str(number), phrase("It failed on %(phone)s.", phone=f"phone-{number:03}"))
"""


def test_a_kill_between_cause_and_delivery_loses_nothing(site):
    wecom = WeCom()
    try:
        wecom.answering.clear()
        site.command("channel", "add", "Ops", "--service", "wecom", "--url", wecom.url)
        site.python(CAUSE)
        site.serve()
        wait_until(lambda: wecom.requests, "a message to be on its way")
        site.kill_everything()
        wecom.answering.set()
        assert wecom.texts == []

        # Instead of waiting a minute for the dead worker's claim to lapse.
        site.sql("UPDATE notify_channel SET claimed_until = '2000-01-01 00:00:00' WHERE claimed_until IS NOT NULL")
        site.serve()
        wait_until(lambda: "phone-199" in wecom.said, "the last part")
        assert [wecom.said.count(f"phone-{number:03}") for number in range(200)] == [1] * 200
        assert (len(wecom.texts), wecom.refusals) == (2, [])
        assert TOKEN not in site.log + site.output
    finally:
        wecom.close()


def refuse(item):
    raise UserError(verbatim("The phone is busy."))


@pytest.mark.django_db(transaction=True)
def test_items_are_settled_in_place_on_a_phones_screen(live_server, admin_user, page):
    handled = []
    choices = [Choice("yes", "It happened", handled.append), Choice("no", "Do it again", refuse)]
    Kind("sample_minor", label="A schedule was missed", permission="auth.view_user").open("a", verbatim("x" * 200))
    doubt = Kind("sample_doubt", label="In doubt", priority=0, permission="auth.view_user", choices=choices)
    Image.new("RGB", (540, 1170), "lightblue").save(png := io.BytesIO(), "png")
    picture = default_storage.save("doubt.png", ContentFile(png.getvalue()))
    doubt.open("10001", verbatim("每日签到: did 10001 act on @all <b>?"), link="/admin/", picture=picture)

    log_in(page, live_server.url, "password")
    page.click("#nav-sidebar-apps a:has-text('Inbox')")
    badge = page.locator("#nav-sidebar-apps a:has-text('Inbox') > span:last-child")
    card = page.locator(".inbox-card").first
    page.wait_for_function("document.querySelector('.inbox-picture img')?.naturalWidth === 540")
    assert badge.text_content().strip() == "2"
    screenshot(page, "inbox")

    page.set_viewport_size({"width": 375, "height": 740})
    page.reload()
    card.get_by_text("Do it again").click()
    card.get_by_text("The phone is busy.").wait_for()
    card.get_by_text("It happened").click()
    card.get_by_text("It happened · admin").wait_for()
    screenshot(page, "inbox-phone")
    assert (len(handled), badge.text_content().strip()) == (1, "1")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
