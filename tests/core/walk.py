"""Finds every URL of the site, and rows to put in them.

Each app has a `tests/<app>/samples.py`. Its `make()` saves a row of each model that the panel shows, and may return
values for URL parameters, as in `{"job": job.key}`. A parameter such as `run_id`, or the id in a model's own pages,
needs no value: it gets that model's first row. Its optional `plant(client, marker)` passes a secret through the app.
"""

import inspect
import re
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.urls import URLResolver, get_resolver
from ninja.operation import PathView

PARAMETER = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:(\w+):)?(\w+)>")


@dataclass(frozen=True)
class Route:
    url: str
    name: str
    view: object

    @property
    def operations(self):
        """The API's operations at this URL."""
        closure = inspect.getclosurevars(self.view).nonlocals.values() if inspect.isfunction(self.view) else ()
        return [operation for value in closure if isinstance(value, PathView) for operation in value.operations]


def sample_modules():
    """In the order of INSTALLED_APPS, so an app can use the rows of those below it."""
    tests = Path(__file__).parent.parent
    labels = [app.label for app in apps.get_app_configs() if (tests / app.label / "samples.py").exists()]
    return [import_module(f"tests.{label}.samples") for label in labels]


def make_samples():
    values = {"app_label": "core", "url": "nothing-here/"}
    for module in sample_modules():
        values |= module.make() or {}
    return values


def routes(values):
    found = {}
    for template, name, view in _patterns(get_resolver(settings.API_URLCONF).url_patterns, "/", ""):
        url = PARAMETER.sub(lambda match, view=view: str(value_of(match[1] or match[3], view, values)), template)
        found.setdefault(url, Route(url, name, view))  # As when resolving, the first pattern wins.
    return list(found.values())


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def cut_off(monkeypatch):
    """Pressing every button must not scan a network, message anybody or start adb."""

    def refuse(*args, **kwargs):
        raise ConnectionRefusedError("This test has no network.")

    def missing(*args, **kwargs):
        raise FileNotFoundError("This test starts no programs.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "connect_ex", lambda *args: 1)
    monkeypatch.setattr(socket.socket, "sendto", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(subprocess.Popen, "_execute_child", missing)


def _patterns(patterns, prefix, namespace):
    for entry in patterns:
        template = prefix + str(entry.pattern).removeprefix("^").removesuffix("$")
        if isinstance(entry, URLResolver):
            yield from _patterns(entry.url_patterns, template, f"{entry.namespace}:" if entry.namespace else namespace)
        else:
            yield template, f"{namespace}{entry.name or ''}", entry.callback


def value_of(parameter, view, values):
    if parameter in values:
        return values[parameter]
    named = [model for model in apps.get_models() if parameter == f"{model._meta.model_name}_id"]
    own = [view.model_admin.model] if hasattr(view, "model_admin") else []
    for model in named + own:
        if row := model._base_manager.order_by("pk").first():
            return row.pk
    return 1
