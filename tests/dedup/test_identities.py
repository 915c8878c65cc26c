import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedup.identities import MAX_LENGTH, Unreadable, first_part, normalise

PART = st.text("a| \\\ne\u0301", max_size=6).filter(str.strip) | st.text(
    st.characters(categories="LNS"), min_size=1, max_size=8
)
PARTS = st.lists(PART, min_size=2, max_size=3)


@given(PART)
def test_spaces_around_it_and_the_way_accents_are_stored_do_not_matter(text):
    identity = normalise(text)

    assert normalise(identity) == normalise(f"\u3000{unicodedata.normalize('NFD', text)}\xa0\n") == identity


def test_case_width_and_leading_zeros_matter():
    assert len({normalise(text) for text in ["a", "A", "Ａ", "7", "007"]}) == 5


@given(PARTS, st.data())
def test_two_lists_are_one_identity_only_if_their_parts_are_the_same(parts, data):
    pieces = " | ".join(parts).split(" | ")
    cut = data.draw(st.integers(1, len(pieces) - 1))
    other = [" | ".join(pieces[:cut]).strip() or "a", " | ".join(pieces[cut:]).strip() or "a"]

    assert (normalise(*parts) == normalise(*other)) == ([*map(normalise, parts)] == [*map(normalise, other)])


@given(PARTS)
def test_the_account_can_be_had_back_from_a_list(parts):
    assert first_part(normalise(*parts)) == normalise(parts[0])


@pytest.mark.parametrize(
    "parts",
    [
        [],
        [""],
        [" \u3000\n"],
        ["\u200b"],
        ["\ufeff \u200e"],
        ["\0"],
        ["a\ud83d"],
        ["a", ""],
        ["x" * 201],
        ["x" * 99] * 2,
    ],
    ids=ascii,
)
def test_what_is_blank_broken_or_too_long_never_becomes_a_key(parts):
    with pytest.raises(Unreadable):
        normalise(*parts)


def test_the_limit_counts_characters():
    assert normalise("😀" * MAX_LENGTH) == "😀" * MAX_LENGTH
