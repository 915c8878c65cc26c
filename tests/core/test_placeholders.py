from hypothesis import given, settings
from hypothesis import strategies as st

from core import placeholders

TEXTS = st.lists(st.sampled_from(["$", "{", "}", "${", "a", "名", ".", "${a}", "\\1", " "]), max_size=12).map("".join)


@settings(derandomize=True, max_examples=100)
@given(TEXTS)
def test_escaped_text_and_a_value_both_come_out_as_they_were(text):
    escaped = text.replace("${", "$${")

    assert (placeholders.names(escaped), placeholders.fill(escaped, str.upper)) == (set(), text)
    assert placeholders.fill("<${a}>", lambda _name: text) == f"<{text}>"
