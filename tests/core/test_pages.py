import httpx

from tests.support.browser import log_in, screenshot


def test_an_administrator_sets_up_a_team_in_the_browser(site, page):
    site.serve()
    outside = []
    page.on("request", lambda request: request.url.startswith((site.url, "data:")) or outside.append(request.url))

    def visit(path, name):
        page.goto(site.url + path)
        screenshot(page, name)

    log_in(page, site.url, site.password)

    site.command("settings", "set", "notify.heartbeat_url", input="http://127.0.0.1:9/ping/abcd")
    visit("/admin/core/setting/", "settings")
    page.fill("[name='core.login_attempts']", "3")
    page.click("#content button[type=submit]")
    page.get_by_text("Settings changed: 1").wait_for()

    site.command("secret", "set", "pin", input="246810")
    visit("/admin/core/secret/1/change/", "secret")
    assert "Leave blank to keep it" in page.get_attribute("[name=value]", "placeholder")

    visit("/admin/auth/user/add/", "new-user")
    for name, value in {"username": "ana", "password1": "a long phrase", "password2": "a long phrase"}.items():
        page.fill(f"[name={name}]", value)
    page.get_by_label("Tasks").check()
    page.click("[name=_save]")
    page.wait_for_url("**/change/")
    screenshot(page, "user")

    visit("/admin/core/apikey/add/", "new-key")
    page.fill("[name=name]", "monitoring")
    page.check("[value=read]")
    page.click("#content button[type=submit]")
    key = page.inner_text("#new-key")
    screenshot(page, "key")
    scrape = httpx.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {key}"}, trust_env=False)
    assert 'autocontrol_healthy{check="cluster"} 1.0' in scrape.text

    visit("/admin/core/auditentry/", "audit")
    assert "5 → 3" in page.inner_text("#result_list")
    visit("/api/docs", "api")
    page.get_by_text("List Changes").wait_for()

    page.context.clear_cookies()
    for _ in range(3):
        page.goto(f"{site.url}/admin/login/")
        page.fill("[name=username]", "ana")
        page.fill("[name=password]", "wrong")
        with page.expect_navigation():
            page.press("[name=password]", "Enter")
    screenshot(page, "locked-out")
    assert "Try again in 15 min" in page.inner_text("body")
    assert outside == []
