"""The manual as the panel serves it. A test without the `db` fixture also shows that the help needs no database."""

import random
import subprocess
import sys
from functools import cache
from urllib.parse import unquote, urldefrag, urljoin

import lxml.html
import pytest
from django.test import Client
from django.urls import reverse
from playwright.sync_api import expect

from autocontrol.environment import BASE_DIR
from autocontrol.help import files, rendering, search, topics
from core.db import integrity
from jobs.steps.base import step_types
from tests.core import walk
from tests.support.browser import assert_accessible, log_in, screenshot


def get(url, language="en", **query):
    return Client().get(url, query, headers={"Accept-Language": language})


@cache
def opened(url, language):
    """The status, and the parsed page if it is one."""
    response = get(url, language)
    response.getvalue()  # Which closes a file.
    is_page = response["Content-Type"].startswith("text/html")
    return response.status_code, lxml.html.fromstring(response.text) if is_page else None


def is_dead(link, language):
    url, anchor = urldefrag(link)
    status, page = opened(url, language)
    return status != 200 or bool(anchor and not page.xpath("//*[@id=$id]", id=unquote(anchor)))


def found(query, language="en"):
    return lxml.html.fromstring(get("/help/search/", language, q=query).text).xpath("//main//a/@href")


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Render a page of the guide from the given English and Chinese texts."""

    def render(english, chinese=""):
        for language, text in {"en": english, "zh-hans": chinese}.items():
            (tmp_path / f"{language}.md").write_text(text, encoding="utf-8")
            monkeypatch.setitem(files.pages(language), f"guide/{tmp_path.name}", tmp_path / f"{language}.md")
        return rendering.page(f"guide/{tmp_path.name}", "zh-hans" if chinese else "en").html

    files.urls()  # Cached without these pages.
    return render


@pytest.mark.parametrize("language", files.GUIDES)
def test_every_page_is_in_the_contents_and_has_no_dead_link_image_or_anchor(language):
    listed = set(opened("/help/", language)[1].xpath("//nav//a/@href"))
    urls = {files.page_url(name) for name in files.pages(language)}

    links = {
        (url, urljoin(url, link))
        for url in urls
        for link in opened(url, language)[1].xpath("//article//@href | //article//@src | //nav//ul//ul//@href")
        if "://" not in link and "?language=" not in link
    }

    assert urls <= listed
    assert len(links) > 200
    assert sorted((url, link) for url, link in links if is_dead(link, language)) == []


@pytest.mark.slow
def test_every_page_of_the_panel_links_to_its_help(admin_client, monkeypatch):
    routes = walk.routes(walk.make_samples())
    walk.cut_off(monkeypatch)
    links = {}
    for route in routes:
        if route.url.startswith("/admin/"):
            with walk.undone():
                response = admin_client.get(route.url)
            if response["Content-Type"].startswith("text/html") and b"<body" in response.getvalue():
                links[route.url] = lxml.html.fromstring(response.text).xpath("//a[@id='ac-help']/@href")

    assert len(links) > 100
    assert [url for url, link in links.items() if len(link) != 1] == [], "Add them to autocontrol/help/topics.py."
    assert [url for url, (link,) in links.items() if is_dead(link, "en") or is_dead(link, "zh-hans")] == []


@pytest.mark.parametrize("language", files.GUIDES)
def test_every_topic_exists(language):
    assert [topic for topic in topics.TOPICS.values() if is_dead(files.page_url(topic), language)] == []


def test_each_step_has_a_section_under_its_own_name():
    titles = {section.anchor: section.title for section in rendering.page("reference/steps", "en").sections}

    assert {name: titles.get(name) for name in step_types} == {name: name for name in step_types}


@pytest.mark.parametrize("language", files.GUIDES)
def test_before_logging_in_there_is_help_on_installing_and_on_a_forgotten_password(db, language):
    pages = [opened(reverse(name), language)[1] for name in ("admin:login", "choose_password")]
    links = [link for page in pages for link in page.xpath("//a[@id='ac-help']/@href")]

    assert links == ["/help/guide/install/", "/help/guide/troubleshooting/#forgotten-password"]
    assert [link for link in links if is_dead(link, language)] == []


def test_the_help_opens_when_the_database_is_lost(monkeypatch):
    monkeypatch.setattr(integrity, "known_problem", lambda: type("Lost", (), {"advice": "Restore a backup."}))
    monkeypatch.setattr(integrity, "is_lost", lambda: True)

    refusal = get("/admin/")
    (link,) = lxml.html.fromstring(refusal.text).xpath("//a/@href")

    assert (refusal.status_code, get(link).status_code) == (503, 200)


def test_the_guide_is_in_the_readers_language_and_the_reference_says_that_it_is_not():
    guide, reference = (opened(url, "zh-hans")[1] for url in ("/help/guide/phones/", "/help/reference/jobs/"))

    assert guide.xpath("//article/@lang") == ["zh-hans"]
    assert "手机" in guide.findtext(".//title")
    assert guide.find_class("note") == opened("/help/reference/jobs/", "en")[1].find_class("note") == []
    assert reference.xpath("//article/@lang") == ["en"]
    assert "本页只有英文版" in reference.find_class("note")[0].text


def test_a_link_changes_the_language(client):
    assert '<article lang="zh-hans">' in client.get("/help/guide/phones/?language=zh-hans", follow=True).text
    assert '<article lang="zh-hans">' in client.get("/help/?language=klingon").text


@pytest.mark.parametrize(
    "path",
    [
        "../pyproject.toml",
        "images/../../manage.py",
        "images/..%2f..%2fmanage.py",
        "images/..%5c..%5cmanage.py",
        f"images/{BASE_DIR}/manage.py",
        "fixtures/../autocontrol/settings.py",
        "fixtures/jobs",
        "reference/../../README/",
        "reference/jobs.md/",
        "guide/%00/",
    ],
)
def test_nothing_outside_the_manual_is_served(client, path):
    assert client.get(f"/help/{path}", follow=True).status_code == 404


def test_raw_html_and_script_links_stay_text(written):
    html = written("# A\n\n<script>x()</script> <img src=x onerror=x()> [b](javascript:x())\n\n<!-- a note -->\n")

    assert {element.tag for element in lxml.html.fromstring(html).iterdescendants()} == {"h1", "p"}
    assert "a note" not in html


def test_anchors_are_githubs_and_a_translation_also_has_the_english_ones(written):
    html = written("# Can't `log_in`?\n## Same\n## Same\n", "# 无法登录？\n## 甲\n## Wi-Fi 连接\n一行，\n两行\n")

    anchors = ["无法登录", "cant-log_in", "甲", "same", "wi-fi-连接", "same-1"]
    assert lxml.html.fromstring(html).xpath("//@id") == anchors
    assert "一行，两行" in html


@pytest.mark.parametrize(
    ("query", "language", "page"),
    [
        ("忘记密码怎么办", "zh-hans", "/help/guide/troubleshooting/"),
        ("如何备份", "zh-hans", "/help/guide/backup/"),
        ("ｗａｉｔ＿ｅｌ", "zh-hans", "/help/reference/steps/#wait_el"),
        ("Cooldowns", "en", "/help/reference/exactly-once/#cooldowns"),
        ("forgot my password", "en", "/help/guide/troubleshooting/"),
    ],
)
def test_search_finds_a_section_by_words_in_either_language(query, language, page):
    results = found(query, language)

    assert any(link.startswith(page) for link in results[:3]), results
    assert [link for link in results if is_dead(link, language)] == []


def test_search_takes_any_text_and_shows_it_as_text():
    choose = random.Random(1).choices
    pieces = [*"<>&\"'()[]\\*+?.$^| \x00İß㎒", "<b>", "job", "账号", "手", "s", "_"]

    for _ in range(40):
        for result in search.search("".join(choose(pieces, k=6)), "zh-hans"):
            assert {tag.tag for tag in lxml.html.fragment_fromstring(result.excerpt, "p")} <= {"mark"}
    assert found("") == found("zzzzqqq") == []
    assert "<zzz>" not in get("/help/search/", q='"><zzz>').text


@pytest.mark.slow
def test_markdown_is_not_imported_until_the_help_is_opened(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOCONTROL_DATA", str(tmp_path))
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "autocontrol.settings")
    code = "import django, sys; django.setup(); import autocontrol.urls, autocontrol.templatetags.manual; "

    subprocess.run([sys.executable, "-c", code + "sys.exit('markdown_it' in sys.modules)"], check=True, cwd=BASE_DIR)


def test_a_steps_form_opens_its_reference_which_follows_the_theme_and_fits_a_phone(
    strict_page, live_server, admin_user
):
    log_in(strict_page, live_server.url, "password")
    strict_page.evaluate("localStorage.setItem('adminTheme', '\"dark\"')")
    strict_page.goto(f"{live_server.url}/admin/jobs/job/add/")
    strict_page.wait_for_function("window.jobEditor")
    strict_page.evaluate("jobEditor.addStep({click_el: {id: 'checkin'}})")
    screenshot(strict_page, "help-editor")

    with strict_page.expect_popup() as popup:
        strict_page.get_by_role("link", name="Help for this step").click()
    manual = popup.value

    expect(manual.get_by_role("heading", name="click_el", exact=True)).to_be_in_viewport()
    expect(manual.locator("html")).to_have_css("color-scheme", "dark")

    manual.set_viewport_size({"width": 360, "height": 700})
    manual.get_by_role("searchbox").fill("cooldown")
    manual.keyboard.press("Enter")
    manual.locator(".result a[href$='#cooldowns']").click()

    expect(manual.get_by_role("heading", name="Cooldowns")).to_be_in_viewport()
    expect(manual.get_by_role("navigation")).to_be_hidden()
    assert manual.evaluate("document.documentElement.scrollWidth") <= 360
    assert_accessible(manual, "body")
