import os
import time

import pytest
from django.contrib.auth.models import Permission, User

from backup import background
from core.phrases import NotFound
from tests.support.browser import assert_accessible, log_in, screenshot


@pytest.mark.django_db
def test_no_permission_stands_in_for_being_a_superuser(client):
    user = User.objects.create_user("staff", is_staff=True)
    user.user_permissions.set(Permission.objects.all())
    client.force_login(user)

    assert client.get("/admin/backup/restore/").status_code == 403
    assert client.post("/admin/backup/restore/make/").status_code == 403


def test_a_staged_upload_expires_after_30_minutes():
    task = background.BackgroundTask.new()
    task.save(background.TaskState(verb="preview", finished=True))

    def age(minutes):
        os.utime(task.folder, (time.time() - minutes * 60,) * 2)

    age(29)
    assert background.BackgroundTask.find(task.token).read().finished
    age(31)
    with pytest.raises(NotFound, match="expired"):
        background.BackgroundTask.find(task.token)
    assert not task.folder.exists()


def test_backing_up_and_restoring_in_the_panel_while_serve_runs(site, page):
    page.set_default_timeout(120_000)
    worker = site.serve().worker_pid()
    log_in(page, site.url, site.password)
    page.goto(f"{site.url}/admin/backup/restore/")
    page.click("button:text-is('Back up')")
    with page.expect_download() as download:
        page.click("a:has-text('manual-')")
    site.sql("INSERT INTO devices_group (name, description) VALUES ('since', '')")

    page.set_input_files("[name=file]", download.value.path())
    page.click("text=Upload and preview")
    page.wait_for_selector("text=Before you restore")
    assert page.is_visible("text=phone groups (1). Namely: since")
    screenshot(page, "restore-preview")
    assert_accessible(page)
    page.click("text=Replace today's records")
    page.wait_for_selector("text=Jobs are paused after a restore")
    screenshot(page, "backups")
    page.click("text=Resume jobs")
    page.wait_for_selector("text=Jobs are paused after a restore", state="detached")

    assert site.sql("SELECT name FROM devices_group WHERE name = 'since'") == []
    assert site.sql("SELECT COUNT(*) FROM core_worker WHERE pid = %s AND gone_at IS NOT NULL", worker) == [(1,)]
    assert site.worker_pid()
