import hashlib
import json
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from hypothesis import given
from hypothesis import strategies as st

from core import clock
from core.phrases import UserError
from core.preferences import PRIVATE_NETWORKS
from library import notifications, preferences
from library.feeds import formats, polling
from library.models import Asset, Feed, MediaSet, Release
from library.packages import assets
from notify.inbox import settle
from simulator import apks
from tests.library.kit import open_items, picture
from tests.support.web import web_server

pytestmark = pytest.mark.database

TOKEN = "feed-token-1234567890"


@pytest.fixture
def web(db):
    PRIVATE_NETWORKS.set(["127.0.0.1/32"])
    with web_server() as server:
        yield server


def release(web, version, content=None, **fields):
    content = content or apks.build(version)
    web.pages[f"/{version}.apk"] = (200, {"ETag": '"a"'}, content)
    link, digest = f"{web.url}/{version}.apk", f"sha256:{hashlib.sha256(content).hexdigest()}"
    file = {"id": version, "name": f"demo-{version}.apk", "browser_download_url": link, "digest": digest, **fields}
    notes = {"id": 1000 + version, "name": "notes.txt", "browser_download_url": f"{web.url}/notes.txt"}
    return {"tag_name": f"v{version}", "published_at": f"2026-01-{version:02}T00:00:00Z", "assets": [file, notes]}


def publish(web, *releases, path="/feed", **headers):
    web.pages[path] = (200, headers, json.dumps(releases).encode())


def check(web, **fields):
    """Lets the time come for the one feed."""
    feed = Feed.objects.first() or Feed.objects.create(**{"name": "Demo", "address": f"{web.url}/feed", **fields})
    Feed.objects.update(due_at=None, quiet_until=None)
    polling.check_due()
    feed.refresh_from_db()
    return feed


def versions():
    return sorted(Asset.objects.usable().values_list("version_code", flat=True))


def paths(web):
    return [path for path, _headers in web.requests]


def test_only_the_newest_release_is_downloaded_and_only_once(web):
    publish(web, release(web, 4) | {"prerelease": True}, release(web, 2), release(web, 3), ETag='"one"')
    feed = check(web)
    check(web)
    web.pages["/feed"] = (304, {}, b"")
    check(web)
    polling.check_due()

    assert (versions(), feed.app.package, Release.objects.count()) == ([3], "com.example.demo", 2)
    assert paths(web) == ["/feed", "/3.apk", "/feed", "/feed"]
    assert web.requests[-1][1]["If-None-Match"] == '"one"'


def rss(web, *entries):
    """Publishes entries of (title, version code, day or None)."""
    items = ""
    for title, code, day in entries:
        web.pages[f"/file{code}.apk"] = (200, {}, apks.build(code))
        date = f"<pubDate>2026-01-{day:02}</pubDate>" if day else ""
        items += f'<item><title>{title}</title>{date}<enclosure url="/file{code}.apk"/></item>'
    web.pages["/feed"] = (200, {}, f"<rss>{items}</rss>".encode())


@pytest.mark.parametrize(
    ("entries", "fetched"),
    [
        ([("1.9", 19, None), ("1.10-rc1", 20, None), ("1.10", 21, None)], [21]),
        ([("Build 3", 3, None), ("Build 2", 2, None)], [3]),
        ([("Demo 1.9.1", 19, 3), ("Demo 2.0", 20, 2), ("Demo 1.9", 18, 1)], [20]),
        ([("Spring", 1, None), ("Summer", 2, None), ("Autumn", 3, None)], [1, 3]),
        ([("3.0", 30, 2), ("2025.12", 20, 1)], [30]),
        ([("1.0", 3, 3), ("1.0", 2, 2)], [3]),
        ([("2.0 x86_64", 4002, 3), ("2.0 arm64-v8a", 2002, 2), ("1.0 arm64-v8a", 2001, 1)], [2002, 4002]),
    ],
)
def test_the_highest_version_is_fetched_whatever_the_order_and_the_dates(web, entries, fetched):
    rss(web, *entries)

    check(web, kind="rss")

    assert versions() == fetched


def test_a_backport_that_is_published_last_does_not_win(web):
    publish(web, release(web, 2) | {"published_at": "2026-02-01T00:00:00Z"}, release(web, 3))

    check(web)

    assert versions() == [3]


@pytest.mark.parametrize("lose", [lambda asset: asset.delete(), lambda asset: default_storage.delete(asset.stored_as)])
def test_check_now_fetches_a_deleted_or_lost_file_again(web, lose):
    publish(web, release(web, 3), release(web, 2))
    feed = check(web)
    lose(Asset.objects.get())
    check(web)
    assert paths(web).count("/3.apk") == 1

    polling.check_soon(feed)
    check(web)

    assert (versions(), assets.is_stored(Asset.objects.get())) == ([3], True)


