"""Which account a row of an app's list is taken to stand for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.runner.account_rows import match_rows

KNOWN = {"10001": "Ann", "100011": "", "13800010002": "陈晨", "13800020002": "", "13900010003": ""}


@pytest.mark.parametrize(
    ("label", "account"),
    [
        ("10001", "10001"),
        ("１０００１", "10001"),
        ("ID: 10001 · 120 pts", "10001"),
        ("用户100011", "100011"),
        ("Ann", "10001"),
        ("✓ 陈晨（当前）", "13800010002"),
        ("139 **** 0003", "13900010003"),
        ("10009", "10009"),
        ("138****0002", None),
        ("Ann Lee", None),
        ("Bo · 54321 pts", None),
        ("Add account", None),
        ("", None),
    ],
)
def test_a_row_is_matched_only_if_one_account_fits(label, account):
    assert match_rows([label], KNOWN, {}).get(label) == account


def test_a_label_that_led_to_an_account_is_known_again_when_its_decoration_changes():
    assert match_rows(["Bo · 125 pts"], {}, {"7": "Bo · 120 pts"}) == {"Bo · 125 pts": "7"}


@given(st.lists(st.text("Ann 10*()·", max_size=9) | st.sampled_from([*KNOWN, "Ann (10001)"]), max_size=8))
def test_no_two_rows_get_the_same_account(labels):
    accounts = list(match_rows(labels, KNOWN, {"7": "n (1)"}).values())

    assert len(accounts) == len(set(accounts))
