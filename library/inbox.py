"""The library's decisions. The handlers import late, because the modules that they call open these items."""

from django.utils.translation import gettext_lazy as _

from notify.inbox import Choice, Kind
from notify.models import InboxItem


def _accept(item: InboxItem) -> None:
    from library.packages import assets

    assets.accept(item.cause, item.data["feed"])


def _reject(item: InboxItem) -> None:
    from library.packages import assets

    assets.reject(item.cause)


def _replace(item: InboxItem) -> None:
    from library.rollouts import plans

    plans.replace(int(item.cause))


_STEERING = {"permission": "library.run_rollout", "view_permission": "library.view_rollout"}
_KEEPING = {"permission": "library.change_asset", "view_permission": "library.view_asset"}

HELD = Kind(
    "app_held",
    _("An app's signer or package has changed"),
    priority=40,
    choices=[Choice("reject", _("Delete the file"), _reject), Choice("accept", _("Trust it"), _accept)],
    **_KEEPING,
)
# It has no button: a plan is approved on its own page, where its content is.
PROPOSED = Kind("rollout_proposed", _("A plan waits for approval"), priority=55, choices=(), **_STEERING)
HALTED = Kind("rollout_halted", _("A rollout has halted"), priority=42, choices=(), **_STEERING)
NEEDS_WIPE = Kind(
    "install_needs_wipe",
    _("An app can't be updated in place"),
    priority=45,
    choices=[Choice("keep", _("Leave it")), Choice("wipe", _("Uninstall, and lose its data"), _replace)],
    **_STEERING,
)
FEED_DOWN = Kind("feed_down", _("A feed keeps failing"), "library.change_feed", 60, view_permission="library.view_feed")
FILE_MISSING = Kind("file_missing", _("A file is gone from storage"), priority=50, choices=(), **_KEEPING)