def test_files_of_one_entry_may_share_a_name_and_its_picture_is_no_app(web):
    files = '<m:content url="/a/app.apk"/><m:content url="/b/app.apk"/><m:content url="/cover" medium="image"/>'
    body = f'<rss xmlns:m="http://search.yahoo.com/mrss/"><item><guid>1</guid>{files}</item></rss>'.encode()
    web.pages |= {"/feed": (200, {}, body), "/a/app.apk": (200, {}, apks.build(2))}
    web.pages["/b/app.apk"] = (200, {}, apks.build(3))

    assert (str(check(web, kind="rss").problem), versions(), Release.objects.count()) == ("", [2, 3], 2)


def test_pages_are_followed_until_one_has_a_file(web):
    publish(web, {"tag_name": "docs", "assets": []}, Link=f'<{web.url}/2>; rel="next"')
    publish(web, release(web, 2), path="/2", Link=f'<{web.url}/3>; rel="next"')

    check(web)

    assert paths(web) == ["/feed", "/2", "/2.apk"]


@pytest.mark.parametrize(
    "text",
    [
        '<rss><channel><item><title>封面</title><enclosure url="/a.png"/></item><item><enclosure url="b.png"/></item>'
        "</channel></rss>",
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>1</id><title>封面</title><link href="/page"/>'
        '<link rel="enclosure" href="/a.png"/><link rel="enclosure" href="b.png"/></entry></feed>',
        '<rss xmlns:media="http://search.yahoo.com/mrss/"><item><title>封面</title><media:content url="/a.png"/>'
        '<media:group><media:content url="small.png"/><media:content url="b.png" isDefault="true"/></media:group>'
        "</item></rss>",
    ],
)
def test_rss_and_atom_fill_a_media_set(web, text):
    body = f'\n<?xml version="1.0" encoding="GBK"?>{text}'.encode("gbk")
    web.pages |= {"/feed": (200, {}, body), "/a.png": (200, {}, picture()), "/b.png": (200, {}, picture("blue"))}

    feed = check(web, kind="rss", media_set=MediaSet.objects.create(name="covers"))

    assert sorted(map(str, feed.media_set.assets.all())) == ["a.png", "b.png"]
    assert feed.releases.filter(title="封面").exists()


@pytest.mark.parametrize("tagged", [True, False])
def test_a_direct_address_is_followed_as_its_file_changes(web, tagged):
    for version in (2, 2, 3):
        web.pages["/feed"] = (200, {"ETag": f'"{version}"' if tagged else None}, apks.build(version))
        check(web, kind="direct")

    assert (versions(), Release.objects.count()) == ([2, 3], 2 if tagged else 1)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_download_that_was_cut_resumes(web, honours_ranges):
    whole = apks.build(padding=50_000)
    publish(web, release(web, 2, whole))
    web.pages["/2.apk"] = (200, {"Content-Length": len(whole), "ETag": '"a"'}, whole[:20_000])
    assert (check(web).failures, versions()) == (1, [])

    rest = (206, {"Content-Range": f"bytes 20000-{len(whole) - 1}/{len(whole)}"}, whole[20_000:])
    web.pages["/2.apk"] = rest if honours_ranges else (200, {}, whole)

    assert (check(web).failures, versions()) == (0, [2])
    assert [web.requests[-1][1][name] for name in ("Range", "If-Range")] == ["bytes=20000-", '"a"']


@pytest.mark.parametrize(
    ("content", "fields", "words"),
    [
        (None, {"digest": "sha256:" + "0" * 64}, "SHA-256"),
        (b"<html>", {}, "not an APK"),
        (bytes(2**20 + 1), {}, "is over"),
        (None, {"browser_download_url": "file:///demo.apk"}, "http or https"),
    ],
    ids=["hash", "type", "size", "scheme"],
)
def test_a_bad_download_is_refused_and_leaves_nothing(web, tmp_path, content, fields, words):
    preferences.LARGEST_MB.set(1)
    publish(web, release(web, 2, content, **fields))

    assert words in str(check(web).problem)
    assert (Asset.objects.count(), list((tmp_path / "downloads").iterdir())) == (0, [])


def test_a_feed_cannot_steer_a_download_to_a_private_address(web):
    try:
        with web_server("127.0.0.2") as private:
            publish(web, release(web, 2))
            web.pages["/2.apk"] = (302, {"Location": f"{private.url}/2.apk"}, b"")

            assert "private address" in str(check(web).problem)
            assert private.requests == []
    except OSError:
        pytest.skip("This system has only one loopback address")


