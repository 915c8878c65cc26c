from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import charts
from core.phrases import UserError
from monitor.analytics import growth
from monitor.ingest import dates, platforms

ZONE = ZoneInfo("Asia/Shanghai")
NOW = datetime(2026, 3, 10, 15, tzinfo=ZONE)
NOTE, USER = "6a" * 12, "5f" * 12


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("100", "150", "+50"),
        ("150", "1,000", "+850"),
        ("7", "7", "0"),
        ("1.2万", "1.3万", "None"),
        ("1.2万", "12480", "None"),
        ("9990", "1万", "None"),
        ("1.2万", "1.5万", "≈+3,000"),
        ("1.5万", "1.2万", "≈-3,000"),
        ("10+", "2243", "None"),
        ("2243", "1千+", "None"),
        ("10万+", "10万+", "None"),
        ("500", "10万+", "≈+99,500"),
        ("", "5", "None"),
    ],
)
def test_growth_is_what_two_readings_show(before, after, shown):
    assert str(growth.between(before, after)) == shown


@given(st.integers(0, 10**7), st.integers(0, 10**7), st.integers(0, 3), st.integers(0, 3))
def test_no_spelling_proves_more_growth_than_there_was(before, after, first, second):
    def spelled(count, way):
        return [str(count), f"{count / 10_000:.1f}万", f"{count // 1000 / 10}w", f"{count // 10_000}万+"][way]

    if change := growth.between(spelled(before, first), spelled(after, second)):
        assert min(0, after - before) <= change.certain <= max(0, after - before)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1772330400", "2026-03-01 10:00"),
        ("1772330400000", "2026-03-01 10:00"),
        ("1,772,330,400,000", "2026-03-01 10:00"),
        ("1772330400.0", "2026-03-01 10:00"),
        ("2026-03-01T02:00:00Z", "2026-03-01 10:00"),
        ("2026/3/1 10:00", "2026-03-01 10:00"),
        ("2021年3月13日 · 投稿了视频", "2021-03-13 00:00"),
        ("编辑于 12-30 上海", "2025-12-30 00:00"),
        ("昨天 21:30", "2026-03-09 21:30"),
        ("3 hours ago", "2026-03-10 12:00"),
    ],
)
def test_times_are_read_as_collectors_and_screens_write_them(text, expected):
    assert f"{dates.parse(text, NOW).astimezone(ZONE):%Y-%m-%d %H:%M}" == expected


@pytest.mark.parametrize("text", ["01/02/2026", "01-02-2026", "46000", "9" * 30, "2026-13-45", "soon"])
def test_an_unclear_time_is_refused(text):
    with pytest.raises(UserError, match="is no time"):
        dates.parse(text, NOW)


@pytest.mark.parametrize(
    ("platform", "mode", "line", "keys"),
    [
        ("xhs", "post", f"https://www.xiaohongshu.com/explore/{NOTE}?xsec_token=AB=", [NOTE]),
        (
            "xhs",
            "post",
            f"33 【好物】 😆 https://www.xiaohongshu.com/discovery/item/{NOTE}?source=webshare，复制",
            [NOTE],
        ),
        ("xhs", "post", "看看 http://xhslink.com/a/AbC，复制本条信息", ["xhslink.com/a/AbC"]),
        ("xhs", "post", "看看 http://xhslink.cn/o/AbC，复制", ["xhslink.cn/o/AbC"]),
        ("xhs", "post", f"https://www.rednote.com/discovery/item/{NOTE}?xsec_token=AB=", [NOTE]),
        ("xhs", "creator", f"rednote.com/user/profile/{USER}", [USER]),
        ("xhs", "creator", f"www.xiaohongshu.com/user/profile/{USER}", [USER]),
        ("xhs", "creator", f"{USER.upper()}， {NOTE}", [USER, NOTE]),
        (
            "dy",
            "post",
            "https://www.douyin.com/user/MS4wLjABAAAAx?modal_id=7600000000000001002",
            ["7600000000000001002"],
        ),
        ("dy", "creator", "https://www.douyin.com/user/MS4wLjABAAAA-x_y?from_tab_name=main", ["MS4wLjABAAAA-x_y"]),
        ("dy", "post", "7.99 复制打开抖音，看看 https://v.douyin.com/iAbC/ a@b.cd 01/02", ["v.douyin.com/iAbC"]),
        ("tube", "post", "https://www.example.com/watch?utm_source=x&v=1#top", ["example.com/watch?v=1"]),
        ("tube", "creator", "Corner Shop", ["Corner Shop"]),
    ],
)
def test_targets_are_normalised(platform, mode, line, keys):
    assert [found.key for found in platforms.references(line, platform, mode)] == keys


def test_a_link_keeps_its_token_and_nothing_else():
    link = f"https://www.xiaohongshu.com/explore/{NOTE}?xsec_token=A-B=&xsec_source=pc"

    assert platforms.references(f"{link}&share_id=9", "xhs", "post")[0].link == link


@pytest.mark.parametrize(
    ("platform", "mode", "line", "cause"),
    [
        ("xhs", "post", "https://www.douyin.com/video/7600000000000001002", "not a site of xhs"),
        ("xhs", "creator", f"https://www.xiaohongshu.com/explore/{NOTE}", "not a creator's page"),
        ("dy", "post", "7.6E+18", "no link or id"),
        ("tube", "post", "--option", "no link or id"),
    ],
)
def test_a_wrong_target_is_refused_with_the_cause(platform, mode, line, cause):
    with pytest.raises(UserError, match=cause):
        platforms.references(line, platform, mode)


@given(st.sampled_from(["", "http://", "https://v.douyin.com/", "2026-"]), st.text())
def test_no_text_crashes_a_parser(start, text):
    for parse in (lambda t: dates.parse(t, NOW), lambda t: platforms.references(t, "tube", "post")):
        try:
            parse(start + text)
        except UserError as problem:
            assert str(problem)


def test_an_unknown_reading_is_a_gap_in_the_line():
    line = charts.line([(0, 10), (1, 20), (2, None), (4, 30)])

    assert (line.path, line.low, line.high) == ("M0.0 100.0L25.0 50.0h0M100.0 0.0h0", 10, 30)
    assert charts.line([(0, None)]) is None
