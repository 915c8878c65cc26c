"""Starts one of this app's modules as a process of the same site."""

import os
import subprocess
import sys
from typing import Any

from django.conf import settings


def start(module: str, *arguments: object, variables: dict[str, str] | None = None, **options: Any) -> subprocess.Popen:
    site = {"AUTOCONTROL_DATA": str(settings.DATA_DIR), "DJANGO_SETTINGS_MODULE": "autocontrol.settings"}
    code = f"import sys, django; django.setup(); from {module} import main; main(*sys.argv[1:])"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=settings.BASE_DIR,
        env={**os.environ, **site, "PYTHONUTF8": "1", **(variables or {})},
        encoding="utf-8",
        stdout=subprocess.DEVNULL,
        **options,
    )
