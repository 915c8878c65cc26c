"""Open, read and close the inbox items of `ask` steps. This is the database's side of `Asker`.

An item's data also records that a person handled the phone, so that later runs know it too.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.urls import reverse

from core import clock
from core.phrases import phrase
from devices.models import Lease
from jobs.models import Job, Run
from jobs.notifications import ASK, ASK_EVENT
from jobs.sheets import job_accounts
from notify.models import InboxItem

CONTINUE, UNCHANGED, GIVE_UP = (choice.name for choice in ASK.choices)


@transaction.atomic
def open_item(run: Run, identity: str | None, text: str, seconds: float, picture: str, **data: bool) -> int:
    """Lend the run's phone, call a person through the inbox and the channels, and return the item's id."""
    account = job_accounts.accounts_of(run.job_id).filter(identity=identity).first() if identity else None
    deadline = (clock.now() + timedelta(seconds=seconds)).astimezone(clock.zone())
    message = phrase(
        "%(job)s, %(about)s: %(text)s\nIt waits until %(time)s.",
        job=run.job,
        about=", ".join(filter(None, [account.label if account else identity, str(run.device)])),
        text=text,
        time=f"{deadline:%m-%d %H:%M}",
    )
    ids = {"job": run.job_id, "lent_phone": run.device_id}
    ASK.open(_cause(run), message, run.get_absolute_url(), picture, ids | data)
    item_id = ASK.items(_cause(run)).open().get().pk
    link = f"{reverse('admin:notify_inboxitem_changelist')}#item-{item_id}"
    ASK_EVENT.emit(f"{_cause(run)}:{item_id}", message, link, owner=account.owner if account else "")
    purpose = phrase("%(job)s waits for a person", job=run.job)
    Lease.objects.lend(run.device_id, holder=run.lease_holder, purpose=purpose)
    return item_id


def is_open(item_id: int) -> bool:
    return InboxItem.objects.filter(pk=item_id).open().exists()


def take_phone_back(run: Run) -> bool:
    """Close the run's question if nobody has. Return whether the run has its phone to itself again."""
    ASK.close(_cause(run))
    return Lease.objects.take_back(run.device_id, holder=run.lease_holder, purpose=run.lease_purpose)


def read_item(item_id: int, *, screen_changed: bool) -> InboxItem:
    item = InboxItem.objects.get(pk=item_id)
    if screen_changed:
        _mark_handled(item)
    return item


def note_borrowed(device_id: int, **_signal: object) -> None:
    """Record that a person is about to touch a lent phone. It holds even if the run's worker then dies."""
    for item in InboxItem.objects.filter(kind=ASK.name, data__lent_phone=device_id).order_by("-pk")[:1]:
        _mark_handled(item)


def was_handled(run: Run, block_name: str) -> bool:
    """Tell whether a person had this phone in the block's period, and has not said that they did no chore."""
    if not run.job_id:
        return False
    since = Job.objects.get(pk=run.job_id).window_of(run.revision.ledger_names[block_name]).start
    items = InboxItem.objects.filter(Q(closed_at=None) | Q(closed_at__gte=since), kind=ASK.name)
    handled = items.filter(data__job=run.job_id, data__lent_phone=run.device_id, data__handled=True)
    return handled.exclude(choice=UNCHANGED).exists()


def close_for(run: Run) -> None:
    """Close the question of a run that has ended, and erase the answers that it was given."""
    if run.revision.spec.asks:
        ASK.close(_cause(run))
        ASK.items(_cause(run)).exclude(answer="").update(answer="")


def _mark_handled(item: InboxItem) -> None:
    if not item.data.get("handled"):
        item.data["handled"] = True
        item.save(update_fields=["data"])


def _cause(run: Run) -> str:
    # With the time, since a restore may give the same number to another run.
    return f"{run.pk}:{run.queued_at.timestamp():.0f}"
