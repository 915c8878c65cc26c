"""Declare the events and the kinds of inbox item about files, feeds and rollouts."""

from functools import partial

from django.utils.translation import gettext_lazy as _

from notify.events import Event
from notify.inbox import Choice, Kind, do_nothing
from notify.models import Severity

ROLLOUT_HALTED_EVENT = Event("rollout_halted", _("A rollout has halted"))
ROLLOUT_FINISHED_EVENT = Event("rollout_finished", _("A rollout has finished"), Severity.INFO)
NEW_RELEASE_EVENT = Event("new_release", _("A feed has a new release"), Severity.INFO)

_RolloutKind = partial(Kind, permission="library.run_rollout", view_permission="library.view_rollout")
_AssetKind = partial(Kind, permission="library.change_asset", view_permission="library.view_asset")

HELD = _AssetKind(
    "app_held",
    _("An app's signer or package has changed"),
    priority=40,
    choices=[Choice("reject", _("Delete the file")), Choice("accept", _("Trust it"))],
)
# It has no button: a plan is approved on its own page, where its content is.
PROPOSED = _RolloutKind("rollout_proposed", _("A plan waits for approval"), priority=55)
HALTED = _RolloutKind("rollout_halted", _("A rollout has halted"), priority=42)
NEEDS_WIPE = _RolloutKind(
    "install_needs_wipe",
    _("An app can't be updated in place"),
    priority=45,
    choices=[Choice("keep", _("Leave it"), handler=do_nothing), Choice("wipe", _("Uninstall, and lose its data"))],
)
FEED_DOWN = Kind("feed_down", _("A feed keeps failing"), "library.change_feed", 60, view_permission="library.view_feed")
FILE_MISSING = _AssetKind("file_missing", _("A file is gone from storage"), priority=50)
