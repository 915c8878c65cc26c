"""An import holds the write lock only to write, and is still all or nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from accounts.sheets.resource import SheetResource
from core.db import bulk, executor
from devices import pool
from devices.models import Device
from devices.resources import PhoneResource
from jobs.models import Sheet, SheetRow
from jobs.sheets import sheet_editing

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.database]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)


def put(text, **options):
    return sheet_editing.put_table(sheet_editing.list_called("Posts"), text, **options)


def stored():
    sheet = Sheet.objects.work_list("Posts")
    return sheet.columns, [(row.key, row.values) for row in sheet.current_rows()]


def meanwhile(monkeypatch, module, name, work):
    """Do `work` on another connection just after the first call of a function. It fails if a lock is held."""
    function, undone = getattr(module, name), [work]

    def apart():
        with closing(connection):
            undone.pop()()

    def interrupted(*args, **kwargs):
        result = function(*args, **kwargs)
        if undone:
            with ThreadPoolExecutor(1) as other:
                other.submit(apart).result()
        return result

    monkeypatch.setattr(module, name, interrupted)


def test_rows_are_added_changed_and_removed_in_their_order():
    put("item,city,old\na,北京,1\n007,Bonn,\nc,Cork,")

    changes = put("item,city\n007,'%s'\nz,Zug\nd,\nc,Cork", replace=True)

    assert changes.counts == {"added": 2, "updated": 1, "removed": 1, "unchanged": 1}
    rows = [("007", {"city": "'%s'"}), ("c", {"city": "Cork"}), ("z", {"city": "Zug"}), ("d", {})]
    assert stored() == (["city"], rows)
    removed = SheetRow.objects.get(key="a")
    assert (removed.present, removed.values) == (None, {"city": "北京", "old": "1"})
    assert removed.removed_at > removed.added_at


@pytest.mark.parametrize("tries", [1, 3])
def test_a_change_made_while_an_import_compares_is_not_lost(monkeypatch, tries):
    monkeypatch.setattr(executor, "TRIES_WITHOUT_LOCK", tries)
    put("item,city\na,Ayr")
    meanwhile(monkeypatch, SheetResource, "compare", lambda: put("item,desk\na,1\nb,2"))

    changes = put("item,city\na,Aix\nb,Bonn\nc,Cork")

    assert changes.counts == {"added": 1, "updated": 2, "removed": 0, "unchanged": 0}
    rows = [("a", {"city": "Aix", "desk": "1"}), ("b", {"city": "Bonn", "desk": "2"}), ("c", {"city": "Cork"})]
    assert stored() == (["city", "desk"], rows)


def test_an_import_that_fails_while_it_writes_changes_nothing(monkeypatch):
    put("item,city\na,Ayr")
    before = stored()

    with monkeypatch.context() as patch:
        patch.setattr("core.access.audit.record", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            put("item\nb\nc\nd", replace=True)

    assert stored() == before
    assert put("item\nb\nc\nd").counts["added"] == 3


def test_a_phone_edited_while_an_import_compares_keeps_the_edit(monkeypatch):
    PhoneResource().import_file(b"name,address\none,S1\ntwo,S2")
    meanwhile(
        monkeypatch,
        PhoneResource,
        "import_instance",
        lambda: pool.edit(Device.objects.get(name="one"), values={"desk": "7"}),
    )

    PhoneResource().import_file(b"name,address,phone.city\none,S9,Ayr\nthree,S3,Cork")

    assert list(Device.objects.values_list("name", "serial", "values")) == [
        ("one", "S9", {"desk": "7", "city": "Ayr"}),
        ("two", "S2", {}),
        ("three", "S3", {"city": "Cork"}),
    ]
