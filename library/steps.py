"""Define the library's step types. Each checks the phone first, so running one again changes nothing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from django.core.files import File
from django.utils.text import get_valid_filename
from django.utils.translation import gettext_noop as _
from pydantic import Field

from core.db import executor
from core.phrases import NotFound, Phrase, UserError, phrase, verbatim
from devices import driver
from devices.driver.package_manager import read_traits
from devices.driver.shell import MAIN_USER
from jobs.spec.types import Text
from jobs.steps.apps import AppStep
from jobs.steps.base import Category, Step, StepFailed
from library import pulled
from library.models import App, Asset, Install
from library.packages import assets, compatibility
from library.rollouts import delivery, install_log, plans

if TYPE_CHECKING:
    from jobs.runner.context import Context


class InstallApp(AppStep):
    type_name = "install_app"
    title = _("Install an app from the library")
    icon = "install_mobile"
    permission = plans.PERMISSION

    version: Text = Field("", description=_("A version's name or code. Default: the latest that fits the phone."))

    def perform(self, context: "Context") -> Phrase:
        package, version = context.fill(self.package), context.fill(self.version)
        with _as_step_failure():
            builds = executor.call(lambda: plans.find_builds(App.objects.get_by_name(package), version))
        build = compatibility.best_build(builds, read_traits(context.phone.read_only()))
        return _deliver(context, package, build, or_newer=not version, user=self.user_id(context))


class UninstallApp(AppStep):
    type_name = "uninstall_app"
    title = _("Uninstall an app, with its data")
    icon = "delete"
    permission = plans.PERMISSION

    def perform(self, context: "Context") -> Phrase:
        package, user = context.fill(self.package)[:255], self.user_id(context)
        with context.acting(self):
            return _deliver(context, package, None, user=user)


class PushMedia(Step):
    type_name = "push_media"
    title = _("Put a picture or video in the gallery")
    category, icon = Category.PHONE, "add_photo_alternate"
    shorthand = "file"

    file: Text = Field(min_length=1, description=_("Its name in the library, or its SHA-256."))

    def perform(self, context: "Context") -> Phrase:
        with _as_step_failure():
            asset = executor.call(Asset.objects.get_media, context.fill(self.file))
        return _deliver(context, asset.item, asset)


class PullFile(Step):
    type_name = "pull_file"
    title = _("Copy a file from the phone")
    category, icon = Category.PHONE, "download"
    shorthand = "path"
    permission = "library.add_asset"

    path: Text = Field(min_length=1, max_length=1000, description=_("Such as /sdcard/Download/report.csv."))

    def perform(self, context: "Context") -> Phrase:
        path = context.fill(self.path)
        with _as_step_failure(), tempfile.TemporaryFile() as file:
            size = context.phone.pull(path, file, executor.call(assets.largest_bytes))
            source = context.run.pk or f"trial-{context.run.trial_id}"
            name = get_valid_filename(f"{source}_{PurePosixPath(path).name[-60:]}")
            return phrase("Saved as %(file)s. Bytes: %(size)s.", file=pulled.save(name, File(file)), size=size)


def _deliver(
    context: "Context", item: str, asset: Asset | None, *, or_newer: bool = False, user: int = MAIN_USER
) -> Phrase:
    fields = {"way": Install.Way.STEP, "state": Install.State.WORKING, "worker_id": context.worker.pk}
    install = executor.call(install_log.draft, context.run.device_id, item, asset, or_newer=or_newer, **fields)
    if user != MAIN_USER:
        install.subject = f"{install.subject[:300]} ({user})"
    executor.call(install_log.write, install)
    state, message = Install.State.FAILED, phrase("It was cut short, and may or may not have happened.")
    with _as_step_failure():
        try:
            changed = delivery.deliver(context.phone, install, context.checkpoint, user)
            state, message = Install.State.DONE if changed else Install.State.UNCHANGED, Phrase()
        except UserError as problem:
            message = problem.phrase
            raise
        finally:
            executor.call(install_log.end, install, state, message, main_user=user == MAIN_USER)
    return verbatim(install.subject) if changed else phrase("Nothing to do: %(item)s.", item=install.subject)


@contextmanager
def _as_step_failure() -> Iterator[None]:
    """Raise a refusal as a step's failure: unlike the driver's other errors, it leaves the phone fit to go on."""
    try:
        yield
    except UserError as problem:
        if isinstance(problem, driver.Refused) or type(problem) in (UserError, NotFound):
            raise StepFailed(problem.phrase) from problem
        raise
