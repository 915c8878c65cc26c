"""Store which account list each job uses, and which it used before."""

from datetime import datetime
from typing import Self

from django.db import models

from accounts.models import AccountList
from jobs.models.job import Job


class AccountListUseQuerySet(models.QuerySet["AccountListUse"]):
    def current(self) -> Self:
        return self.filter(ended_at=None)

    def as_of(self, moment: datetime | None) -> Self:
        if moment is None:
            return self.current()
        return self.filter(models.Q(ended_at=None) | models.Q(ended_at__gt=moment), started_at__lte=moment)


class AccountListUse(models.Model):
    """The time in which only a list's accounts act in a job. That holds while the list is empty, too."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="account_list_uses")
    account_list = models.ForeignKey(AccountList, models.CASCADE, related_name="uses")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = AccountListUseQuerySet.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.job}: {self.account_list}"
