"""Find the pictures that prove ledger entries, and keep them within their total size."""

from collections.abc import Mapping
from datetime import datetime

from django.core.files.storage import default_storage
from django.db.models import Sum

from jobs.models import RunPicture
from jobs.preferences import PROOF_MEGABYTES

_BATCH = 500


def find(acted_at: Mapping[str, datetime]) -> dict[str, int]:
    """Map entries' scope keys to their proofs' ids. One from before an entry last acted proves another action."""
    keys = list(acted_at)
    found: dict[str, int] = {}
    for start in range(0, len(keys), _BATCH):
        pictures = RunPicture.objects.filter(scope_key__in=keys[start : start + _BATCH]).order_by("pk")
        rows = pictures.values_list("scope_key", "pk", "taken_at")
        found |= {key: pk for key, pk, taken_at in rows if taken_at >= acted_at[key]}
    return found


def drop_oldest() -> list[str]:
    """Delete the oldest proofs' rows until the rest fit their total size. Return their files, for `delete_files`."""
    proofs = RunPicture.objects.filter(kind=RunPicture.Kind.PROOF)
    excess = (proofs.aggregate(total=Sum("size"))["total"] or 0) - PROOF_MEGABYTES.get() * 2**20
    dropped: dict[int, str] = {}
    oldest = proofs.order_by("taken_at").values_list("pk", "image", "size")[:_BATCH] if excess > 0 else []
    for pk, name, size in oldest:
        dropped[pk] = name
        if (excess := excess - size) <= 0:
            break
    proofs.filter(pk__in=dropped).delete()
    return list(dropped.values())


def delete_files(names: list[str]) -> None:
    for name in names:
        default_storage.delete(name)
