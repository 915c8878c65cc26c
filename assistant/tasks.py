"""Schedule the review of recipes, and the purge of old conversations."""

from django.utils.translation import gettext_noop as _

from assistant.agent import conversations
from assistant.authoring import recipes
from core.worker import periodic, retention

periodic.register(recipes.review, _("Review the assistant's recipes"), cron="43 4 * * *")

retention.register(conversations.purge)
