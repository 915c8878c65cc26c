from django.utils.translation import gettext_lazy as _

from notify.events import Event, Severity

ROLLOUT_HALTED = Event("rollout_halted", _("A rollout has halted"))
ROLLOUT_FINISHED = Event("rollout_finished", _("A rollout has finished"), Severity.INFO)
NEW_RELEASE = Event("new_release", _("A feed has a new release"), Severity.INFO)
