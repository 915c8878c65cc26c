from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AssistantConfig(AppConfig):
    name = "assistant"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from core.access import roles
        from jobs.signals import job_published

        job_published.connect(_enter_explorations)

        recipes = (f"assistant.{verb}_recipe" for verb in ("view", "change", "delete"))
        roles.grant(roles.Role.TASKS, "assistant.view_conversation", "assistant.add_conversation", *recipes)
        roles.grant(roles.Role.READ_ONLY, "assistant.view_recipe")


def _enter_explorations(job: Any, previous: Any, **_signal: Any) -> Any:
    from assistant.authoring import drafts  # It builds the step classes, which would slow the start of every command.

    return drafts.on_job_published(job, previous.spec if previous else None)
