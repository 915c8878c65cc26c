import ast
import json
import re
import shutil
import sys

import polib
import pytest
from bs4 import BeautifulSoup
from django.contrib.auth.models import Group
from django.core.management import call_command

from autocontrol import PACKAGES, cli
from autocontrol.environment import BASE_DIR
from tests.core import walk

PO = BASE_DIR / "autocontrol/locale/zh_Hans/LC_MESSAGES/django.po"
MARKED_LITERAL = re.compile(r"""\b(_|phrase|\w*gettext\w*)\(['"]""")
PLACE = re.compile(r"%\(\w+\)[-.\d]*[a-z]|%[sdr%]|\{\w+(?::[^}]*)?\}")
CHINESE = re.compile("[一-鿿]")
SENTENCE = re.compile(r"\b[A-Z][a-z']+(?:,? [a-z']+){2,}")
# Values that happen to be spelled like a message: a sample's button and app, a group's stored name, steps' options.
VALUES = {"Later", "Demo", "Tasks", "True", "False"}
CURE = "Run `make messages`, translate what it adds, and run it again."

needs_gettext = pytest.mark.skipif(not shutil.which("xgettext"), reason="gettext is not installed")


@pytest.fixture(scope="module")
def entries():
    return polib.pofile(str(PO))


def key(entry):
    return entry.msgctxt, entry.msgid


def translation(entry):
    return entry.msgstr_plural.get(0, "") if entry.msgid_plural else entry.msgstr


def source_files():
    folders = [BASE_DIR / name for name in (*PACKAGES, "templates")]
    return [file for folder in folders for pattern in ("*.py", "*.html") for file in folder.rglob(pattern)]


@pytest.fixture
def makemessages(tmp_path, settings, monkeypatch):
    """Run the command on `tmp_path`, since it writes beside the source, and return the entries that it finds."""
    settings.LOCALE_PATHS = [tmp_path / "locale"]
    monkeypatch.chdir(tmp_path)

    def run():
        call_command("makemessages", "--locale=zh_Hans", verbosity=0)
        return polib.pofile(str(tmp_path / "locale/zh_Hans/LC_MESSAGES/django.po"))

    return run


@needs_gettext
def test_the_catalogue_holds_the_messages_of_the_source_and_no_others(entries, makemessages, tmp_path):
    for file in source_files():
        copy = tmp_path / file.relative_to(BASE_DIR)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)

    wanted, held = set(map(key, makemessages())), set(map(key, entries))

    assert {"missing": wanted - held, "stale": held - wanted} == {"missing": set(), "stale": set()}, CURE


def test_no_message_is_inside_an_f_string_where_xgettext_would_miss_it():
    hidden = [
        f"{file}:{node.lineno}"
        for file in source_files()
        if file.suffix == ".py"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.FormattedValue) and MARKED_LITERAL.search(ast.unparse(node.value))
    ]

    assert hidden == []


def test_every_message_is_translated_and_none_is_fuzzy(entries):
    assert [entry.msgid for entry in entries if not entry.translated()] == [], CURE


def test_a_translation_has_the_places_of_its_message(entries):
    def differs(entry):
        given = translation(entry)
        stray_percent = "%(" in entry.msgid and "%" in PLACE.sub("", given)
        return stray_percent or set(PLACE.findall(given)) != set(PLACE.findall(entry.msgid_plural or entry.msgid))

    assert [entry.msgid for entry in entries.translated_entries() if differs(entry)] == []


@pytest.mark.parametrize("source", [PO, PO.with_name("djangojs.po")], ids=lambda source: source.name)
def test_the_compiled_catalogue_is_current(source):
    compiled, written = polib.mofile(str(source.with_suffix(".mo"))), polib.pofile(str(source)).translated_entries()

    assert {key(e): translation(e) for e in compiled} == {key(e): translation(e) for e in written}, CURE


def test_the_scripts_of_the_admin_get_the_chinese_that_django_lacks(admin_client):
    script = admin_client.get("/admin/jsi18n/", headers={"Accept-Language": "zh"}).text

    assert f'"(click to clear)": {json.dumps("（点击清除）")}' in script


@needs_gettext
def test_messages_are_found_wherever_we_write_them(tmp_path, makemessages):
    (tmp_path / "jobs" / "management").mkdir(parents=True)
    (tmp_path / "jobs" / "page.html").write_text('{% translate "In a template" %}')
    (tmp_path / "jobs" / "management" / "sample.py").write_text(
        """
phrase(
    "On two "
    "lines",
)
gettext_noop("Marked")
print("Not a message")
"""
    )

    assert {entry.msgid for entry in makemessages()} == {"In a template", "On two lines", "Marked"}


def texts_of(html):
    page = BeautifulSoup(html, "lxml")
    for code in page.select("script, style, textarea, pre, code, .material-symbols-outlined"):
        code.decompose()
    shown = ("title", "placeholder", "aria-label", "alt", "data-confirm")
    attributes = (tag[name] for name in shown for tag in page.select(f"[{name}]"))
    return {" ".join(text.split()) for text in (*page.stripped_strings, *attributes)}


@pytest.mark.slow
def test_chinese_pages_hold_no_english(admin_client, entries, monkeypatch):
    walk.cut_off(monkeypatch)
    ours = {entry.msgid for entry in entries if entry.msgid[0].isupper() and CHINESE.search(entry.msgstr)} - VALUES
    english, seen = {}, 0
    for route in walk.routes(walk.make_samples()):
        if route.url.startswith("/admin/"):
            with walk.undone():
                response = admin_client.get(route.url, headers={"Accept-Language": "zh-CN"})
            if response.status_code == 200 and response["Content-Type"].startswith("text/html"):
                seen += 1
                english |= {
                    text: route.url for text in texts_of(response.text) if text in ours or SENTENCE.search(text)
                }

    assert seen > 50
    assert english == {}


def test_roles_and_permissions_are_named_in_chinese(admin_client):
    page = admin_client.get(f"/admin/auth/group/{Group.objects.first().pk}/change/", headers={"Accept-Language": "zh"})

    assert {"任务 | 任务 | 可查看", "任务 | 任务 | 可运行和停止任务"} <= texts_of(page.text)
    assert "只读" in texts_of(admin_client.get("/admin/auth/user/", headers={"Accept-Language": "zh"}).text)


@pytest.mark.parametrize(
    ("variables", "system", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "C", "zh-hans"),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": "en"}, "zh_CN.UTF-8", "en"),
        ({"LANG": "de_DE.UTF-8"}, "C", "en"),
        ({}, "Chinese (Simplified)_China.936", "zh-hans"),
        ({}, "C", "en"),
    ],
)
def test_commands_take_the_language_of_the_computer(variables, system, expected, monkeypatch):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setattr(cli.locale, "setlocale", lambda category: system)
    monkeypatch.setattr(sys, "argv", ["autocontrol"])

    assert cli.language() == expected


def test_commands_speak_chinese_to_people_and_the_same_as_ever_to_programs(site):
    in_english = site.json("settings", "list")
    site.env["LANGUAGE"] = "zh_CN"

    assert "用法" in site.command("--help").stdout
    assert "只输出 JSON" in site.command("job", "list", "--help").stdout
    assert site.command("job", "run", "nothing", check=False).stderr.startswith("错误：没有名为“nothing”的任务")
    assert json.loads(site.command("settings", "list", "--json").stdout) == in_english
