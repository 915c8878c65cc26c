from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandError
from django.db.models import Prefetch
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rich.console import Console
from rich.progress import Progress

from core.access.actors import current_actor
from core.management import base
from core.phrases import phrase
from devices.models import Device
from library.api import AssetOut
from library.models import App, Asset, Install, MediaSet, Rollout
from library.operations import TAKE_APP
from library.packages import assets
from library.rollouts import planning, plans, scanning, waiting


class Command(base.Command):
    def declare(self) -> None:
        add = self.verb("add", self.add)
        add.add_argument("file", type=Path)
        add.add_argument("--set", help=_("the media set that a picture or video joins"))
        self.verb("list", self.list_files)
        take = self.verb("take", self.take)
        take.add_argument("phone")
        take.add_argument("package")
        install = self.verb("install", self.install)
        install.add_argument("package")
        install.add_argument("--version", dest="wanted", default="", help=_("a name or a code; default: the latest"))
        install.add_argument("--group", action="append", default=[])
        install.add_argument("--device", action="append", default=[])
        install.add_argument("--wait", action="store_true", help=_("exit with 0 only if every phone has it"))
        self.verb("rollouts", self.list_rollouts)
        self.verb("plan", self.plan).add_argument("id", type=base.positive)
        approve = self.verb("approve", self.approve)
        approve.add_argument("id", type=base.positive)
        approve.add_argument("digest", help=_("as `app plan` shows it"))
        steering = {"pause": self.pause, "resume": self.resume, "cancel": self.cancel, "allow": self.allow}
        for verb, action in steering.items():
            self.verb(verb, action).add_argument("id", type=base.positive)
        self.verb("retry", self.retry)
        self.verb("scan", self.scan).add_argument("--read-only", action="store_true")

    @base.described(gettext_lazy("Add an APK, an xapk or apks bundle, a picture or a video."))
    def add(self, options: Namespace) -> None:
        name = (options.set or "").strip()[:80]
        media_set = (MediaSet.objects.filter(name=name).first() or MediaSet(name=name)) if name else None
        origin = phrase("Added by %(person)s", person=current_actor().name)
        try:
            with options.file.open("rb") as file:
                asset, is_new = assets.add(file, options.file.name, origin, media_set=media_set)
        except OSError as error:
            raise CommandError(f"{options.file}: {error.strerror}") from error
        if asset.held:
            self.warn([_("Its signer has changed, so it waits in the inbox.")])
        text = _("Added %(file)s.") if is_new else _("%(file)s is in the library already.")
        self.report(AssetOut.from_orm(asset).dict(), text % {"file": f"{asset} [{asset.item}]"})

    @base.described(gettext_lazy("List the library's files."))
    def list_files(self, options: Namespace) -> None:
        rows = (AssetOut.from_orm(each).dict() for each in Asset.objects.select_related("app").order_by("app", "pk"))
        self.table(rows, "id", "package", "version_name", "version_code", "name", empty=_("The library is empty."))

    @base.described(gettext_lazy("Copy an app from a phone into the library."))
    def take(self, options: Namespace) -> None:
        answer = TAKE_APP.ask(Device.objects.get_by_name(options.phone), package=options.package)
        self.report(answer.data, str(answer.message))

    @base.described(gettext_lazy("Install an app on every enabled phone, or on those named."))
    def install(self, options: Namespace) -> None:
        app, phones = App.objects.get_by_name(options.package), plans.select_phones(options.group, options.device)
        rollout = plans.install_now(app, phones, options.wanted)
        if not options.wait:
            self._report_state(rollout)
            return
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task(app.package, total=len(phones))
            waiting.wait(rollout, lambda ended: progress.update(task, completed=ended))
        self._lines(rollout)
        if lacking := rollout.installs.exclude(state__in=Install.SUCCEEDED).count():
            values = {"count": lacking, "id": rollout.pk, "state": rollout.get_state_display()}
            raise CommandError(_("Phones without it: %(count)d. Rollout %(id)d: %(state)s.") % values)

    @base.described(gettext_lazy("List the latest rollouts."))
    def list_rollouts(self, options: Namespace) -> None:
        rows = Rollout.objects.order_by("-pk").values("id", "state", "title", "digest")[:100]
        self.table(rows, "id", "state", "title", empty=_("No rollouts yet."))

    @base.described(gettext_lazy("Show what a rollout changes, or has changed, on each phone."))
    def plan(self, options: Namespace) -> None:
        self._lines(rollout := plans.find(options.id))
        if not self.as_json:
            self.stdout.write(f"digest: {rollout.digest}")

    @base.described(gettext_lazy("Approve a plan, if it is still the one with this digest."))
    def approve(self, options: Namespace) -> None:
        self._report_state(plans.approve(options.id, options.digest))

    @base.described(gettext_lazy("Start no more installs of a rollout."))
    def pause(self, options: Namespace) -> None:
        self._report_state(plans.pause(options.id))

    @base.described(gettext_lazy("Go on with a rollout that is paused or has halted."))
    def resume(self, options: Namespace) -> None:
        self._report_state(plans.resume(options.id))

    @base.described(gettext_lazy("Drop the installs of a rollout that have not begun."))
    def cancel(self, options: Namespace) -> None:
        self._report_state(plans.cancel(options.id))

    @base.described(gettext_lazy("Let subscriptions plan again what a rollout holds back, as after a cancel."))
    def allow(self, options: Namespace) -> None:
        rollout = planning.allow_again(options.id)
        self.report({"id": rollout.pk, "state": rollout.state}, _("Subscriptions may plan it again."))

    @base.described(gettext_lazy("Plan the subscriptions' failed installs again."))
    def retry(self, options: Namespace) -> None:
        count = planning.try_again()
        self.report({"phones": count}, _("Phones planned again: %(count)d") % {"count": count})

    @base.described(gettext_lazy("Look again at what is on the phones and in storage."))
    def scan(self, options: Namespace) -> None:
        scanning.start(read_only=options.read_only)
        self.report({"read_only": options.read_only}, _("The scan has begun."))

    def _report_state(self, rollout: Rollout) -> None:
        text = f"{rollout.pk}: {rollout}: {rollout.get_state_display()}"
        self.report({"id": rollout.pk, "state": rollout.state}, text)

    def _lines(self, rollout: Rollout) -> None:
        phones = Prefetch("device", Device.objects.with_status())
        rows = [
            {
                "device": str(line.device),
                "action": line.action,
                "subject": line.subject,
                "state": line.state,
                "message": (line.device and waiting.obstacle(line, line.device)) or line.message,
            }
            for line in rollout.installs.prefetch_related(phones).order_by("pk")
        ]
        self.table(rows, "device", "action", "subject", "state", "message", empty="")
