import pytest
from django.contrib.auth.models import Permission, User
from django.test import Client

from core import site_settings
from core.access import apikeys


@pytest.fixture
def staff(db):
    """Makes a user with the permissions of these codenames."""

    def make(name, *codenames, **fields):
        user = User.objects.create_user(name, password="the right one", **{"is_staff": True, **fields})
        user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        return user

    return make


@pytest.fixture
def api_client():
    def make(scope="admin", token=None):
        return Client(headers={"Authorization": f"Bearer {token or apikeys.create(scope, [scope])[1]}"})

    return make


@pytest.fixture
def declare(monkeypatch):
    """Declares a setting for the length of one test."""
    monkeypatch.setattr(site_settings, "registry", dict(site_settings.registry))
    return lambda kind, default, name="core.trial", **more: site_settings.Preference(
        name, kind, default=default, label="Trial", **more
    )
