"""Set up the demo: five phones of five accounts, one account on two, and one phone that drops off."""

import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.utils.translation import pgettext

from accounts import lists
from accounts.sheets import editing
from core import clock, startup
from devices import pool
from jobs.models import Job
from jobs.publishing import saving
from jobs.spec import document
from library import demo as library_demo
from monitor import demo as monitor_demo
from simulator import Costs, World, faults

PHONES = 5
ACCOUNTS_EACH = 5
SHARED_ACCOUNT = "10001"
FIXTURES = settings.BASE_DIR / "fixtures"
# How often the example job has each account do each chore in a day.
CHORES = {"check-in": 1, "reward": 1, "water": 3, "collect": 1}
# As the example job says, the app's day begins at 04:00.
DAY_STARTS_AT = timedelta(hours=4)


@contextmanager
def simulated_phones(costs: Costs) -> Iterator[World]:
    """Start the simulated phones. Meanwhile this process and its children see these phones and no others."""
    with World(costs) as world:
        os.environ["ANDROID_ADB_SERVER_PORT"] = str(world.serve_adb_server())
        for number in range(PHONES):
            accounts = [str(10001 + number * ACCOUNTS_EACH + place) for place in range(ACCOUNTS_EACH)]
            if number == 1:
                accounts[0] = SHARED_ACCOUNT
            world.add_phone(f"sim-{number + 1}", accounts)
        yield world


def reset_site(world: World) -> None:
    """Recreate the demo's database. New phones remember nothing, so neither may the ledger."""
    for file in settings.DATA_DIR.glob(f"{Path(settings.DATABASES['default']['NAME']).name}*"):
        file.unlink()
    shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)
    startup.prepare()
    zone = clock.zone()
    world.today = lambda: (datetime.now(zone) - DAY_STARTS_AT).date()
    for number, phone in enumerate(world.phones, 1):
        pool.add(phone.serial, name=_translate_names(f"Simulated {number}"), groups=[_translate_names("Demo")])


def load_examples() -> Job:
    """Load each app's example, and return the job that the demo runs."""
    monitor_demo.install()
    library_demo.install()
    staff = _translate_names((FIXTURES / "accounts/staff.csv").read_text("utf-8"))
    editing.put_table(lists.list_called(_translate_names("Staff")), staff)
    data = document.read(_translate_names((FIXTURES / "jobs/morning-round.yaml").read_text("utf-8"))).data
    # The same steps, with no wait for nine o'clock or for a retry.
    del data["retry"]
    data["schedule"] = {"until_done": {"every": 15}}
    return saving.save(document.from_data(data)).job


def _translate_names(text: str) -> str:
    """Put the names of the demo's phones, accounts, job and chores into the user's language."""
    names = {
        "Simulated": pgettext("demo", "Simulated"),
        "Demo": pgettext("demo", "Demo"),
        "Staff": pgettext("demo", "Staff"),
        "Team A": pgettext("demo", "Team A"),
        "Team B": pgettext("demo", "Team B"),
        "Morning round": pgettext("demo", "Morning round"),
        # With their key, since the app's elements have some of the same words as ids.
        "name: check-in": "name: " + pgettext("demo", "check-in"),
        "name: reward": "name: " + pgettext("demo", "reward"),
        "name: water": "name: " + pgettext("demo", "water"),
        "name: collect": "name: " + pgettext("demo", "collect"),
        "name: points": "name: " + pgettext("demo", "points"),
    }
    for english, translated in names.items():
        text = text.replace(english, translated)
    return text


def drop_off_at_first_tap(world: World, *, back_after: float | None) -> None:
    """Disconnect the last phone at the worst moment: the tap lands, and its reply never comes."""
    phone = world.phones[-1]

    def drop(_request: object) -> faults.Fault:
        if back_after is not None:
            timer = threading.Timer(back_after, phone.restore_link)
            timer.daemon = True
            timer.start()
        return faults.DROP_LINK_AFTER

    phone.on_next_tap("checkin", drop)


def checkins_by_account(world: World) -> dict[str, list[str]]:
    """Return, for each account, the phone of each check-in, as the phones have it."""
    phones = defaultdict(list)
    for checkin in world.checkins:
        phones[checkin.account].append(checkin.serial)
    return {account: phones[account] for account in sorted({a for phone in world.phones for a in phone.app.accounts})}


def chores_of(world: World, account: str) -> dict[str, int]:
    """Count how often the account did each chore, as the phones have it."""
    return {chore: world.backend.chores[account, chore] for chore in CHORES}
