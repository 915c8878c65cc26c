from datetime import UTC, datetime, timedelta, timezone

import pytest
from django.db import IntegrityError, transaction

from core.db.prepared import prepared
from core.phrases import phrase
from dedup.models import LedgerEntry, State

NOON = datetime(2026, 3, 1, 12, 0, 0, 500, UTC)
NAMES = ["007", "7", "a", "A", "张三 😀", "%s", "%(x)s", "'; --", "\\"]


@prepared
def since(identity, moment):
    return LedgerEntry.objects.filter(identity=identity, counts_at__gte=moment, state__in=[State.DONE]).order_by("pk")


@pytest.fixture
def entries(db):
    return [
        LedgerEntry.objects.create(
            scope_key=str(number),
            identity=name,
            state=State.DONE,
            claimed_at=NOON,
            counts_at=NOON,
            note=phrase("Stopped."),
        )
        for number, name in enumerate(NAMES)
    ]


def everything(entry):
    return {field.name: getattr(entry, field.attname) for field in entry._meta.fields}


def test_it_reads_what_the_queryset_reads_whatever_the_text(entries):
    for entry in entries:
        assert [everything(found) for found in since(entry.identity, NOON)] == [everything(entry)]


def test_a_time_is_compared_to_the_microsecond_in_any_zone(entries):
    in_china = NOON.astimezone(timezone(timedelta(hours=8)))

    assert since("a", in_china).exists()
    assert not since("a", in_china + timedelta(microseconds=1)).exists()


def test_an_update_and_a_delete_touch_only_their_rows(entries):
    note = phrase("%(identity)s is done.", identity="100%")

    assert since("a", NOON).update(note=note, acted_at=NOON, run_id=None, state=State.OPEN) == 1
    assert since("a", NOON).update(state=State.OPEN) == 0
    assert since("007", NOON).delete() == 1

    changed = LedgerEntry.objects.get(state=State.OPEN)
    assert (changed.identity, changed.note, changed.acted_at) == ("a", note, NOON)
    assert sorted(LedgerEntry.objects.values_list("identity", flat=True)) == sorted(NAMES[1:])


def test_a_missing_row_and_none_are_errors(entries):
    assert since("nobody", NOON).first() is None
    with pytest.raises(LedgerEntry.DoesNotExist):
        since("nobody", NOON).get()
    with pytest.raises(TypeError):
        since(None, NOON)


def test_a_refused_write_undoes_its_transaction(entries):
    with transaction.atomic():
        since("7", NOON).delete()
        with pytest.raises(IntegrityError):
            since("a", NOON).update(state="nonsense")

    assert LedgerEntry.objects.count() == len(NAMES)
