"""Start a new job from an existing one, without letting any account act twice."""

from itertools import count
from typing import Any

from django.utils.translation import gettext as _

from core.phrases import UserError, phrase
from jobs.models import Job
from jobs.publishing import saving
from jobs.publishing.edit_safety import may_share_an_app
from jobs.publishing.ledger_names import same_action
from jobs.spec.job import JobSpec

# The keys that say who acts, and on what.
_SCOPE = ("accounts", "roster", "target", "parameters")


def copy_of(job: Job, *, whole: bool) -> dict[str, Any]:
    """Return a job's file under a free name, with no key and no schedule. `whole` is as for `saving.dump`."""
    taken = {each for pair in Job.objects.values_list("name", "key") for each in pair}
    names = (_("%(job)s (copy %(number)d)") % {"job": job.name[:100], "number": number} for number in count(1))
    data = {key: value for key, value in saving.dump(job, whole=whole).items() if key not in ("key", "schedule")}
    return data | {"name": next(name for name in names if name not in taken)}


def refuse_repeat(spec: JobSpec, original: Job) -> None:
    """Refuse a copy that performs one of the original's commit steps for the very same accounts."""
    ours, theirs = spec.to_data(), saving.dump(original, whole=True)
    shares_a_chore = may_share_an_app(spec, original.spec) and any(
        same_action(one.commit_step, other.commit_step) for one in spec.blocks for other in original.spec.blocks
    )
    if shares_a_chore and all(_scope(ours, key) == _scope(theirs, key) for key in _SCOPE):
        raise UserError(
            phrase(
                "“%(job)s” does the same for the same accounts, so they would act twice. Give the copy another chore, "
                "or other accounts, phones or parameters.",
                job=original,
            )
        )


def _scope(data: dict[str, Any], key: str) -> Any:
    return data.get(key) or ({"all": True} if key == "target" else None)
