import pytest

from core.decoding import decode_job, decode_table
from core.tabular import table_reader
from jobs.spec import document
from jobs.spec.errors import InvalidJob

SHORT = [
    *((text, "utf-8") for text in ("à", "é", "Müller", "早", "小明🌱", "да", "5 μs", "και", "ưu")),
    *((text, "gbk") for text in ("早", "张三", "王堃", "一号机", "刘玥", "鑫", "A组", "Jack和Rose")),
    *((text, encoding) for text in ("à", "早", "a") for encoding in ("utf-16", "utf-8-sig")),
]
WESTERN = ("à", "café", "José", "5 €", "Müller André", "Müller", "Ágatha", "Größe", "Conceição", "GONÇALVES", "don’t")


@pytest.mark.parametrize(("text", "encoding"), [*SHORT, *((text, "cp1252") for text in WESTERN)])
def test_a_short_table_is_read_right(text, encoding):
    (row,) = table_reader.read(f"id,name\n10001,{text}\n".encode(encoding), [table_reader.Column("id")])

    assert row["name"] == text


@pytest.mark.parametrize(("text", "encoding"), [*SHORT, ("Li喆", "gbk"), ("陳麗雪", "gbk")])
def test_a_short_job_is_read_right(text, encoding):
    assert document.read(document.decode(f"name: {text}\n".encode(encoding))).data == {"name": text}


def test_a_chinese_heading_above_many_latin_names_is_read_right():
    text = "账号,姓名\n" + "".join(f"user{number},Ann Lee\n" for number in range(200))

    assert decode_table(text.encode("gbk")) == text


def test_a_western_job_is_refused_with_the_cure():
    with pytest.raises(InvalidJob, match="Save it as UTF-8"):
        document.decode("name: café\n".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_that_comes_only_after_many_rows_is_read_right(encoding):
    text = "id,name\n" + "10001,\n" * 50_000 + "10002,张三\n10003,李四\n10004,王小明\n"

    assert decode_table(text.encode(encoding))[-40:] == text[-40:]


@pytest.mark.parametrize("decode", [decode_table, decode_job])
def test_a_picture_is_not_text_and_an_empty_file_is(decode):
    assert (decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), decode(b"")) == (None, "")
