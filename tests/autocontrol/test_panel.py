import re

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django_q.models import Failure, Schedule

from autocontrol.navigation import sidebar
from core.models import Deployment
from core.secrets import vault
from tests.autocontrol import samples

pytestmark = pytest.mark.django_db


def test_the_root_leads_to_the_panel(client):
    assert client.get("/").url == "/admin/"


@pytest.mark.slow
def test_every_link_of_the_sidebar_opens(admin_client):
    request = admin_client.get("/admin/").wsgi_request
    links = [tab.link for section in sidebar(request)[0]["items"] for tab in section["tabs"]]

    assert "/admin/auth/user/" in links
    assert {link: admin_client.get(link, follow=True).status_code for link in links} == dict.fromkeys(links, 200)


@pytest.mark.parametrize(
    ("url", "section", "tab"),
    [
        ("/admin/auth/user/add/", "/admin/core/setting/", "Users"),
        ("/admin/jobs/calendar/", "/admin/jobs/job/", "Calendars"),
        ("/admin/devices/device/wall/", "/admin/devices/device/", "Phone wall"),
    ],
)
def test_a_page_lights_up_its_section_and_its_tab(admin_client, url, section, tab):
    page = BeautifulSoup(admin_client.get(url).text, "lxml")

    assert len(page.select("#nav-sidebar-apps a")) <= 11
    assert [link["href"] for link in page.select("#nav-sidebar-apps a.active")] == [section]
    assert [link.text for link in page.select(".ac-section-tabs [aria-current]")] == [tab]


def test_a_section_leads_to_the_first_page_that_the_user_may_open(client):
    user = User.objects.create(username="auditor", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_auditentry"))
    client.force_login(user)

    links = BeautifulSoup(client.get("/admin/").text, "lxml").select("#nav-sidebar-apps a")

    assert [link["href"] for link in links] == ["/admin/", "/admin/core/auditentry/"]


def test_the_sidebar_leaves_out_what_a_user_may_not_see(client):
    client.force_login(User.objects.create(username="guest", is_staff=True))

    assert "/admin/auth/user/" not in client.get("/admin/").text


def test_the_task_queue_can_be_seen_and_not_changed(admin_client):
    samples.make()
    pages = {
        model.__name__ for model in apps.get_app_config("django_q").get_models() if admin.site.is_registered(model)
    }

    assert pages == {"Schedule", "Failure"}
    for model, shown in ((Schedule, "Delete expired data"), (Failure, "disk &lt;full&gt;")):
        url, before = f"/admin/django_q/{model._meta.model_name}/", list(model.objects.values())
        row = f"{url}{model.objects.get().pk}/"
        assert shown in admin_client.get(url).text
        assert shown in admin_client.get(f"{row}change/").text
        for target in (f"{url}add/", f"{row}change/", f"{row}delete/"):
            assert admin_client.post(target, {"func": "os.getcwd", "post": "yes"}).status_code == 403
        assert list(model.objects.values()) == before


def test_a_failed_task_shows_no_secret(admin_client):
    samples.make()
    vault.store("token", "hunter2-hunter2")
    Failure.objects.update(result="Refused hunter2-hunter2 : Traceback")

    for url in ("/admin/django_q/failure/", f"/admin/django_q/failure/{Failure.objects.get().pk}/change/"):
        page = admin_client.get(url).text
        assert "Refused" in page
        assert "hunter2" not in page


def test_static_files_are_served_without_being_collected(client):
    files = re.findall(r'"(/static/[^"]+)"', client.get("/admin/login/").text)

    assert files
    assert {client.head(file).status_code for file in files} == {200}


def test_the_language_can_be_switched(admin_client):
    admin_client.post("/i18n/setlang/", {"language": "zh-hans"})

    assert "系统管理" in admin_client.get("/admin/").text


def test_pages_show_times_in_the_zone_that_the_database_keeps(admin_client, admin_user):
    Deployment.objects.filter(pk=Deployment.objects.current().pk).update(time_zone="Asia/Shanghai")
    User.objects.update(date_joined="2026-01-01T01:23:45Z")

    page = admin_client.get(f"/admin/auth/user/{admin_user.pk}/change/").text

    assert "09:23:45" in page or "9:23 a.m." in page


@pytest.mark.parametrize(
    ("host", "status"), [("192.168.1.20:8000", 200), ("[::1]:8000", 200), ("localhost", 200), ("example.com", 400)]
)
def test_any_address_is_answered_but_not_a_strange_name(client, host, status):
    assert client.get("/admin/login/", headers={"host": host}).status_code == status
