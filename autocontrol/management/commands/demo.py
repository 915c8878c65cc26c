import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import CommandError
from django.urls import reverse
from django.utils.translation import gettext as _

from autocontrol import admin_user
from autocontrol.demo import farm
from autocontrol.demo.auto_login import create_login_link
from autocontrol.serving import browser
from autocontrol.serving.address import AUTOMATIC, LOOPBACK
from autocontrol.serving.launch import serve
from autocontrol.serving.supervisor import Supervisor
from core.management import base
from core.worker import lock_files
from jobs.progress.board import Board
from jobs.scheduling import queueing, waiting
from simulator import ASSUMED, Costs

# Slow enough to watch the board fill, and quick enough not to wait for `--once`.
WATCHABLE = replace(ASSUMED, launch=2, transition=0.8)
BRISK = Costs(launch=0.08, transition=0.03)
OFFLINE_SECONDS = 35


class Command(base.Command):
    def declare(self) -> None:
        parser = self.verb(None, self.start)
        parser.add_argument(
            "--bind", default=AUTOMATIC, metavar="HOST:PORT", help=_("default: port 8000 or the next free one")
        )
        kinds = parser.add_mutually_exclusive_group()
        kinds.add_argument(
            "--once", action="store_true", help=_("run the job twice, and print what the phones recorded")
        )
        kinds.add_argument(
            "--empty", action="store_true", help=_("start with the phones and no job, as the tutorial does")
        )

    def prepare(self) -> None:
        # The demo wipes its data folder, which the entry point has to have chosen before Django started.
        if not self.from_shell or settings.DATA_DIR.name != "demo":
            raise CommandError(_("Start the demo with “autocontrol demo” or “python manage.py demo”."))
        if lock_files.is_held(lock_files.SERVING):
            raise CommandError(_("The demo is already running."))

    def start(self, options: Namespace) -> None:
        with farm.simulated_phones(BRISK if options.once else WATCHABLE) as self.world:
            farm.reset_site(self.world)
            if not options.once:
                username, password = admin_user.reset_password(None)
                self.stdout.write(
                    _("User: %(username)s\nPassword: %(password)s") % {"username": username, "password": password}
                )
            if options.empty:
                serve(options.bind, write=self.stdout.write, on_ready=partial(self._open, reverse("admin:index")))
                return
            self.job = farm.load_examples()
            farm.drop_off_at_first_tap(self.world, back_after=None if options.once else OFFLINE_SECONDS)
            if options.once:
                serve(None, write=lambda line: None, on_ready=self._run_twice)
                self._show_records()
            else:
                serve(options.bind, write=self.stdout.write, on_ready=self._open_board)

    def _open_board(self, supervisor: Supervisor) -> None:
        queueing.run_now(self.job)
        self._open(self.job.get_absolute_url(), supervisor)

    def _open(self, path: str, supervisor: Supervisor) -> None:
        assert supervisor.address
        link = f"http://{supervisor.address.local}{path}"
        if supervisor.address.local.host == LOOPBACK:
            link = create_login_link(User.objects.get(), link)
        self.stdout.write(
            _("The phones are simulated, and each start is a fresh one. The board: %(link)s") % {"link": link}
        )
        if sys.stdout.isatty():
            browser.open_page(link)

    def _run_twice(self, supervisor: Supervisor) -> None:
        stories = (_("First run, in which one phone drops off just after a tap"), _("Second run, with that phone back"))
        for story in stories:
            queueing.run_now(self.job)
            for _left in waiting.unfinished_counts(self.job):
                if supervisor.stopping:
                    return
            if not self.as_json:
                counts = _("%(done)s done, %(in_doubt)s in doubt, %(missing)s missing") % Board(self.job).counts
                self.stdout.write(f"{story}: {counts}")
            self.world.phones[-1].restore_link()
        supervisor.stop()

    def _show_records(self) -> None:
        recorded = farm.checkins_by_account(self.world)
        chores = {account: farm.chores_of(self.world, account) for account in recorded}
        rows = [
            {"account": account, "actions": len(phones), "phones": phones, **chores[account]}
            for account, phones in recorded.items()
        ]
        if not self.as_json:
            self.stdout.write(_("What the simulated phones recorded:"))
        self.table(rows, "account", *farm.CHORES, "phones", empty="")
        if any(counts != farm.CHORES for counts in chores.values()):
            raise CommandError(_("Not every account did each chore exactly as often as the job says."))
        if not self.as_json:
            self.stdout.write(
                _("Each of the %(count)s accounts did each chore exactly as often as the job says.")
                % {"count": len(rows)}
            )
