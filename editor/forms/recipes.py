"""List the recipes, which are whole jobs to start from, and read their files."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from jobs.spec import document, parsing
from jobs.spec.job import JobSpec

FIXTURES = Path(settings.FIXTURE_DIRS[0])
EXAMPLE = FIXTURES / "jobs" / "morning-round.yaml"
# By the name of the file in fixtures/recipes.
TITLES = {
    "every-account": _("Every account of a long list, once a day"),
    "dark-mode": _("Turn a switch on, whatever its state"),
    "one-row": _("Tap a button in one row of a list"),
    "followers": _("Act on a number"),
    "patient-start": _("Get through an unreliable start, and tidy up"),
    "report": _("Tell your own server, once for each account"),
}
FILES = {name: FIXTURES / "recipes" / f"{name}.yaml" for name in TITLES}


def read(file: Path) -> dict[str, Any]:
    return parsing.validate(JobSpec, document.read(file.read_text(encoding="utf-8"))).to_data()
