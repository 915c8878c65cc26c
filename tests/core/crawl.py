"""Follow the links and press the buttons that a user is shown, as a browser without scripts would."""

from collections import deque
from dataclasses import dataclass
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

import lxml.html
from django.conf import settings
from django.urls import Resolver404, resolve

from tests.core import walk

# These would end the crawl's own login, or change its language. The help has a crawl of its own.
LEFT_ALONE = ("/admin/logout/", "/i18n/", "/help/")


@dataclass(frozen=True)
class Click:
    method: str
    url: str
    label: str = ""
    on_page: str = ""
    fields: tuple = ()

    def __str__(self):
        return f"“{self.label}” on {self.on_page} ({self.method} {self.url})"

    @property
    def kind(self):
        """What the clicks of a list's many rows, or of a filter's many values, have in common."""
        address = urlsplit(self.url)
        try:
            view = resolve(address.path, settings.API_URLCONF).view_name
        except Resolver404:
            view = address.path
        if view.endswith("_history"):  # Django's own page, the same for every model.
            return "history"
        if self.method == "POST":
            return view, self.method, dict(self.fields).get("action")
        # A list's own links sort and filter it. Those from elsewhere may name a filter that it lacks.
        from_elsewhere = urlsplit(self.on_page).path != address.path
        return view, self.method, frozenset(parse_qs(address.query) if from_elsewhere else ())


def crawl(client):
    """Yield each kind of click once, with its response and its parsed page, if it has one. Writes are undone."""
    waiting, seen = deque([Click("GET", "/admin/")]), set()
    while waiting:
        click = waiting.popleft()
        if click.kind in seen or not click.url.startswith("/") or click.url.startswith(LEFT_ALONE):
            continue
        seen.add(click.kind)
        session = client.cookies["sessionid"].value
        with walk.undone():
            if click.method == "GET":
                response = client.get(click.url)
            else:
                response = client.post(click.url, dict(click.fields), headers={"Referer": click.on_page})
        client.cookies.load({"sessionid": session, "messages": ""})
        is_page = response.status_code == 200 and response["Content-Type"].startswith("text/html")
        page = lxml.html.fromstring(response.text) if is_page and not response.streaming else None
        yield click, response, page
        if page is not None:
            waiting.extend(_clicks(page, click.url))
        elif response.status_code == 302 and click.method == "GET":
            waiting.append(Click("GET", urljoin(click.url, response.url), click.label, click.on_page))


def _clicks(page, here):
    for link in page.xpath("//a[@href]"):
        yield Click("GET", urldefrag(urljoin(here, link.get("href"))).url, _label(link), here)
    for form in page.forms:
        inside = form.xpath(".//button[not(@form)] | .//input[@type='submit']")
        for button in inside + page.xpath("//button[@form=$id]", id=form.get("id", "")):
            if button.get("type", "submit") != "submit" or "disabled" in button.attrib:
                continue
            method = button.get("formmethod", form.method).upper()
            if method == "DIALOG":
                continue
            url = urljoin(here, button.get("formaction") or form.action or "")
            fields = (*form.form_values(), (button.get("name", "button"), button.get("value", "")))
            yield Click(method, url, _label(button), here, fields)
    for row in page.xpath("//input[@name='_selected_action']/@value")[:1]:
        for action in page.xpath("//select[@name='action']/option[@value!='']"):
            yield Click(
                "POST", here, _label(action), here, (("action", action.get("value")), ("_selected_action", row))
            )


def _label(element):
    return " ".join(element.text_content().split())[:40]
