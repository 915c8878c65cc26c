import pytest


@pytest.fixture
def form(admin_client):
    return admin_client.get("/admin/core/apikey/add/").text


def test_a_second_click_on_make_the_key_sends_nothing(form, page):
    page.set_content(form)
    page.evaluate("sent = []; onsubmit = (event) => { sent.push(!event.defaultPrevented); event.preventDefault() }; 0")

    page.get_by_text("Make the key").dblclick()

    assert page.evaluate("sent") == [True, False]
