"""Schedule the planning of rollouts, and declare when the library's log and files expire."""

from django.utils.translation import gettext_noop as _

from core.worker import periodic, retention
from library import pulled
from library.feeds import downloading
from library.models import Install, Rollout
from library.packages import assets
from library.preferences import LOG_DAYS
from library.rollouts import planning

# Phones join and leave groups, and grants expire, without the library being told.
periodic.register(planning.refresh, _("Plan rollouts"), cron="* * * * *", light=True)

retention.expire(Install.objects.filter(rollout=None), "at", after=LOG_DAYS)
# What a grant has approved is the record of its budget, and a cancel is lifted on its rollout's page.
_EXPIRING = Rollout.objects.exclude(grant__revoked=False).exclude(pk__in=Rollout.objects.with_decisions())
retention.expire(_EXPIRING, "finished_at", after=LOG_DAYS)
retention.register(assets.prune)
retention.register(pulled.purge)
retention.register(downloading.purge)
