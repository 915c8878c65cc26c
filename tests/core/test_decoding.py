import pytest

from core import tables
from core.decoding import decode
from jobs.definition import document
from jobs.definition.faults import InvalidJob

SHORT = [
    *((text, "utf-8") for text in ("à", "é", "Müller", "早", "小明🌱", "да", "5 μs", "και", "ưu")),
    *((text, "gbk") for text in ("早", "张三", "王堃", "一号机", "刘玥", "鑫", "A组", "Jack和Rose", "Li喆", "陳麗雪")),
    *((text, "cp1252") for text in ("à", "café", "José", "5 €", "Müller André")),
    *((text, encoding) for text in ("à", "早", "a") for encoding in ("utf-16", "utf-8-sig")),
]


@pytest.mark.parametrize(("text", "encoding"), SHORT)
def test_every_reader_gets_a_short_file_right(text, encoding):
    (row,) = tables.read(f"id\n{text}\n".encode(encoding), [tables.Column("id")])

    assert decode(text.encode(encoding)) == row["id"] == text
    assert document.read(document.decode(f"name: {text}\n".encode(encoding))).data == {"name": text}


def test_a_picture_is_not_text_and_an_empty_file_is():
    assert (decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), decode(b"")) == (None, "")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("Müller", "Ágatha", "Größe", "Conceição", "GONÇALVES", "don’t")),
        *((text, "gbk") for text in ("谢伟", "图片", "VIP群")),
    ],
)
def test_a_file_that_would_be_garbled_is_refused_with_the_word_as_it_was_meant(text, encoding):
    cause = f"encoding is unclear: line 2 .*“{text}”"

    with pytest.raises(tables.BadTable, match=cause):
        tables.read(f"id\n{text}\n".encode(encoding), [tables.Column("id")])
    with pytest.raises(InvalidJob, match=cause):
        document.decode(f"key: a\nname: {text}\n".encode(encoding))
