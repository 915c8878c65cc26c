"""Share the lifecycle of the rows that workers carry out: queued, claimed, running, ended or orphaned."""

from collections.abc import Collection
from typing import ClassVar, Self, TypeVar

from django.db import models
from django.db.models import Q

from core.models.worker import Worker

M = TypeVar("M", bound=models.Model)


class WorkItemQuerySet(models.QuerySet[M]):
    """The base QuerySet of a model that serves as a queue. A subclass says what its model calls the statuses.

    Each transition is a conditional UPDATE, so of several workers that try it, the row count tells the one that won.
    """

    status_field: ClassVar[str] = "status"
    queued_status: ClassVar[str] = "queued"
    running_status: ClassVar[str] = "running"

    def queued(self) -> Self:
        return self.filter(**{self.status_field: self.queued_status})

    def running(self) -> Self:
        return self.filter(**{self.status_field: self.running_status})

    def unfinished(self) -> Self:
        return self.filter(**{f"{self.status_field}__in": [self.queued_status, self.running_status]})

    def orphaned(self, worker: Worker | None = None, with_threads: Collection[int] = ()) -> Self:
        """Filter to the running items whose worker is lost, and those of `worker` that are not in `with_threads`."""
        unattended = Q(worker=None) | Q(worker__lost_at__isnull=False)
        if worker:
            unattended |= Q(worker=worker)
        return self.running().filter(unattended).exclude(pk__in=with_threads)

    def claim(self, **fields: object) -> bool:
        """Mark the item as running if it is still queued, and return whether this call did."""
        return bool(self.queued().update(**{self.status_field: self.running_status}, **fields))

    def finish(self, status: str, **fields: object) -> int:
        """Give a final status to the items that have none yet, and return how many those were."""
        return self.unfinished().update(**{self.status_field: status}, **fields)
