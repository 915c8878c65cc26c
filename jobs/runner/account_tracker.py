"""Keep track of a run's accounts: which the phone showed, which are signed out, and what steps report of them."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from accounts.models import Account
from accounts.notifications import SIGNED_OUT_EVENT
from accounts.presence import problems, sightings
from accounts.values import recording
from core import clock
from core.db import executor
from core.phrases import UserError, phrase
from core.secrets.vault import scrub
from dedup.identities import canonical, first_part
from dedup.models import LedgerEntry, State
from jobs import notifications
from jobs.models import Run
from jobs.sheets import job_accounts
from jobs.spec import account_rules
from jobs.steps.apps import OpenApp
from jobs.steps.base import Skipped, StepFailed
from jobs.steps.blocks import Block, blocks_in
from jobs.steps.flow import ForEach
from jobs.steps.visits import ForEachAccount

if TYPE_CHECKING:
    from jobs.runner.block_identity import BlockIdentity
    from jobs.runner.context import Context
    from jobs.runner.loop_runner import LoopRunner

MAX_ALERTS_PER_ACCOUNT = 10
MAX_ALERTS_PER_RUN = 200


class AccountTracker:
    """One run's accounts. What the phone showed is gathered in memory, and saved once. A trial saves nothing."""

    def __init__(self, context: "Context") -> None:
        self._context, self._run = context, context.run
        self._shown: set[str] = set()
        self._worked: set[str] = set()
        self._signed_out: set[str] = set()
        # Each list that a visit read: its accounts, or None if it may have had more.
        self._lists: list[Collection[str] | None] = []
        # For each `for_each` around blocks, the accounts that its rounds met.
        self._met_in: dict[LoopRunner, set[str]] = defaultdict(set)
        self._alerts: Counter[str | None] = Counter()

    def signed_in(self, identity: str) -> None:
        """Note that a visit has found an account signed in."""
        self._shown.add(identity)
        self._worked.add(identity)

    def saw_list(self, identities: Collection[str], *, whole: bool) -> None:
        self._shown.update(identities)
        self._lists.append(identities if whole else None)

    def note_block(self, block: Block, identity: "BlockIdentity") -> None:
        """Learn from a block outside a visit, if its account came from the screen and not from the job's file."""
        if self._context.visit or not self._context.spec.names_account(block):
            return
        account, lists = block.first_part_of(identity.text), self._open_lists()
        if listing := next((each for each in lists if account in map(canonical, each.items)), None):
            self._shown.add(account)
            self._met_in[listing].add(account)
        elif identity.is_read_from_screen:
            self._shown.add(account)
            if lists and not block.has_items:  # With items, the rows may be those.
                self._met_in[lists[-1]].add(account)

    def signed_out(self, identity: str) -> None:
        self._signed_out.add(identity)
        if not self._context.visit and (lists := self._open_lists()):
            self._met_in[lists[-1]].add(identity)
        if not self._run.trial_id:
            executor.call(_mark_signed_out, self._run, identity)

    def record(self, identity: str, name: str, measured: recording.Measurement) -> None:
        executor.call(_record, self._run, identity, name, measured)

    def alert(self, text: str) -> None:
        """Send a job's own alert. One that this run has sent already for the account is not sent again."""
        account = self._context.account
        if self._run.trial_id:
            raise Skipped(phrase("A trial sends no alert. A run would send: %(text)s", text=text))
        if self._alerts[account] >= MAX_ALERTS_PER_ACCOUNT or self._alerts.total() >= MAX_ALERTS_PER_RUN:
            limits = phrase(
                "Not sent: a run sends at most %(each)s alerts for one account, and %(all)s in all.",
                each=MAX_ALERTS_PER_ACCOUNT,
                all=MAX_ALERTS_PER_RUN,
            )
            raise Skipped(limits)
        if not executor.call(_alert, self._run, account, text):
            raise Skipped(phrase("This run has already sent that alert."))
        self._alerts[account] += 1

    def save(self, *, finished: bool) -> None:
        """Tell the job's list what the run saw. `finished` says that it came to its end with no account unseen."""
        if self._shown and not self._run.trial_id:
            # A secret that was read as an account must not be offered to whoever sees the list.
            shown = {identity for identity in self._shown if scrub(identity) == identity}
            whole = self._whole_list() if finished or self._reads_one_list() else set()
            executor.call(_save, self._run, shown, whole, self._worked, self._signed_out)

    def _open_lists(self) -> list["LoopRunner"]:
        """Return the loops under way that read their rows from the screen, the outermost first."""
        return [each for each in self._context.loops if isinstance(each.loop, ForEach) and each.loop.el]

    def _reads_one_list(self) -> bool:
        """Tell whether the job has a single loop over accounts, so that a failure can't have cut off another."""
        steps = (node.step for node in self._context.spec.nodes)
        return sum(step.repeats and (isinstance(step, ForEachAccount) or bool(blocks_in(step))) for step in steps) == 1

    def _whole_list(self) -> set[str]:
        """Return all the accounts that the phone has, or none if a list may not have been read whole."""
        lists = [*self._lists, *map(self._accounts_in, self._met_in)]
        return self._signed_out.union(*filter(None, lists)) if lists and all(lists) else set()

    def _accounts_in(self, runner: "LoopRunner") -> set[str] | None:
        loop, met = runner.loop, self._met_in[runner]
        if self._context.unseen or not isinstance(loop, ForEach) or loop.limit or loop.scroll is False:
            return None
        if met <= (rows := set(map(canonical, runner.items))):
            return rows
        # Where the rows show something else, such as nicknames, each must have led to an account.
        return met if len(met) >= len(runner.items) else None


