from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import counts
from core.counts import Count, Kind


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("0", Count(0)),
        ("1,234", Count(1234)),
        ("1.234.567", Count(1234567)),
        ("12\u00a0345 views", Count(12345)),
        ("１２３", Count(123)),
        ("5 members", Count(5)),
        ("1.2万", Count(12000, Kind.ROUNDED, 1000)),
        ("5.3w", Count(53000, Kind.ROUNDED, 1000)),
        ("粉丝 5.3W", Count(53000, Kind.ROUNDED, 1000)),
        ("1.5万观看", Count(15000, Kind.ROUNDED, 1000)),
        ("3.4k", Count(3400, Kind.ROUNDED, 100)),
        ("3,4 K", Count(3400, Kind.ROUNDED, 100)),
        ("1.15亿", Count(115_000_000, Kind.ROUNDED, 1_000_000)),
        ("10万+", Count(100_000, Kind.FLOOR, 10_000)),
        ("999+", Count(999, Kind.FLOOR)),
    ],
)
def test_a_count_is_read_with_how_far_it_can_be_trusted(text, count):
    assert counts.parse(text) == count


@pytest.mark.parametrize("text", ["", "赞", "-1", "1.5", "3 of 10", "2026-01-02", "9" * 30])
def test_what_is_not_one_count_is_none_and_never_zero(text):
    assert counts.parse(text) is None


def test_numbers_keep_their_sign_and_fraction():
    assert counts.numbers("余额-12.50, was .5 on 3-4") == [Decimal("-12.5"), Decimal("0.5"), 3, 4]


@given(st.integers(0, 10**15))
def test_a_whole_number_reads_back_with_or_without_separators(value):
    assert counts.parse(str(value)) == counts.parse(f"{value:,} likes") == Count(value)


@given(st.text("0123456789.,+- 万kw", max_size=30))
def test_no_text_raises_or_gives_a_negative_count(text):
    count = counts.parse(text)
    assert count is None or count.value >= 0
