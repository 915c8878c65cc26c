import subprocess
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from core.management.terminal import aligned


def test_columns_stay_straight_with_chinese_and_emoji():
    table = aligned([["name", "state"], ["一号手机", "online"], ["📱", "offline"]])

    assert table.splitlines() == ["name      state", "一号手机  online", "📱        offline"]


@given(st.lists(st.tuples(st.text(), st.just("end")), min_size=1))
def test_no_cell_can_add_a_line_or_a_control_character(rows):
    lines = aligned(rows).splitlines()

    assert len(lines) == len(rows)
    assert "Cc" not in {unicodedata.category(character) for line in lines for character in line}


def test_a_piped_secret_is_utf8_whatever_the_code_page_and_anything_else_is_refused(site):
    site.env["PYTHONIOENCODING"] = "cp1252"  # What a pipe gets on Windows.

    site.command("secret", "set", "pin", input="\ufeff密码 one\r\n")
    gbk = subprocess.run(
        [*site.program, "secret", "set", "pin"], env=site.env, input="密码 two".encode("gbk"), capture_output=True
    )

    assert b"is not UTF-8" in gbk.stderr
    assert site.python("from core.secrets import vault as secrets; print(secrets.reveal('pin'))") == "密码 one"