def rechecked(run: Run) -> set[str]:
    """Return the signed-out accounts that this run may try: a job marked them, and this job would notice it too."""
    if not account_rules.notices_sign_out(run.revision.spec):
        return set()
    return set(problems.marked_signed_out(job_accounts.accounts_of(run.job_id)).values_list("identity", flat=True))


def _find(run: Run, identity: str | None) -> Account | None:
    accounts = job_accounts.accounts_of(run.job_id).select_related("account_list")
    return accounts.filter(identity=identity).first() if identity else None


def _save(run: Run, shown: set[str], whole: set[str], visited: set[str], signed_out: set[str]) -> None:
    if not (account_list := job_accounts.list_of(run.job_id)):
        return
    spec = run.revision.spec
    apps = ", ".join(sorted({node.step.subject() for node in spec.nodes if isinstance(node.step, OpenApp)}))
    sightings.note_shown(account_list, run.device, apps[:200], shown, whole_list=whole)
    if tried := rechecked(run) - signed_out:
        done = LedgerEntry.objects.filter(run_id=run.pk, state=State.DONE).values_list("identity", flat=True)
        # A visit that ended early may not have come to the step that would have marked the account again.
        worked = {*map(first_part, done), *(() if account_rules.has_mark(spec) else visited)}
        problems.mark_working(account_list.current_rows().filter(identity__in=tried & worked), run.device)


def _mark_signed_out(run: Run, identity: str) -> None:
    if account := _find(run, identity):
        problems.mark_signed_out(account, run.device, run.job.name)
    elif not job_accounts.list_of(run.job_id):  # There is no state to keep, so it is told once a day.
        text = phrase(
            "%(job)s: %(account)s is signed out on %(phone)s.", job=run.job, account=identity, phone=run.device
        )
        key = f"{run.job.key}:{identity}:{clock.now().astimezone(clock.zone()).date()}"
        SIGNED_OUT_EVENT.emit(key, text, run.get_absolute_url())


def _record(run: Run, identity: str, name: str, measured: recording.Measurement) -> None:
    if not (account := _find(run, identity)):
        raise Skipped(phrase("%(account)s is not in the job's list, so nothing was recorded.", account=identity))
    try:
        recording.record(account, name, measured)
    except UserError as problem:
        raise StepFailed(problem.phrase) from problem


def _alert(run: Run, identity: str | None, text: str) -> bool:
    account = _find(run, identity)
    about = (account.label if account else identity) or run.device
    message = phrase("%(job)s, %(about)s: %(text)s", job=run.job, about=about, text=text)
    key, owner = f"{run.pk}:{run.queued_at}:{identity}:{text}", account.owner if account else ""
    return notifications.NOTIFY_STEP_EVENT.emit(key, message, run.get_absolute_url(), owner=owner)
