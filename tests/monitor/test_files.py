import csv
import io
import json
import math
from datetime import UTC, datetime

import pytest
from openpyxl import Workbook

from monitor.models import Post, Snapshot
from monitor.sources import files
from tests.monitor.conftest import SAMPLES, add_task, needs_samples, read, write_lines

pytestmark = [pytest.mark.django_db, pytest.mark.database]

NOTE = {
    "note_id": "6a01",
    "title": '咖啡, "慢"\n二',
    "time": 1787104800000,
    "liked_count": "1.2万",
    "share_count": None,
}
NOTE |= {"creator_hash": "a2f3", "nickname": "示*", "last_modify_ts": 1787191200137}
VIDEO = {
    "aweme_id": "7600000000000001002",
    "create_time": 1787104800,
    "liked_count": "87",
    "last_modify_ts": 1787191200001,
}


def content(task):
    posts = task.posts.order_by("key").values()
    snapshots = Snapshot.objects.filter(post__task=task).order_by("post__key", "observed_at").values()
    tables = [posts, snapshots, task.comments.order_by("key").values()]
    return [[{k: v for k, v in row.items() if k != "id" and not k.endswith("_id")} for row in rows] for rows in tables]


def content_of(platform, *paths):
    task = add_task(platform)
    run = read(task, *paths)
    assert run.status == "success", run.reason
    return content(task)


def as_csv(path, *records, encoding="utf-8-sig", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([records[0], *(record.values() for record in records)])
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def as_workbook(path, *sheets):
    book = Workbook()
    for records in sheets:
        sheet = book.create_sheet()
        for row in [records[0], *(record.values() for record in records)]:
            sheet.append(list(row))
    book.save(path)
    return path


@needs_samples
@pytest.mark.parametrize(
    ("folder", "platform", "posts", "snapshots", "comments", "profiles"),
    [
        ("current/xhs", "xhs", 5, 6, 3, 0),
        ("current/douyin", "dy", 3, 3, 2, 0),
        ("legacy/xhs", "xhs", 5, 6, 3, 2),
        ("legacy/douyin", "dy", 3, 3, 2, 2),
    ],
)
def test_every_sample_ingests(folder, platform, posts, snapshots, comments, profiles):
    task = add_task(platform)

    run = read(task, SAMPLES / "mediacrawler" / folder)

    assert (run.status, run.new_posts, run.new_comments) == ("success", posts, comments)
    assert (Snapshot.objects.count(), task.creator_snapshots.count()) == (snapshots, profiles)
    assert task.creators.count() == 3
    assert sum(creator.snapshots.count() for creator in task.creators.all()) == profiles
    assert task.comments.exclude(parent_key="").get().parent_key == task.comments.order_by("key")[0].key
    assert {moment.year for moment in task.posts.values_list("published_at", flat=True)} == {2026}


@needs_samples
@pytest.mark.parametrize(("platform", "folder"), [("xhs", "xhs"), ("dy", "douyin")])
def test_the_samples_give_the_same_in_each_format(platform, folder):
    root = SAMPLES / "mediacrawler/current" / folder
    expected = content_of(platform, root / "jsonl")

    assert content_of(platform, *root.glob("*.xlsx")) == expected
    assert content_of(platform, root / "json")[:2] == content_of(platform, root / "csv")[:2] == expected[:2]


@needs_samples
def test_the_samples_have_the_right_values_and_both_shapes_name_the_same_creators():
    xhs, douyin = add_task("xhs"), add_task("dy")
    read(xhs, SAMPLES / "mediacrawler/current"), read(douyin, SAMPLES / "mediacrawler/current")
    read(xhs, SAMPLES / "mediacrawler/legacy"), read(douyin, SAMPLES / "mediacrawler/legacy")

    assert list(xhs.posts.order_by("key").values_list("liked", flat=True)) == [2310, 12_000, 100_000, None, 1000]
    assert list(douyin.posts.order_by("key").values_list("key", "liked", "commented")) == [
        ("7600000000000001002", 123456, 932),
        ("7600000000000002003", 87, 0),
        ("7600000000000003004", None, None),
    ]
    published = {task.posts.order_by("key")[0].published_at for task in (xhs, douyin)}
    assert published == {datetime(2026, 8, 19, 2, tzinfo=UTC)}
    assert xhs.creators.count() == douyin.creators.count() == 3


def test_a_file_gives_the_same_however_it_was_saved(tmp_path):
    array = tmp_path / "a.json"
    array.write_text(json.dumps([NOTE], indent=4, ensure_ascii=False), encoding="utf-16")
    shouted = {name.upper(): value for name, value in NOTE.items()}
    saved = [
        array,
        as_csv(tmp_path / "b.csv", NOTE),
        as_csv(tmp_path / "c.csv", shouted, delimiter=";"),
        as_csv(tmp_path / "d.txt", NOTE, encoding="utf-16", delimiter="\t"),
        as_workbook(tmp_path / "e.xlsx", [{"Notes": "mine"}], [NOTE]),
    ]

    expected = content_of("xhs", write_lines(tmp_path / "a.jsonl", NOTE))

    assert expected[0][0]["published_at"] == datetime(2026, 8, 19, 2, tzinfo=UTC)
    assert [content_of("xhs", path) for path in saved] == [expected] * len(saved)


def test_broken_lines_are_skipped_and_reported_by_number(task, tmp_path):
    lines = [
        '{"note_id": "cut',
        NOTE,
        "",
        "[1]",
        {"note_id": ""},
        "[" * 100_000,
        "x" * 3_000_000,
        NOTE | {"note_id": "b"},
    ]

    run = read(task, write_lines(tmp_path / "f.jsonl", *lines))

    assert (run.status, run.new_posts) == ("partial", 2)
    assert [str(fault).split()[1] for fault in run.faults] == ["1", "4", "5", "6", "7"]


def test_an_array_that_breaks_off_keeps_the_records_before(task, tmp_path):
    run = read(task, write_lines(tmp_path / "f.json", json.dumps([NOTE | {"desc": "\ud83d"}, NOTE])[:-9]))

    assert (run.status, run.new_posts) == ("partial", 1)
    assert "Record 2 of f.json" in str(run.reason)


def test_one_file_of_the_wrong_platform_refuses_all(task, tmp_path):
    run = read(task, write_lines(tmp_path / "a.jsonl", NOTE), write_lines(tmp_path / "b.jsonl", VIDEO))

    assert (run.status, str(run.reason)) == ("failed", "b.jsonl was refused: It is from dy, and the task watches xhs.")
    assert not Post.objects.exists()
    assert read(task, tmp_path).status == "success", "In a folder, the other platform's files are passed over."


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0", "neither text nor"),
        ("a.csv", b"name,phone\nA,1\n", "No header"),
        ("a.json", b'[{"name": "A"}]', "no post, comment or profile"),
        ("a.xlsx", b"PK\x03\x04cut", "can't be opened"),
    ],
)
def test_a_file_of_the_wrong_kind_is_refused_with_the_cause(task, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)

    run = read(task, tmp_path / name)

    assert run.status == "failed"
    assert cause in str(run.reason)


