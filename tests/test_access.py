"""Walks every URL as every kind of visitor. tests/core/walk.py says how an app supplies its rows."""

import re
from contextlib import contextmanager

import pytest
from django.contrib import admin
from django.contrib.auth.models import AnonymousUser, Group, Permission, User
from django.db import connection
from django.test import Client, RequestFactory

from core.access import apikeys, roles
from core.access.apikeys import EVERYTHING
from core.access.roles import Role
from core.models import Scope, Setting
from tests.core import walk

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

PUBLIC = {"set_language", "admin:login", "admin:logout", "api:openapi-json", "api:openapi-view", "api:api-root"}
PUBLIC |= {"choose_password"}  # Without a one-time link it only says how to get one.
# These show each user only what their permissions cover.
ANY_STAFF = {
    f"admin:{name}"
    for name in [
        "index",
        "search",
        "app_list",
        "autocomplete",
        "jsi18n",
        "password_change",
        "password_change_done",
        "view_on_site",
    ]
}
STOCK_PAGES = {
    "changelist": ["view", "change"],
    "history": ["view", "change"],
    "change": ["view", "change"],
    "add": ["add"],
    "delete": ["delete"],
}
SCOPES_INCLUDED = {"read": {"read"}, "run": {"read", "run"}, "write": {"read", "write"}, "admin": set(Scope.values)}
BOOKKEEPING = {"django_session", "core_change", "core_changefeed", "core_deployment"}
WRITE = re.compile(r"(?:INSERT(?: OR)?(?: IGNORE)? INTO|UPDATE|DELETE FROM) [`\"](\w+)")
SIGNED_IN = ["no role", *Role, "superuser"]


class Visitor:
    def __init__(self, kind):
        self.user, self.scopes, self.client = AnonymousUser(), set(), Client(raise_request_exception=False)
        self.only_reads = kind in ("anonymous", "no role", Role.READ_ONLY, "key:read")
        if kind.startswith("key:"):
            scope = kind.removeprefix("key:")
            token = apikeys.create("visitor", [scope])[1]
            apikeys.authenticate(token)  # Notes its first use, which is a write.
            self.client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {token}"
            self.scopes = SCOPES_INCLUDED[scope]
        elif kind != "anonymous":
            self.user = User.objects.create_user("visitor", is_staff=True, is_superuser=kind == "superuser")
            self.user.groups.set(Group.objects.filter(name=kind))
            self.client.force_login(self.user)

    def send(self, method, url, form=None):
        """The response, and the tables that were written to. The writes are undone."""
        cookies = self.client.cookies.output(attrs=[], header="", sep=";")
        with walk.undone(), writes() as written:
            if method == "POST" and not url.startswith("/api/"):
                response = self.client.post(url, form or {})
            else:
                response = self.client.generic(method, url, "" if method == "GET" else "{}", "application/json")
        self.client.cookies.clear()
        self.client.cookies.load(cookies)
        return response, written

    def may(self, route, method):
        """Whether the route's own declaration lets this visitor in. None if it declares nothing."""
        if route.name in PUBLIC or route.url == "/" or route.name.startswith("help:"):
            return True
        if route.name.startswith("store:"):  # Only its token opens it, and no visitor here has that.
            return False
        if route.name == "metrics":
            return "read" in self.scopes
        if route.operations:
            asked = [operation for operation in route.operations if method in operation.methods]
            scopes = [
                getattr(auth, "scope", None) for operation in asked for auth in operation.auth_callbacks or [None]
            ]
            return None if None in scopes else bool(self.scopes.intersection(scopes))
        if route.name in ANY_STAFF or route.name == "admin:":  # Those with no name redirect, or say "not found".
            return self.user.is_staff
        if route.name == "admin:auth_user_password_change":
            return self.user.has_perm("auth.change_user")
        if hasattr(route.view, "permission"):
            return self.user.has_perm(route.view.permission)
        if model_admin := getattr(route.view, "model_admin", None):
            if hasattr(route.view, "allowed_permissions"):
                return all(self.holds(model_admin, verb) for verb in route.view.allowed_permissions)
            page = route.name.removeprefix(f"admin:{model_admin.opts.app_label}_{model_admin.opts.model_name}_")
            if page in STOCK_PAGES:
                verbs = ["change"] if (page, method) == ("change", "POST") else STOCK_PAGES[page]
                return any(self.holds(model_admin, verb) for verb in verbs)
        return None

    def holds(self, model_admin, verb):
        if "." in verb:
            return self.user.has_perm(verb)
        if verb in ("view", "add", "change", "delete"):
            return self.user.has_perm(f"{model_admin.opts.app_label}.{verb}_{model_admin.opts.model_name}")
        request = RequestFactory().get("/")
        request.user = self.user
        return getattr(model_admin, f"has_{verb}_permission")(request)


