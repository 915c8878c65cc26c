import re

import pytest
from django import forms

from accounts.admin.forms import AccountForm
from accounts.models import Account
from backup.preferences import PASSPHRASE
from core.encrypted import EncryptedValue, SecretFormField

pytestmark = pytest.mark.django_db


class Form(forms.Form):
    number = forms.IntegerField()
    secret = SecretFormField(required=False)


def carried(html):
    return dict(re.findall(r'type="hidden" name="([\w.]+-typed)" value="([^"]*)"', str(html)))


@pytest.mark.parametrize(
    ("first", "last", "saved"),
    [
        ({"secret": "typed-once"}, {}, "typed-once"),
        ({"secret": "typed-once"}, {"secret": "typed-again"}, "typed-again"),
        ({"secret": "typed-once"}, {"secret-clear": "on"}, ""),
        ({"secret-clear": "on"}, {}, ""),
        ({}, {}, "stored"),
    ],
)
def test_a_secret_survives_the_errors_of_other_fields(first, last, saved):
    initial = {"secret": EncryptedValue.encrypt("stored")}
    page = str(Form({"number": "x", **first}, initial=initial))
    again = str(Form({"number": "y", **carried(page)}, initial=initial))

    form = Form({"number": "1", **carried(again), **last}, initial=initial)

    assert form.is_valid()
    assert form.cleaned_data["secret"].reveal() == saved
    assert ("secret" in form.changed_data) == (saved != "stored")
    assert "typed-once" not in page + again


def test_a_token_from_elsewhere_is_not_taken_for_a_typed_secret():
    form = Form({"number": "1", "secret-typed": EncryptedValue.encrypt("another's").token})

    assert form.is_valid()
    assert not form.cleaned_data["secret"]


def test_the_settings_page_keeps_a_passphrase_while_another_setting_is_mended(admin_client):
    url = "/admin/core/setting/"
    fields = [field for field in admin_client.get(url).context["form"] if not isinstance(field.field, SecretFormField)]
    values = {name: f.value() for f in fields for name in (f.html_name, f.html_initial_name) if f.value() is not None}
    refused = admin_client.post(url, values | {PASSPHRASE.name: "open sesame", "core.lockout_minutes": "0"})

    assert admin_client.post(url, values | carried(refused.text)).status_code == 302
    assert PASSPHRASE.get() == "open sesame"


def test_an_accounts_form_asks_again_for_a_secret_cell_when_another_field_fails():
    class WithSecretCell(AccountForm):
        cell = forms.CharField(required=False, widget=forms.PasswordInput)

        class Meta:
            model, fields = Account, ["state"]

    assert WithSecretCell({"state": "?", "cell": "typed"}).errors["cell"] == ["This was not saved. Type it again."]
    assert list(WithSecretCell({"state": "?"}).errors) == ["state"]
