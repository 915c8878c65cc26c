from django.utils.translation import gettext_lazy as _

from notify.events import Event

IN_DOUBT = Event("in_doubt", label=_("An identity is in doubt"), severity="warning")