@pytest.mark.parametrize("by_redirect", [True, False])
def test_the_token_goes_to_the_feeds_own_host_only(web, by_redirect):
    with web_server() as other:
        other.pages["/2.apk"] = (200, {}, apks.build(2))
        publish(web, release(web, 2, **({} if by_redirect else {"url": f"{other.url}/2.apk"})))
        web.pages["/2.apk"] = (302, {"Location": f"{other.url}/2.apk"}, b"")

        check(web, token=TOKEN)

        assert versions() == [2]
        assert web.requests[0][1]["Authorization"] == f"Bearer {TOKEN}"
        assert TOKEN not in str([(path, dict(headers)) for path, headers in other.requests])


def test_a_key_in_an_address_is_not_stored_in_the_clear(web):
    item = f'<rss><item><enclosure url="/{TOKEN}?passkey={TOKEN}"/></item></rss>'.encode()
    web.pages |= {f"/feed?passkey={TOKEN}": (200, {}, item), f"/{TOKEN}?passkey={TOKEN}": (200, {}, apks.build(2))}

    feed = check(web, kind="rss", address=f"{web.url}/feed?passkey={{token}}", token=TOKEN)

    assert versions() == [2]
    assert TOKEN not in str([*Release.objects.values(), *Feed.objects.values(), *Asset.objects.values()])
    feed.clean()
    with pytest.raises(ValidationError, match="under Token"):
        Feed(address=f"{web.url}/feed?passkey={TOKEN}").clean()


def test_a_stored_token_does_not_move_to_another_host_with_an_edit(web, admin_client):
    feed = Feed.objects.create(name="Demo", address="https://github.com/a/b", token=TOKEN)
    form = {
        "name": "Demo",
        "kind": "github",
        "every_minutes": 60,
        "releases-TOTAL_FORMS": 0,
        "releases-INITIAL_FORMS": 0,
    }

    def is_saved(**fields):
        return admin_client.post(feed.get_absolute_url(), form | fields).status_code == 302

    assert is_saved(address="https://github.com/a/c")
    assert not is_saved(address=web.url)
    assert is_saved(address=web.url, token="another")


def test_one_link_that_keeps_failing_does_not_keep_the_other_files_out(web):
    body = b'<rss><item><enclosure url="/good.png"/></item><item><enclosure url="/bad.png"/></item></rss>'
    web.pages |= {"/feed": (200, {}, body), "/good.png": (200, {}, picture()), "/bad.png": (403, {}, b"")}
    check(web, kind="rss", media_set=MediaSet.objects.create(name="covers"))

    feed = check(web)

    assert (list(map(str, feed.media_set.assets.all())), "403" in str(feed.problem)) == (["good.png"], True)


def test_a_changed_package_stops_at_the_inbox(web):
    publish(web, release(web, 2))
    check(web)
    publish(web, release(web, 3, apks.build(3, "com.example.other")))

    assert (check(web).app.package, versions()) == ("com.example.demo", [2])

    settle(*open_items(notifications.HELD), "accept")
    assert (Feed.objects.get().app.package, versions()) == ("com.example.other", [2, 3])


@pytest.mark.parametrize(("page", "words"), [((503, {}, b""), "503"), ((200, {}, b"<html>"), "not a list")])
def test_a_feed_that_keeps_failing_is_rested_and_reported_until_it_is_back(web, admin_client, page, words):
    web.pages["/feed"] = page
    for _try in range(polling.BREAKER_FAILURES):
        feed = check(web)

    assert words in str(open_items(notifications.FEED_DOWN)[0].text)
    assert words in admin_client.get(feed.get_absolute_url()).text
    assert feed.due_at > clock.now() + timedelta(minutes=50)
    publish(web, release(web, 2))
    assert (str(check(web).problem), open_items(notifications.FEED_DOWN)) == ("", [])


def test_a_rest_that_the_server_asks_for_is_kept_even_when_a_person_asks(web):
    web.pages["/feed"] = (429, {"Retry-After": "3600"}, b"")
    feed = check(web)

    polling.check_soon(feed)
    polling.check_due()

    assert (paths(web), feed.failures) == (["/feed"], 0)
    assert "60 min" in str(feed.problem)


def test_a_repositorys_page_stands_for_its_releases():
    pages = ["https://github.com/a/b.c", "https://github.com/a/b.c.git", "https://github.com/a/b.c/releases/latest"]

    assert set(map(formats.github_address, pages)) == {"https://api.github.com/repos/a/b.c/releases"}


@given(st.text('<>/"&;[]:%# \nahtp.1', max_size=30), st.text(max_size=30))
def test_a_malformed_feed_is_read_or_refused_and_never_crashes(address, date):
    body = f'<rss><item><pubDate>{date}</pubDate><enclosure url="{address}"/></item></rss>'.encode()

    with suppress(UserError):
        assert all(offer.published.tzinfo for offer in formats.rss(body, "https://example.com/")[0])
