from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EditorConfig(AppConfig):
    name = "editor"
    verbose_name = _("Editor")

    def ready(self) -> None:
        from jobs.signals import job_published

        job_published.connect(_adopt_recorded_steps)


def _adopt_recorded_steps(job: Any, **_signal: Any) -> Any:
    from editor.recording import adoption  # It builds the step classes, which would slow the start of every command.

    return adoption.enter(job)