@contextmanager
def writes():
    tables = set()

    def note(execute, sql, *arguments):
        tables.update(WRITE.findall(sql))
        tables.difference_update(BOOKKEEPING)
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        yield tables


def is_refusal(route, response):
    if response.status_code == 302:
        # A stock page sends the user home when the record is not among those that they can see.
        hidden = route.name.endswith("_history") and response.url == "/admin/"
        return hidden or response.url.startswith("/admin/login/")
    return response.status_code in (401, 403, 405)


@pytest.fixture
def routes(monkeypatch):
    values = walk.make_samples()
    walk.cut_off(monkeypatch)
    return walk.routes(values)


@pytest.mark.parametrize("kind", ["anonymous", *SIGNED_IN, *(f"key:{scope}" for scope in Scope.values)])
def test_no_url_crashes_or_allows_what_the_visitor_lacks(kind, routes):
    visitor, faults, opened = Visitor(kind), [], 0

    for route in routes:
        for method in sorted({"GET", "POST"}.union(*(operation.methods for operation in route.operations))):
            response, written = visitor.send(method, route.url)
            allowed, what = visitor.may(route, method), f"{method} {route.url} gave {response.status_code}"
            opened += response.status_code == 200
            if response.status_code >= 500:
                faults.append(f"{what}: {response.exc_info and response.exc_info[1]!r}")
            elif allowed is None:
                faults.append(f"{what} and declares no permission: use core.admin.panel.guarded or core.api.rest.needs")
            elif not allowed and not is_refusal(route, response):
                faults.append(f"{what} without the permission")
            elif allowed and route.operations and is_refusal(route, response):
                faults.append(f"{what} to a key with its scope")
            elif written and (not allowed or visitor.only_reads or method == "GET"):
                faults.append(f"{what} and wrote to {written}")

    assert not faults, "\n".join(faults)
    assert opened


@pytest.mark.parametrize("kind", SIGNED_IN)
def test_no_list_action_crashes_or_runs_without_its_permission(kind, routes):
    visitor, faults = Visitor(kind), []

    for route in routes:
        if not route.name.endswith("_changelist") or not hasattr(route.view, "model_admin"):
            continue
        model_admin = route.view.model_admin
        rows = model_admin.model._base_manager.order_by("pk").values_list("pk", flat=True)[:2]
        for action, name, _description in model_admin._get_base_actions():
            form = {"action": name, "_selected_action": list(rows), "post": "yes"}
            response, written = visitor.send("POST", route.url, form)
            verbs, what = getattr(action, "allowed_permissions", ()), f"{name} at {route.url}"
            if response.status_code >= 500:
                faults.append(f"{what}: {response.exc_info and response.exc_info[1]!r}")
            elif not verbs:
                faults.append(f"{what} declares no permissions")
            elif written and (visitor.only_reads or not any(visitor.holds(model_admin, verb) for verb in verbs)):
                faults.append(f"{what} wrote to {written}")

    assert not faults, "\n".join(faults)


def test_no_list_crashes_on_a_mistyped_address(routes):
    visitor = Visitor("superuser")
    lists = [route.url for route in routes if route.name.endswith("_changelist")]
    endings = ["?q=%00", "?q=%22%F0%9F%98%80", "?p=x&o=99&nothing=1", f"{10**30}/change/", "x/delete/"]

    urls = [url + ending for url in lists for ending in endings]

    assert [url for url in urls if visitor.send("GET", url)[0].status_code >= 500] == []


def test_every_model_in_the_panel_has_a_sample_row(admin_user):
    walk.make_samples()

    empty = [
        model._meta.label for model in admin.site._registry if model is not Setting and not model._base_manager.exists()
    ]

    assert not empty, "Add them to tests/<app>/samples.py, which tests/core/walk.py describes."


def test_every_permission_that_a_role_or_a_view_names_exists(routes):
    existing = {f"{app}.{name}" for app, name in Permission.objects.values_list("content_type__app_label", "codename")}
    of_views = {route.view.permission for route in routes if hasattr(route.view, "permission")}

    assert roles.granted(*Role, *Scope) <= existing
    assert of_views - existing == {EVERYTHING}  # Which keeps a view for superusers by being nobody's.


def test_the_read_only_role_holds_only_view_permissions():
    assert [name for name in roles.granted(Role.READ_ONLY) if ".view_" not in name] == []
