import os
import random
import threading
import zipfile
from datetime import timedelta

import pytest
from django.core.exceptions import SuspiciousFileOperation
from django.core.files.base import ContentFile
from django.db import connection

from core import clock
from core.db import file_storage
from core.models import FileChunk, StoredFile

pytestmark = pytest.mark.database

files = file_storage.DatabaseStorage()


def test_a_large_file_is_read_back_from_any_position_a_chunk_at_a_time(db, django_assert_num_queries):
    content = random.Random(1).randbytes(file_storage.CHUNK_BYTES * 2 + 5)

    with files.open(files.save("apps/演示.apk", ContentFile(content))) as file:
        with django_assert_num_queries(1):
            file.seek(-3, os.SEEK_END)
            assert file.read() == content[-3:]
        assert b"".join(file.chunks()) == content
    assert files.size("apps/演示.apk") == len(content)


def test_a_stored_archive_opens_in_place(db, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inside", "text")
    with (tmp_path / "a.zip").open("rb") as source:
        files.save("a.zip", source)

    assert zipfile.ZipFile(files.open("a.zip")).read("inside") == b"text"


def test_folders_are_listed_and_emptied_as_on_a_disk(db):
    for name in ("runs/1/a.jpg", "runs/1/b.xml", "runs/top", "runs-old/c", "Runs/d"):
        files.save(name, ContentFile(b""))

    assert files.listdir("runs") == (["1"], ["top"])
    assert files.exists("runs/1/")
    for name in ("runs/1/a.jpg", "runs/1/b.xml", "runs/1", "nothing"):
        files.delete(name)
    assert not files.exists("runs/1")
    with pytest.raises(FileNotFoundError):
        files.open("runs/1/a.jpg")
    with pytest.raises(SuspiciousFileOperation):
        files.save("../outside", ContentFile(b""))


def test_a_second_file_of_one_name_does_not_overwrite_the_first(db):
    names = [files.save("a.txt", ContentFile(text)) for text in ("一", "二")]

    assert [files.open(name, "r").read() for name in names] == ["一", "二"]


def test_a_save_that_breaks_off_shows_no_file_and_is_purged(db):
    class Breaking(ContentFile):
        def chunks(self, chunk_size=None):
            yield bytes(file_storage.CHUNK_BYTES)
            raise OSError("The upload broke off")

    with pytest.raises(OSError):
        files.save("half", Breaking(b""))
    assert not files.exists("half")

    StoredFile.objects.update(saved_at=clock.now() - timedelta(days=2))
    file_storage.purge_unfinished()
    assert not FileChunk.objects.exists()


def test_a_phones_thread_is_left_holding_no_connection(transactional_db):
    held = []
    thread = threading.Thread(target=lambda: held.extend([files.save("a", ContentFile(b"1")), connection.connection]))
    thread.start()
    thread.join()

    assert held == ["a", None]


def test_a_file_can_be_opened_again_after_it_was_closed(db):
    with files.open(files.save("a.txt", ContentFile("早".encode()))) as file:
        assert file.read() == "早".encode()

    with file.open("r"):
        assert file.read() == "早"