@pytest.mark.parametrize(
    ("save", "name", "rounded"),
    [
        (as_csv, "a.csv", "7.6E+18"),
        (as_csv, "a.csv", "7600000000000000000"),
        (lambda path, *records: as_workbook(path, records), "a.xlsx", 7.600000000000002e18),
        (write_lines, "a.jsonl", 7.600000000000002e18),
    ],
)
def test_a_rounded_id_is_reported_and_not_stored(tmp_path, save, name, rounded):
    task = add_task("dy")

    run = read(task, save(tmp_path / name, VIDEO, VIDEO | {"aweme_id": rounded}))

    assert (run.status, task.posts.get().key) == ("partial", VIDEO["aweme_id"])
    assert "lost digits" in str(run.reason)


def test_a_row_of_totals_is_no_post(task, tmp_path):
    run = read(task, as_csv(tmp_path / "a.csv", NOTE, dict.fromkeys(NOTE, "") | {"note_id": "合计", "liked_count": 9}))

    assert (run.status, task.posts.get().key) == ("partial", "6a01")


def test_a_true_id_that_ends_in_zeros_is_vouched_for_by_its_link(tmp_path):
    video = VIDEO | {"aweme_id": "7600000000000010000", "aweme_url": "https://example.com/7600000000000010000"}

    assert len(content_of("dy", as_csv(tmp_path / "a.csv", video))[0]) == 1


def test_times_that_a_spreadsheet_rounded_are_reported_once_and_the_counts_kept(task, tmp_path):
    note = NOTE | {"time": "1.7871E+12", "last_modify_ts": "1.78719E+12"}

    run = read(task, as_csv(tmp_path / "a.csv", note, note | {"note_id": "b"}))

    assert (run.status, run.fault_count) == ("partial", 1)
    assert list(task.posts.values_list("liked", "published_at")) == [(12_000, None)] * 2


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_read_through_a_window_shorter_than_itself(tmp_path, monkeypatch, indent):
    monkeypatch.setattr(files, "LONGEST_LINE", 120)
    records = [{"post_id": f"p{number}", "title": "早]," * (number % 9), "other": math.nan} for number in range(60)]
    (path := tmp_path / "a.json").write_text(json.dumps(records, indent=indent, ensure_ascii=False), encoding="utf-8")

    run = read(task := add_task(), path)

    assert run.status == "success"
    assert dict(task.posts.values_list("key", "title")) == {each["post_id"]: each["title"] for each in records}


@pytest.mark.parametrize("rest", [', {"a": ' + "[" * 10**6, ', {"a": "' + "x" * 3 * 2**20 + '"}]', "", "[]"], ids=len)
def test_a_json_array_is_read_up_to_a_record_that_is_too_deep_too_long_or_cut_off(tmp_path, rest):
    (path := tmp_path / "a.json").write_text('[{"post_id": "a"}' + rest)

    run = read(add_task(), path)

    assert (run.status, run.posts) == ("partial", 1)
    assert "Record 2 of a.json" in str(run.faults[0])
