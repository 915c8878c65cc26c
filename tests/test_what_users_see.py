"""Clicks through the panel as each role. tests/core/walk.py says how an app supplies its rows."""

import re

import pytest
from django.apps import apps
from django.contrib.auth.models import Group, User
from django.test import Client

from core import site_settings
from core.access.roles import Role
from tests.core import walk
from tests.core.crawl import crawl

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

# What is set as code is meant to be typed, in a command or a job's file.
READ = (
    "//body//text()[not(ancestor::script or ancestor::style or ancestor::textarea or ancestor::pre or ancestor::code"
    " or ancestor::*[contains(@class, 'material-symbols') or contains(@class, 'ac-code')])] | //title/text()"
)
# What Django prints for a record with no name, and for a many-to-many table.
NAMELESS = re.compile(r"\b\w+ object \(\w+\)|\b\w+-\w+ relationship")


@pytest.fixture
def samples(monkeypatch):
    walk.make_samples()
    walk.cut_off(monkeypatch)


def clicks_of(role):
    user = User.objects.create_user("visitor", is_staff=True, is_superuser=role is None)
    user.groups.set(Group.objects.filter(name=role))
    client = Client(raise_request_exception=False)
    client.force_login(user)
    return list(crawl(client))


def dead_ends(clicks):
    return [
        f"{click} gave {response.status_code} {response.exc_info or ''}"
        for click, response, _page in clicks
        if response.status_code >= 400 or response.get("Location", "").endswith("?e=1")  # A list's unknown filter.
    ]


def code_names():
    names = set(site_settings.registry)
    for model in apps.get_models():
        names |= {model._meta.label, model._meta.label_lower, model._meta.db_table}
        names |= {field.name for field in model._meta.get_fields() if "_" in field.name}
    return names


def raw_names_on(page, names):
    text = "\n".join(page.xpath(READ))
    return {*NAMELESS.findall(text), *names.intersection(re.findall(r"\w+(?:\.\w+)*", text))}


@pytest.mark.parametrize("role", Role)
def test_no_link_or_button_that_a_role_is_shown_ends_in_an_error(role, samples):
    clicks = clicks_of(role)

    assert not dead_ends(clicks), "\n".join(dead_ends(clicks))
    assert len(clicks) > 5


def test_a_superuser_meets_no_error_and_reads_no_raw_name(samples):
    clicks, names = clicks_of(None), code_names()

    faults = dead_ends(clicks) + [
        f"{click} shows {name}"
        for click, _response, page in clicks
        if page is not None
        for name in raw_names_on(page, names)
    ]

    assert not faults, "\n".join(faults)
    assert len(clicks) > 100


@pytest.mark.parametrize(
    ("url", "status", "advice"),
    [("/admin/jobs/job/", 403, "ask an administrator"), ("/admin/nothing-here/", 404, "may have been deleted")],
)
def test_an_error_page_says_what_to_do_and_keeps_the_sidebar(client, url, status, advice):
    client.force_login(User.objects.create_user("visitor", is_staff=True))

    response = client.get(url)

    assert response.status_code == status
    assert advice in response.text
    assert 'id="nav-sidebar-apps"' in response.text
